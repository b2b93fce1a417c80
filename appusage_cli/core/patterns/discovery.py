"""Mining every series of a batch of users, and showing how one series' period was found."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from appusage_cli.core.events.launches import Launches
from appusage_cli.core.patterns.patterns import HOUR, Patterns, Periods, SpecificTimes
from appusage_cli.core.patterns.periods import find_periods
from appusage_cli.core.patterns.settings import Mining
from appusage_cli.core.patterns.specific_times import find_times
from appusage_cli.core.patterns.thesis import (
    autocorrelation,
    histories,
    periodogram,
    published_times,
    shuffled_periods,
    shuffled_top,
    shuffler,
)
from appusage_cli.core.patterns.timelines import Timelines, unrounded
from appusage_cli.core.util import clock
from appusage_cli.core.util.arrays import Floats, Ints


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
        period_hours=found.minutes / HOUR,
        period_p=found.p,
        period_strength=found.strength,
        specific_times=times,
    )


def calendar_days(launches: Launches) -> Ints:
    """Per user, the days from the first launch to the last, both included; 0 with no launch."""
    days, active = np.zeros(len(launches.users), np.int64), np.diff(launches.first_launch) > 0
    day, starts = launches.wall // clock.DAY, launches.first_launch[:-1][active]
    days[active] = np.maximum.reduceat(day, starts) - np.minimum.reduceat(day, starts) + 1
    return days


def _by_bucket(launches: Launches, bucket: int) -> Ints:
    count, buckets = len(launches.apps), -(-clock.DAY // bucket)
    cells = launches.series * buckets + launches.wall % clock.DAY // bucket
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


@dataclass(frozen=True)
class PeriodFigure:
    """The data of the thesis's Figure 4.1."""

    start: int
    """The wall clock at the first slot."""
    slot_hours: float
    history: Ints
    """Launches per slot."""
    hours: Floats
    power: Floats
    """The periodogram: periods, longest first, and the power of each."""
    cut: float
    """The top power of the shuffled copies. Only the shuffle test decides by it."""
    autocorrelation: Floats
    """At lags of 0, 1, 2... slots."""
    period_hours: float
    """The period that mining finds with these settings; NaN if none."""


def period_figure(launches: Launches, series: int, mining: Mining) -> PeriodFigure:
    """The figure of one series of merged launches, whose user has a launch."""
    user = launches.series_user[series]
    own, series = launches.of_users(np.array([user])), int(series - launches.first_series[user])
    [(_, history)] = histories(own, Timelines.of(own), np.array([series]), mining.slot)
    counts, random = history.counts, shuffler(own, series, mining)
    power, slot_hours = periodogram(counts)[1:], history.slot / HOUR
    return PeriodFigure(
        start=clock.FIRST_MONDAY + history.start * clock.MINUTE,
        slot_hours=slot_hours,
        history=counts,
        hours=len(counts) * slot_hours / np.arange(1, len(power) + 1),
        power=power,
        cut=max(shuffled_top(counts, random) for _ in range(mining.shuffle_count)),
        autocorrelation=autocorrelation(counts),
        period_hours=float(discover(own, mining).period_hours[series]),
    )
