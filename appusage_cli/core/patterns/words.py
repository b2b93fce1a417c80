"""Periods and specific times, for people to read."""

from math import isnan

from appusage_cli.core.patterns.patterns import (
    DAY,
    EVERY_DAY,
    HOUR,
    WEEK,
    WEEKDAYS,
    WEEKEND,
    Habits,
    Patterns,
    SpecificTimes,
)

DAY_NAMES = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
NAMED_DAYS = {EVERY_DAY: "", WEEKDAYS: " on weekdays", WEEKEND: " at weekends"}
NAMED_PERIODS = {HOUR: "hourly", DAY: "daily", WEEK: "weekly"}
LONG_DAY_NAMES = [
    f"{stem}day" for stem in ("Mon", "Tues", "Wednes", "Thurs", "Fri", "Satur", "Sun")
]
COUNTED_DAYS = {EVERY_DAY: "days", WEEKDAYS: "weekdays", WEEKEND: "weekend days"}
IRREGULAR: dict[float, str] = {DAY: "some days", WEEK: "some weeks"}
REGULAR = 0.5
"""A time with less support is not called daily or weekly."""
MOST_REPEATS = 4


def near(patterns: Patterns, time: int) -> str:
    """One specific time, by its index, as a reason: `daily near 07:05`."""
    times = patterns.specific_times
    period = patterns.period_hours[times.series[time]] * HOUR
    joint = " near " if _keeps_to_the_clock(period) else ", "
    when = time_name(period, times.minute[time], times.weekdays[time])
    return _how_often(period, _is_regular(patterns, time)) + joint + when


def no_longer(patterns: Patterns, time: SpecificTimes) -> str:
    """One former time as a reason: `no longer a habit near 07:05`."""
    period = patterns.period_hours[int(time.series)] * HOUR
    return f"no longer a habit near {time_name(period, float(time.minute), int(time.weekdays))}"


def describe(patterns: Patterns, series: int) -> str:
    """One series' times: `daily; 07:00 on weekdays, 09:30 at weekends, 23:30`."""
    period, times = patterns.period_hours[series] * HOUR, patterns.specific_times
    if isnan(period):
        return "no period"
    own = range(*times.series.searchsorted([series, series + 1]))
    if not own and patterns.former_times is not None:
        return "no specific time"
    names = dict.fromkeys(time_name(period, times.minute[at], times.weekdays[at]) for at in own)
    is_regular = not own or any(_is_regular(patterns, at) for at in own)
    return f"{_how_often(period, is_regular)}; {', '.join(names) or 'no specific time'}"


def record(period: float, habit: Habits) -> str:
    """How one habit has held: `on 61 of 70 weekdays, 06:10 to 06:45`."""
    weekdays, counts = int(habit.weekdays), f"{habit.hits:,} of {habit.occasions:,}"
    start, end = (round(edge) for edge in (float(habit.window_start), float(habit.window_end)))
    window = f"{clock_time(start)} to {clock_time(end)}"
    if period in (DAY, WEEK):
        names = [f"{name}s" for day, name in enumerate(LONG_DAY_NAMES) if weekdays >> day & 1]
        short = f"days ({'/'.join(_day_names(weekdays))})"
        days = names[0] if len(names) == 1 else COUNTED_DAYS.get(weekdays, short)
        return f"on {counts} {days}, {window}"
    if not _keeps_to_the_clock(period):
        window = f"within {(end - start) % round(period)} min"
    return f"{counts} times, {_how_often(period, True)}, {window}"


def _is_regular(patterns: Patterns, time: int) -> bool:
    """Without habits' histories, a support is no forecast, and says nothing of this."""
    return patterns.former_times is None or patterns.specific_times.support[time] >= REGULAR


def _keeps_to_the_clock(period: float) -> bool:
    return bool(DAY % period == 0 or period % DAY == 0)


def _how_often(period: float, is_regular: bool) -> str:
    if not is_regular:
        return IRREGULAR.get(period, f"sometimes {_how_often(period, True)}")
    if period in NAMED_PERIODS:
        return NAMED_PERIODS[int(period)]
    for size, unit in (WEEK, "weeks"), (DAY, "days"):
        if period % size == 0:
            return f"every {period / size:.0f} {unit}"
    return f"every {round(period / HOUR, 2):g} h"


def time_name(period: float, minute: float, weekdays: int = EVERY_DAY) -> str:
    """`07:00 on weekdays`, `Wed 19:00`."""
    minute = round(minute)
    if period % WEEK == 0:
        return f"{DAY_NAMES[minute // DAY % 7]} {clock_time(minute)}"
    if period % DAY == 0:
        return clock_time(minute) + _on(weekdays)
    if DAY % period == 0:
        return _through_the_day(int(period), minute % int(period)) + _on(weekdays)
    # Such a period meets the clock at another time each day.
    return f"{minute // HOUR} h {minute % HOUR:02} min into the cycle{_on(weekdays)}"


def _through_the_day(period: int, minute: int) -> str:
    clocks = [clock_time(each) for each in range(minute, DAY, period)]
    return "/".join(clocks if len(clocks) <= MOST_REPEATS else [*clocks[:2], "..."])


def clock_time(minute: int) -> str:
    return f"{minute % DAY // HOUR:02}:{minute % HOUR:02}"


def _on(weekdays: int) -> str:
    return NAMED_DAYS.get(weekdays, f" on {'/'.join(_day_names(weekdays))}")


def _day_names(weekdays: int) -> list[str]:
    return [name for day, name in enumerate(DAY_NAMES) if weekdays >> day & 1]
