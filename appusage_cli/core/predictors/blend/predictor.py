"""`blend`: a small network weighs what the user's own launches say about each likely app."""

from collections.abc import Iterator, Sequence

from appusage_cli.core.events.launches import Launches
from appusage_cli.core.patterns.settings import Mining
from appusage_cli.core.predictors.blend.network import Network
from appusage_cli.core.predictors.blend.signals import describe
from appusage_cli.core.predictors.explanations import explain_blend
from appusage_cli.core.predictors.protocol import KnownUsage, Predictor, Queries, Scores, Weights
from appusage_cli.core.predictors.roster import KnownApps


def score(past: KnownUsage, queries: Queries, depth: int, weights: Weights) -> Iterator[Scores]:
    network, known_apps = Network.from_weights(weights), KnownApps(past, queries, depth)
    for block, series, inputs in describe(past.launches, queries, past.mining.merge_gap):
        yield known_apps.scores(block, series.T, network.probabilities(inputs).T)


def fit(sample: Sequence[Launches], mining: Mining) -> Weights:
    # Imported here, as `predict` never fits and numpy.random is slow to load.
    from appusage_cli.core.predictors.blend import training

    return training.fit(sample, mining)


BLEND = Predictor("blend", "recent", score, fit=fit, explain=explain_blend)
