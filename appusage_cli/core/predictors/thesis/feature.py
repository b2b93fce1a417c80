"""The shape that the thesis's three features and its two algorithms share."""

from collections.abc import Callable, Iterator

import numpy as np

from appusage_cli.core.predictors.lists import Lists, blocks
from appusage_cli.core.predictors.protocol import KnownUsage, Queries, Scores, Weights

Lookup = Callable[[Queries], Lists]
Feature = Callable[[KnownUsage, int], Lookup]
"""Prepares once for a batch of users; the lookup then gives exactly `depth` columns, best first."""


def scorer(feature: Feature) -> Callable[[KnownUsage, Queries, int, Weights], Iterator[Scores]]:
    def score(past: KnownUsage, queries: Queries, depth: int, weights: Weights) -> Iterator[Scores]:
        lookup = feature(past, depth)
        for block in blocks(np.full(len(queries), depth)):
            yield Scores(block, *lookup(queries.where(block)))

    return score
