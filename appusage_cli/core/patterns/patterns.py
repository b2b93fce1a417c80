"""What mining finds, as arrays over the series of a `Launches`."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from appusage_cli.core.util.arrays import Bools, Floats, Ints

HOUR = 60
DAY = 24 * HOUR
WEEK = 7 * DAY

WEEKDAYS, WEEKEND, EVERY_DAY = 0b0011111, 0b1100000, 0b1111111


class Periods(NamedTuple):
    """What a period test finds: one element per series, NaN where there is no period."""

    minutes: Floats
    p: Floats
    strength: Floats

    @classmethod
    def none(cls, count: int) -> Periods:
        return cls(*np.full((3, count), np.nan))


@dataclass(frozen=True)
class SpecificTimes:
    """One element per specific time, in order of series and minute."""

    series: Ints
    minute: Floats
    """Minutes into the period, which is phased from Monday 1970-01-05 00:00."""
    spread: Floats
    """The standard deviation of its launches, in minutes."""
    support: Floats
    """The share of its occasions, on the days when it holds, that had a launch."""
    weekdays: Ints
    """The days on which it holds: bit 0 is Monday, and 127 is every day."""

    def where(self, kept: Bools | Ints) -> SpecificTimes:
        return SpecificTimes(*(column[kept] for column in vars(self).values()))

    @classmethod
    def joined(cls, parts: Iterable[SpecificTimes]) -> SpecificTimes:
        """The times of all the parts, in order."""
        ints, floats = np.zeros(0, np.int64), np.zeros(0)
        tables = [vars(part).values() for part in (cls(ints, floats, floats, floats, ints), *parts)]
        times = cls(*map(np.concatenate, zip(*tables, strict=True)))
        return times.where(np.lexsort((times.minute, times.series)))


@dataclass(frozen=True)
class Patterns:
    """One element per series. A series with no launch has zeros and no period."""

    launches: Ints
    global_frequency: Floats
    temporal_frequency: Floats
    """Series by buckets of the day."""
    period_hours: Floats
    """NaN where there is no period, as are the next two."""
    period_p: Floats
    period_strength: Floats
    specific_times: SpecificTimes
