"""Mining every series of a batch of users."""

from datetime import timedelta

import numpy as np

from appusage_cli.core.base.arrays import Ints
from appusage_cli.core.base.clock import DAY
from appusage_cli.core.logs.launches import Launches
from appusage_cli.core.patterns.patterns import Patterns, SpecificTimes
from appusage_cli.core.patterns.settings import Mining


def discover(launches: Launches, mining: Mining, *, periods: bool = True) -> Patterns:
    """Each series' pattern, from merged launches. Without `periods`, only the frequencies."""
    count, bucket = len(launches.apps), mining.bucket // timedelta(microseconds=1)
    buckets = -(-DAY // bucket)
    cells = launches.series * buckets + launches.wall % DAY // bucket
    counts = np.bincount(cells, minlength=count * buckets).reshape(count, buckets)
    days = np.maximum(calendar_days(launches), 1)[launches.series_user]
    none, no_ints, no_floats = np.full(count, np.nan), np.zeros(0, int), np.zeros(0)
    times = SpecificTimes(no_ints, no_floats, no_floats, no_floats, no_ints)
    totals = counts.sum(axis=1)
    return Patterns(totals, totals / days, counts / days[:, None], none, none, none, times)


def calendar_days(launches: Launches) -> Ints:
    """Per user, the days from the first launch to the last, both included; 0 with no launch."""
    days, active = np.zeros(len(launches.users), np.int64), np.diff(launches.first_launch) > 0
    day, starts = launches.wall // DAY, launches.first_launch[:-1][active]
    days[active] = np.maximum.reduceat(day, starts) - np.minimum.reduceat(day, starts) + 1
    return days
