"""A user's habits in words."""

import numpy as np

from appusage_cli.core.model.mine import MineResult, UserPatterns
from appusage_cli.core.patterns.words import describe
from appusage_cli.core.tables import Table

COLUMNS = {"user": str, "app": str, "launches": int, "global_frequency": float, "habit": str}


def habits(portraits: UserPatterns) -> Table:
    """A row per user and app, the most launched first. An app with no period has no habit."""
    launches, patterns = portraits.launches, portraits.patterns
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
    return Table(COLUMNS, rows)


def with_habits(result: MineResult) -> Table:
    """The statistics and, for named users, a line of habits per app in one more column."""
    table = result.statistics
    if not result.portraits:
        return table
    lines: dict[str, list[str]] = {user: [] for user in table.column("user")}
    for user, app, *_, habit in habits(result.portraits).rows:
        lines[user] += [f"{app}: {habit}"] if habit else []
    rows = [(*row, "\n".join(lines[row[0]])) for row in table.rows]
    return Table({**table.columns, "habits": str}, rows)
