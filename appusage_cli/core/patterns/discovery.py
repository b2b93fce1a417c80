"""Mining every series of a batch of users."""

from datetime import timedelta

import numpy as np

from appusage_cli.core.events.launches import Launches
from appusage_cli.core.patterns import patterns
from appusage_cli.core.patterns.cycles.periods import find_periods
from appusage_cli.core.patterns.cycles.rounding import unrounded
from appusage_cli.core.patterns.cycles.times import find_times
from appusage_cli.core.patterns.patterns import Patterns, Periods, SpecificTimes
from appusage_cli.core.patterns.settings import Mining
from appusage_cli.core.patterns.thesis.periods import shuffled_periods
from appusage_cli.core.patterns.thesis.times import published_times
from appusage_cli.core.patterns.timelines import Timelines
from appusage_cli.core.util.arrays import Ints
from appusage_cli.core.util.clock import DAY


def discover(launches: Launches, mining: Mining, *, periods: bool = True) -> Patterns:
    """Each series' pattern, from merged launches. Without `periods`, only the frequencies."""
    counts = _by_bucket(launches, mining.bucket // timedelta(microseconds=1))
    totals, days = counts.sum(axis=1), np.maximum(calendar_days(launches), 1)[launches.series_user]
    found, times = Periods.none(len(counts)), SpecificTimes.joined([])
    if periods:
        found, times = _periodicity(launches, mining)
    return Patterns(
        launches=totals,
        global_frequency=totals / days,
        temporal_frequency=counts / days[:, None],
        period_hours=found.minutes / patterns.HOUR,
        period_p=found.p,
        period_strength=found.strength,
        specific_times=times,
    )


def calendar_days(launches: Launches) -> Ints:
    """Per user, the days from the first launch to the last, both included; 0 with no launch."""
    days, active = np.zeros(len(launches.users), np.int64), np.diff(launches.first_launch) > 0
    day, starts = launches.wall // DAY, launches.first_launch[:-1][active]
    days[active] = np.maximum.reduceat(day, starts) - np.minimum.reduceat(day, starts) + 1
    return days


def _by_bucket(launches: Launches, bucket: int) -> Ints:
    count, buckets = len(launches.apps), -(-DAY // bucket)
    cells = launches.series * buckets + launches.wall % DAY // bucket
    return np.bincount(cells, minlength=count * buckets).reshape(count, buckets)


def _periodicity(launches: Launches, mining: Mining) -> tuple[Periods, SpecificTimes]:
    lines = recorded = Timelines.of(launches)
    if mining.by_shuffle:
        found = shuffled_periods(launches, recorded, mining)
    else:
        exact = unrounded(launches, mining.seed)
        lines = recorded if exact is launches else Timelines.of(exact)
        found = find_periods(lines)
    if mining.on_raw_counts:
        times = published_times(launches, recorded, found.minutes, mining)
    else:
        times = find_times(lines, recorded, found.minutes, mining)
    return found, SpecificTimes.joined(times)
