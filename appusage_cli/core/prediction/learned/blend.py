"""The `blend` method."""

from collections.abc import Iterator

from appusage_cli.core.prediction.learned.counting import shares
from appusage_cli.core.prediction.protocol import Past, Predictor, Queries, Scores, Weights


def score(past: Past, queries: Queries, depth: int, weights: Weights) -> Iterator[Scores]:
    return shares(past, queries, queries.known)


BLEND = Predictor("blend", "recent", score)
