"""The shape that the thesis's three features and its two algorithms share."""

from collections.abc import Callable, Iterator

import numpy as np

from appusage_cli.core.prediction.lists import Lists, blocks
from appusage_cli.core.prediction.protocol import Past, Queries, Scores, Weights

Lookup = Callable[[Queries], Lists]
Feature = Callable[[Past, int], Lookup]
"""Prepares once for a batch of users; the lookup then gives exactly `depth` columns, best first."""


def scorer(feature: Feature) -> Callable[[Past, Queries, int, Weights], Iterator[Scores]]:
    def score(past: Past, queries: Queries, depth: int, weights: Weights) -> Iterator[Scores]:
        lookup = feature(past, depth)
        for block in blocks(np.full(len(queries), depth)):
            yield Scores(block, *lookup(queries.where(block)))

    return score
