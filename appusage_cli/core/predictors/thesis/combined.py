"""The three features side by side, as the thesis's two algorithms take them."""

from collections.abc import Callable

import numpy as np

from appusage_cli.core.predictors.lists import Lists
from appusage_cli.core.predictors.protocol import KnownUsage, Queries, Weights
from appusage_cli.core.predictors.thesis.gfp import global_reason, global_shares
from appusage_cli.core.predictors.thesis.pp import periodic_reason, periodic_shares
from appusage_cli.core.predictors.thesis.tfp import temporal_reason, temporal_shares
from appusage_cli.core.util.arrays import Ints

FEATURES = {"P": periodic_shares, "T": temporal_shares, "G": global_shares}
REASONS = {"P": periodic_reason, "T": temporal_reason, "G": global_reason}


def all_shares(past: KnownUsage, depth: int, order: str = "PTG") -> Callable[[Queries], Lists]:
    """Queries by features by `depth`. No app below that depth in all three can be listed."""
    lookups = [FEATURES[letter](past, depth) for letter in order]

    def lookup(queries: Queries) -> Lists:
        series, scores = zip(*(feature(queries) for feature in lookups), strict=True)
        return Lists(np.stack(series, axis=1), np.stack(scores, axis=1))

    return lookup


def strongest_reasons(
    past: KnownUsage, queries: Queries, listed: Ints, weights: Weights
) -> list[list[str]]:
    """Explain each listed app by the feature that gives it the highest probability."""
    shares = all_shares(past, int(np.diff(past.launches.first_series).max()))(queries)
    reasons = list(REASONS.values())

    def reason(query: int, series: int) -> str:
        own = np.where(shares.series[query] == series, shares.score[query], 0)
        return reasons[own.max(axis=1).argmax()](past, queries, query, series)

    return [[reason(query, s) for s in row if s >= 0] for query, row in enumerate(listed.tolist())]
