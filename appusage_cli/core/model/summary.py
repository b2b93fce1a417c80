"""What `mine` tells of users: their usage, their habits in words, and the cohort's totals."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from appusage_cli.core.events.launches import Launches
from appusage_cli.core.patterns.discovery import calendar_days
from appusage_cli.core.patterns.patterns import Patterns
from appusage_cli.core.patterns.words import describe
from appusage_cli.core.tables import Table
from appusage_cli.core.util.arrays import Ints
from appusage_cli.core.util.clock import DAY, FIRST_MONDAY, HOUR, WEEK

USER_COLUMNS = {
    "user": str,
    "launches": int,
    "days": int,
    "active_days": int,
    "apps": int,
    "daily_apps": float,
    "periodic_apps": int,
}


def statistics(launches: Launches, patterns: Patterns) -> Table:
    """The thesis's Table I: a row per user."""

    def per_user(user: Ints) -> Ints:
        return np.bincount(user, minlength=len(launches.users))

    day = launches.wall // DAY
    day -= day.min()
    days = day.max() + 1
    active_days = per_user(_distinct(launches.user * days + day) // days)
    app_days = per_user(launches.series_user[_distinct(launches.series * days + day) // days])
    figures = (
        per_user(launches.user),
        calendar_days(launches),
        active_days,
        per_user(launches.series_user),
        app_days / active_days,
        per_user(launches.series_user[~np.isnan(patterns.period_hours)]),
    )
    return Table(
        USER_COLUMNS, list(zip(launches.users, *(f.tolist() for f in figures), strict=True))
    )


def _distinct(keys: Ints) -> Ints:
    # Several times faster than `np.unique`, which hashes.
    keys = np.sort(keys)
    return keys[np.diff(keys, prepend=-1) > 0]


@dataclass(frozen=True)
class UserPatterns:
    """All launches and patterns of a few users."""

    launches: Launches
    patterns: Patterns


APP_COLUMNS = {"user": str, "app": str, "launches": int, "global_frequency": float, "habit": str}


def habits(shown: UserPatterns) -> Table:
    """A row per user and app, the most launched first. An app with no period has no habit."""
    launches, patterns = shown.launches, shown.patterns
    times = patterns.specific_times
    first_time = np.searchsorted(times.series, np.arange(len(launches.apps) + 1))

    def habit(series: int) -> str | None:
        period, own = patterns.period_hours[series], slice(*first_time[series : series + 2])
        return (
            None if np.isnan(period) else describe(period, times.minute[own], times.weekdays[own])
        )

    rows = [
        (
            launches.users[launches.series_user[series]],
            launches.apps[series],
            int(patterns.launches[series]),
            float(patterns.global_frequency[series]),
            habit(series),
        )
        for series in np.lexsort((-patterns.launches, launches.series_user)).tolist()
    ]
    return Table(APP_COLUMNS, rows)


@dataclass
class CohortUsage:
    """What all users do together: sums that a shard can give and that pictures show."""

    week: Ints = field(default_factory=lambda: np.zeros((7, 24), np.int64))
    """Launches by weekday and hour."""
    launches: Counter[str] = field(default_factory=Counter)
    """By app."""
    leaders: list[tuple[int, str]] = field(default_factory=list)
    """The launches and the name of each shard's busiest user."""

    @classmethod
    def of(cls, launches: Launches, app: str | None) -> CohortUsage:
        """If `app` is named, only its launches make a user busy."""
        cohort = cls(week_of(launches))
        counts = np.bincount(launches.series, minlength=len(launches.apps))
        for name, count in zip(launches.apps, counts.tolist(), strict=True):
            cohort.launches[name] += count
        counted = np.array([app in (None, name) for name in launches.apps])
        busy = launches.count(counted[launches.series])
        cohort.leaders.append((int(busy.max()), launches.users[busy.argmax()]))
        return cohort

    def add(self, other: CohortUsage) -> None:
        self.week += other.week
        self.launches.update(other.launches)
        self.leaders += other.leaders

    @property
    def busiest(self) -> str:
        """The first by name, of those who tie."""
        return max(self.leaders, key=lambda leader: leader[0])[1]


def week_of(launches: Launches) -> Ints:
    hour = (launches.wall - FIRST_MONDAY) % WEEK // HOUR
    return np.bincount(hour, minlength=7 * 24).reshape(7, 24)
