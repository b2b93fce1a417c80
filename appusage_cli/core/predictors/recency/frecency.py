"""Frecency: each launch counts 1 when new and half as much every three days.

All scores decay alike, so the order changes only at a launch, whatever the query's time.
"""

from collections.abc import Iterator

import numpy as np

from appusage_cli.core.predictors.lists import blocks
from appusage_cli.core.predictors.protocol import KnownUsage, Predictor, Queries, Scores, Weights
from appusage_cli.core.predictors.reasons import each_listed, known_launches, times
from appusage_cli.core.predictors.recency.leaders import leaders
from appusage_cli.core.predictors.recency.rup import last_use
from appusage_cli.core.predictors.recency.tally import Tally
from appusage_cli.core.util.arrays import Floats, Ints
from appusage_cli.core.util.clock import DAY, WEEK

HALF_LIFE = 3 * DAY


def score(past: KnownUsage, queries: Queries, depth: int, weights: Weights) -> Iterator[Scores]:
    launches, tally = past.launches, Tally(past.launches.series)
    clock = (launches.instant - launches.instant[launches.first_launch[launches.user]]) / HALF_LIFE
    own = np.empty(len(launches))
    own[tally.order] = _log_sums(clock[tally.order], tally.nth[tally.order])
    total = _log_sums(clock, launches.position)
    ascending = np.lexsort((-launches.series, tally.nth, own, launches.user))
    asked, last = past.last_known(queries)
    leading = leaders(launches, ascending, last, depth)
    for block in blocks(np.full(len(asked), depth)):
        launch = leading[block]
        # An app last used ten years ago would underflow to 0, and drop off the list.
        share = np.exp2(np.clip(own[launch] - total[last[block], None], -1000, 0))
        yield Scores(asked[block], launches.series[launch], share * (launch >= 0))


def _log_sums(clock: Floats, position: Ints) -> Floats:
    """log2 of the running sum of 2 ** clock, starting again wherever `position` is 0."""
    sums, step = np.ones(len(clock)), 1
    while step <= position.max(initial=0):
        late = np.flatnonzero(position >= step)
        sums[late] += sums[late - step] * np.exp2(clock[late - step] - clock[late])
        step *= 2
    return clock + np.log2(sums)


def _reason(past: KnownUsage, queries: Queries, query: int, series: int) -> str:
    known = known_launches(past, queries, query)
    instants = past.launches.instant[known][past.launches.series[known] == series]
    if count := int((instants > queries.instant[query] - WEEK).sum()):
        return f"opened {times(count)} in the last week"
    return last_use(past, queries, query, series)


FRECENCY = Predictor("frecency", "recent", score, explain=each_listed(_reason))
