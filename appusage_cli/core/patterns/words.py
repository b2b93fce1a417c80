"""Periods and specific times, for people to read."""

from collections.abc import Iterable
from math import isnan

from appusage_cli.core.patterns.patterns import DAY, EVERY_DAY, HOUR, WEEK, WEEKDAYS, WEEKEND

DAY_NAMES = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
NAMED_DAYS = {EVERY_DAY: "", WEEKDAYS: " on weekdays", WEEKEND: " at weekends"}
NAMED_PERIODS = {HOUR: "hourly", DAY: "daily", WEEK: "weekly"}
MOST_REPEATS = 4


def near(period_hours: float, minute: float, weekdays: int) -> str:
    """One specific time as a reason: `daily near 07:05`."""
    period = period_hours * HOUR
    joint = " near " if DAY % period == 0 or period % DAY == 0 else ", "
    return _how_often(period) + joint + _when(period, minute, weekdays)


def describe(period_hours: float | None, minutes: Iterable[float], weekdays: Iterable[int]) -> str:
    """One series' habit: `daily; 07:00 on weekdays, 09:30 at weekends, 23:30`."""
    if period_hours is None or isnan(period_hours):
        return "no period"
    period = period_hours * HOUR
    times = [_when(period, *time) for time in zip(minutes, weekdays, strict=True)]
    return f"{_how_often(period)}; {', '.join(dict.fromkeys(times)) or 'no specific time'}"


def _how_often(period: float) -> str:
    if period in NAMED_PERIODS:
        return NAMED_PERIODS[int(period)]
    for size, unit in (WEEK, "weeks"), (DAY, "days"):
        if period % size == 0:
            return f"every {period / size:.0f} {unit}"
    return f"every {round(period / HOUR, 2):g} h"


def _when(period: float, minute: float, weekdays: int) -> str:
    minute = round(minute)
    if period % WEEK == 0:
        return f"{DAY_NAMES[minute // DAY % 7]} {_clock(minute)}"
    if period % DAY == 0:
        return _clock(minute) + _on(weekdays)
    if DAY % period == 0:
        return _through_the_day(int(period), minute % int(period)) + _on(weekdays)
    # Such a period meets the clock at another time each day.
    return f"{minute // HOUR} h {minute % HOUR:02} min into the cycle{_on(weekdays)}"


def _through_the_day(period: int, minute: int) -> str:
    clocks = [_clock(each) for each in range(minute, DAY, period)]
    return "/".join(clocks if len(clocks) <= MOST_REPEATS else [*clocks[:2], "..."])


def _clock(minute: int) -> str:
    return f"{minute % DAY // HOUR:02}:{minute % HOUR:02}"


def _on(weekdays: int) -> str:
    names = [name for day, name in enumerate(DAY_NAMES) if weekdays >> day & 1]
    return NAMED_DAYS.get(weekdays, f" on {'/'.join(names)}")
