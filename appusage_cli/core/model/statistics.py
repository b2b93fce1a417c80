"""The thesis's Table I, per user."""

import numpy as np

from appusage_cli.core.events.launches import Launches
from appusage_cli.core.patterns.discovery import calendar_days
from appusage_cli.core.patterns.patterns import Patterns
from appusage_cli.core.tables import Table
from appusage_cli.core.util.arrays import Ints
from appusage_cli.core.util.clock import DAY

COLUMNS = {
    "user": str,
    "launches": int,
    "days": int,
    "active_days": int,
    "apps": int,
    "daily_apps": float,
    "periodic_apps": int,
}


def statistics(launches: Launches, patterns: Patterns) -> Table:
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
    return Table(COLUMNS, list(zip(launches.users, *(f.tolist() for f in figures), strict=True)))


def _distinct(keys: Ints) -> Ints:
    # Several times faster than `np.unique`, which hashes.
    keys = np.sort(keys)
    return keys[np.diff(keys, prepend=-1) > 0]
