"""Telling the rows of a wrong clock from a pilot study, or the stragglers of a fading log."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from statistics import fmean

from appusage_cli.core.dataset.span import ALL_DAYS, Span, latest_credible
from appusage_cli.core.util.clock import DAY

YEAR_DAYS = 365
# Rows are far outside the log beyond this many of its intervals between active days.
FAR_INTERVALS = 30
# The log's pace near its edge is that of this many intervals. With too few, a year is far.
NEARBY_INTERVALS, FEWEST_INTERVALS = 8, 6
# The further out they lie, the more of the log they may be.
STRAY_SHARE_PER_YEAR, MOST_STRAY_SHARE = 0.05, 0.5
# Beyond this, a clock was reset. Nearer rows may be a pilot study or an earlier export.
RESET_DAYS, FEW_ROWS, FEW_SHARE = 5 * YEAR_DAYS, 50, 0.001
FEWEST_PILOT_DAYS = 3

ByDay = Mapping[int, int]


def credible_days(users: ByDay, strays: ByDay, body: ByDay, span: Span) -> range:
    """All days, less those after today and those of a few rows far before or after the rest.

    `strays` and `body` both count each day's rows: one where they may be strays, and one where they
    are the rest. They differ where only bounds on the number of distinct rows are known.
    """
    start, stop = ALL_DAYS.start, latest_credible() // DAY + 1
    past = sorted(day for day in users if day < stop)
    if len(past) == len(users):
        stop = ALL_DAYS.stop
    # Of two groups alike, the earlier goes: a clock that resets jumps back.
    if early := _stray_days(past, users, strays, body):
        past = past[early:]
        start = past[0]
    if late := _stray_days(past[::-1], users, strays, body):
        stop = past[-late - 1] + 1
    for day in users:
        if any(day in days for days in span.recorded_days):
            start, stop = min(start, day), max(stop, day + 1)
    return range(start, stop)


def _stray_days(days: Sequence[int], users: ByDay, strays: ByDay, body: ByDay) -> int:
    """How many of the days, counted from the outside in, hold only strays."""
    intervals = [abs(inner - outer) for outer, inner in pairwise(days)]
    found, rest = 0, sum(body[day] for day in days)
    outside = accumulate(strays[day] for day in days)
    for count, (distance, rows) in enumerate(zip(intervals, outside, strict=False), 1):
        rest -= body[days[count - 1]]
        share = min(STRAY_SHARE_PER_YEAR * distance / YEAR_DAYS, MOST_STRAY_SHARE)
        if distance <= FAR_INTERVALS or rows > share * (rows + rest):
            continue
        if distance > RESET_DAYS or (
            rows <= max(FEW_ROWS, FEW_SHARE * rest)
            and distance > _far(intervals[count:])
            and not _is_pilot([users[day] for day in days[found:count]])
        ):
            found = count
    return found


def _far(intervals: Sequence[int]) -> float:
    """How many days are far from a log with these intervals, the nearest first."""
    # Wrong dates lie years apart, and say nothing of the log's own pace.
    intervals = [interval for interval in intervals if interval < YEAR_DAYS]
    if len(intervals) < FEWEST_INTERVALS:
        return YEAR_DAYS - 1
    return FAR_INTERVALS * max(fmean(intervals), fmean(intervals[:NEARBY_INTERVALS]))


def _is_pilot(users: Sequence[int]) -> bool:
    """Several people's clocks are not wrong alike, day after day."""
    return sum(count > 1 for count in users) >= max(FEWEST_PILOT_DAYS, len(users) / 2)
