"""A batch's part of the census, for any rule and any table."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from appusage_cli.core.retention.activity import Activity
from appusage_cli.core.retention.census import Census
from appusage_cli.core.retention.settings import Returns, Rule
from appusage_cli.core.retention.sweep import shapes, thresholds


def count_batch(
    rule: Rule, returns: Returns, reported: frozenset[int], activity: Activity
) -> Census:
    stays, labels, census = activity.stays, activity.labels, Census()
    group = activity.group[stays.member]
    regular = activity.busiest(rule.window, rule.slot, rule.split) >= rule.threshold
    for (g, period, *flags), users in _tally(group, stays.period, stays.new, regular, stays.back):
        census.kinds[labels[g], period, bool(flags[0]), bool(flags[1]), bool(flags[2])] = users
    if returns.totals:
        events = np.bincount(activity.group[activity.member], activity.events)
        census.events = Counter(dict(zip(labels, map(int, events), strict=True)))
    if returns.scored:
        census.daily_users.update(
            {day: n for (day,), n in _tally(activity.day[activity.opens_day])}
        )
    if returns.cohorts:
        for (g, first, now), users in _tally(group, stays.first_period[stays.member], stays.period):
            census.cohorts[labels[g], first, now] = users
    known = np.isin(stays.period, list(reported))
    if returns.sweep and known.any():
        for window, slot in shapes(rule):
            best = np.minimum(activity.busiest(window, slot, rule.split), max(thresholds(rule)))
            for (g, slots, back), users in _tally(group[known], best[known], stays.back[known]):
                census.busiest[window, slot, labels[g], slots, bool(back)] = users
    return census


def _tally(*columns: NDArray[Any]) -> Iterator[tuple[list[int], int]]:
    """Each distinct row of whole numbers, and how often it occurs."""
    lows = [int(column.min()) for column in columns]
    shifted = [column - low for column, low in zip(columns, lows, strict=True)]
    shape = [int(column.max()) + 1 for column in shifted]
    keys, counts = np.unique(np.ravel_multi_index(shifted, shape), return_counts=True)
    rows = np.column_stack(np.unravel_index(keys, shape)) + lows
    return zip(rows.tolist(), counts.tolist(), strict=True)
