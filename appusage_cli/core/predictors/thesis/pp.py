"""PP(app) = 1 / minutes to its nearest specific time, as a share among the user's apps."""

import numpy as np

from appusage_cli.core.patterns.patterns import Patterns
from appusage_cli.core.patterns.words import near
from appusage_cli.core.predictors.lists import Lists, blocks, padded, tie_order
from appusage_cli.core.predictors.protocol import KnownUsage, Predictor, Queries
from appusage_cli.core.predictors.reasons import each_listed
from appusage_cli.core.predictors.thesis.feature import Lookup, scorer
from appusage_cli.core.util.arrays import Floats, Ints, offsets
from appusage_cli.core.util.clock import FIRST_MONDAY, MINUTE


def periodic_shares(past: KnownUsage, depth: int) -> Lookup:
    patterns, order = past.patterns, tie_order(past)
    time_counts = np.bincount(patterns.specific_times.series, minlength=len(order))
    first_time = offsets(time_counts)
    periodic = order[time_counts[order] > 0]
    widths = np.bincount(past.launches.series_user[periodic], minlength=len(past.launches.users))
    first_periodic = offsets(widths)

    def minutes_away(series: Ints, wall: Ints) -> Floats:
        nearest = _distance(patterns, first_time[series], wall)
        nth, more = 1, np.flatnonzero(time_counts[series] > 1)
        while len(more):
            distance = _distance(patterns, first_time[series[more]] + nth, wall[more])
            nearest[more] = np.minimum(nearest[more], distance)
            nth += 1
            more = more[time_counts[series[more]] > nth]
        return nearest

    def lookup(queries: Queries) -> Lists:
        lists = Lists.empty(len(queries), depth)
        for block in blocks(widths[queries.user]):
            user = queries.user[block]
            series = padded(periodic, first_periodic[user], widths[user])
            weight, real = np.zeros(series.shape), series >= 0
            away = minutes_away(series[real], np.repeat(queries.wall[block], widths[user]))
            weight[real] = 1 / np.maximum(away, 1)
            best = Lists(series, weight / weight.sum(axis=1, keepdims=True)).best(depth)
            width = best.series.shape[1]
            lists.series[block, :width], lists.score[block, :width] = best
        return lists

    return lookup


def periodic_reason(past: KnownUsage, queries: Queries, query: int, series: int) -> str:
    times = past.patterns.specific_times
    own = np.arange(*np.searchsorted(times.series, [series, series + 1]))
    nearest = own[_distance(past.patterns, own, queries.wall[query]).argmin()]
    period = past.patterns.period_hours[series]
    return near(period, times.minute[nearest], times.weekdays[nearest])


def _distance(patterns: Patterns, time: Ints, wall: Ints) -> Floats:
    """Minutes from the clock to a specific time, the short way round its period."""
    period = patterns.period_hours[patterns.specific_times.series[time]] * 60
    ahead = (wall - FIRST_MONDAY) / MINUTE - patterns.specific_times.minute[time]
    # Rounding, far below a second, lets times that are equally near tie.
    return np.abs(ahead - np.rint(ahead / period) * period).round(6)


PP = Predictor(
    "pp", "time", scorer(periodic_shares), needs_periods=True, explain=each_listed(periodic_reason)
)
