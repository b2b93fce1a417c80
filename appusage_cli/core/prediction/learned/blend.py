"""`blend`: a small network weighs what the user's own launches say about each likely app."""

from collections.abc import Iterator, Sequence

import numpy as np

from appusage_cli.core.base.arrays import Ints
from appusage_cli.core.logs.launches import Launches
from appusage_cli.core.patterns.settings import Mining
from appusage_cli.core.prediction.learned.network import Network
from appusage_cli.core.prediction.learned.roster import Roster
from appusage_cli.core.prediction.learned.shortlist import OPEN_APP, OTHER
from appusage_cli.core.prediction.learned.signals import describe
from appusage_cli.core.prediction.lists import repeats
from appusage_cli.core.prediction.protocol import Past, Predictor, Queries, Scores, Weights

# The chance of "some other app" is spread over the user's known apps and this many new ones.
NEW_APPS = 30


def score(past: Past, queries: Queries, depth: int, weights: Weights) -> Iterator[Scores]:
    network, roster = Network.from_weights(weights), Roster(past)
    for block, series, inputs in describe(past.launches, queries, past.mining.merge_gap):
        chances, asked = network.probabilities(inputs), queries.where(block)
        known_apps = roster.sizes(asked)
        unlisted = chances[OTHER] / (known_apps + NEW_APPS)
        series, chances = series[OPEN_APP:].T, chances[OPEN_APP:].T
        if ((series >= 0).sum(axis=1) < np.minimum(known_apps, depth)).any():
            series = _extended(series, roster.first(asked, depth))
            chances = np.pad(chances, [(0, 0), (0, series.shape[1] - chances.shape[1])])
        yield Scores(block, series, (chances + unlisted[:, None]) * (series >= 0), unlisted)


def _extended(series: Ints, more: Ints) -> Ints:
    series = np.hstack([series, more])
    return np.where(repeats(series), -1, series)


def fit(sample: Sequence[Launches], mining: Mining) -> Weights:
    # Imported here, as `predict` never fits and numpy.random is slow to load.
    from appusage_cli.core.prediction.learned import training

    return training.fit(sample, mining)


BLEND = Predictor("blend", "recent", score, fit=fit)
