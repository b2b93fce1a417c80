"""One user's launches and patterns, counted the ways that the pictures and sentences need."""

from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property

import numpy as np

from appusage_cli.core.events.launches import Launches
from appusage_cli.core.model.summary import UserPatterns, week_of
from appusage_cli.core.patterns.patterns import SpecificTimes
from appusage_cli.core.patterns.words import describe
from appusage_cli.core.util import clock
from appusage_cli.core.util.arrays import Floats, Ints
from appusage_cli.report.plots.labels import day_name, short


@dataclass(frozen=True)
class Person:
    shown: UserPatterns
    user: int

    @property
    def name(self) -> str:
        return short(self.shown.launches.users[self.user])

    @cached_property
    def launches(self) -> Launches:
        """Series are numbered as in the shown."""
        everyone = self.shown.launches
        return everyone.where(everyone.user == self.user)

    @cached_property
    def series(self) -> Ints:
        """The most launched first."""
        own = np.unique(self.launches.series)
        return own[np.argsort(-self.shown.patterns.launches[own], kind="stable")]

    @cached_property
    def day(self) -> Ints:
        """Per launch, the days since the first."""
        days = self.launches.wall // clock.DAY
        return days - days.min()

    @cached_property
    def minute(self) -> Ints:
        """Per launch, the minute of the day."""
        return self.launches.wall % clock.DAY // clock.MINUTE

    @cached_property
    def days(self) -> int:
        return int(self.day.max()) + 1

    @cached_property
    def active_days(self) -> Ints:
        return np.unique(self.day)

    @property
    def active_weekdays(self) -> Ints:
        return (self.date(0).weekday() + self.active_days) % 7

    @property
    def dates(self) -> str:
        return " to ".join(dict.fromkeys(day_name(self.date(day)) for day in (0, self.days - 1)))

    @cached_property
    def week(self) -> Floats:
        """Mean launches by weekday and hour, over the days that have a launch."""
        active = np.bincount(self.active_weekdays, minlength=7)
        return week_of(self.launches) / np.maximum(active, 1)[:, None]

    def date(self, day: int) -> date:
        return clock.from_micros(self.launches.wall.min()).date() + timedelta(days=int(day))

    def count(self, series: int) -> int:
        return int(self.shown.patterns.launches[series])

    def period_hours(self, series: int) -> float:
        return float(self.shown.patterns.period_hours[series])

    def times(self, series: int) -> SpecificTimes:
        times = self.shown.patterns.specific_times
        return times.where(times.series == series)

    def habit(self, series: int) -> str:
        times = self.times(series)
        return describe(self.period_hours(series), times.minute, times.weekdays)

    @cached_property
    def punctual(self) -> list[int]:
        """The series that have a specific time, the most dependable first."""
        times = self.shown.patterns.specific_times
        own = times.where(np.isin(times.series, self.series))
        return list(dict.fromkeys(own.series[np.argsort(-own.support, kind="stable")].tolist()))
