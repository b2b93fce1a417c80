"""Specific times: the peaks of a period that hold often enough to be a habit."""

from collections.abc import Iterator

import numpy as np

from appusage_cli.core.base.arrays import Floats, Ints, offsets, owners, ranges
from appusage_cli.core.patterns.cycles.folding import BINS, around, fold, middle
from appusage_cli.core.patterns.cycles.peaks import WIDTHS, Peaks, level, strongest_first
from appusage_cli.core.patterns.cycles.weekdays import holding_days, support_on
from appusage_cli.core.patterns.patterns import SpecificTimes
from appusage_cli.core.patterns.settings import Mining
from appusage_cli.core.patterns.timelines import Timelines
from appusage_cli.core.patterns.week import DAY, EVERY_DAY, WEEK

RECENT_CYCLES = 200
"""Habits move over the years, so times come from so many of the last cycles with a launch."""
SILENCE, SILENT_CYCLES = 2 * WEEK, (4, 100)
"""In a longer gap, kept within so many cycles, the app was not in use and missed no occasion."""
SATURDAY = 5


def find_times(
    lines: Timelines, recorded: Timelines, period: Floats, mining: Mining
) -> Iterator[SpecificTimes]:
    """Peaks are sought in unrounded `lines`, and measured on the times as `recorded`."""
    for rows, block in lines.blocks(np.flatnonzero(period > 0)):
        launches = _recent(recorded.take(rows), period[rows])
        block = launches if lines is recorded else _recent(block, period[rows])
        for peaks in _peaks(block, period[rows], mining.var / 100):
            series = rows[peaks.row]
            times = _measured(launches.take(peaks.row), series, period[series], peaks, mining)
            yield times.where(times.support > mining.clus / 100)


def _recent(lines: Timelines, period: Floats) -> Timelines:
    cycle = np.floor(lines.minute / lines.each(period))
    ended = offsets((lines.steps(cycle, 1) > 0).astype(np.int64))
    return lines.where(lines.each(ended[lines.starts[1:]]) - ended[:-1] <= RECENT_CYCLES)


def _peaks(lines: Timelines, period: Floats, deviation: float) -> Iterator[Peaks]:
    """The peaks of all days, then those of weekends, which the other five days can drown."""
    daily = np.flatnonzero(period == DAY)
    weekends = lines.take(daily)
    weekends = weekends.where(weekends.minute % WEEK >= SATURDAY * DAY)
    weekend_fold = fold(weekends, period[daily], WIDTHS.tolist())
    for peaks in strongest_first(fold(lines, period, WIDTHS.tolist()), period, deviation):
        yield peaks
        seen = Peaks(*(column[period[peaks.row] == DAY] for column in peaks))
        row = np.searchsorted(daily, seen.row)
        share = weekends.sizes[row] / lines.sizes[seen.row]
        level(weekend_fold, seen._replace(row=row, background=seen.background * share))
    for peaks in strongest_first(weekend_fold, period[daily], deviation):
        yield peaks._replace(row=daily[peaks.row])


def _measured(
    lines: Timelines, series: Ints, period: Floats, peaks: Peaks, mining: Mining
) -> SpecificTimes:
    """One time for each row, from the launches in its peak and the peak's skirts."""
    minute = middle(peaks.end, peaks.width, period)
    cycle, late = around(lines, period, minute)
    inside = np.abs(late) <= lines.each(peaks.width * period / BINS)
    near, late = lines.where(inside), late[inside]
    mean = near.mean(late)
    spread = np.sqrt(near.mean((late - near.each(mean)) ** 2))
    minute += mean

    def by_weekday(row: Ints, cycle: Ints) -> Ints:
        weekday = ((cycle * period[row] + minute[row]) // DAY % 7).astype(np.int64)
        return np.bincount(row * 7 + weekday, minlength=len(lines) * 7).reshape(-1, 7)

    hit = near.steps(cycle[inside], 1) > 0
    hits = by_weekday(near.row[hit], cycle[inside][hit])
    occasions = by_weekday(*_occasions(lines, cycle, period))
    days = np.where(period <= DAY, holding_days(hits, occasions, mining.clus / 100), EVERY_DAY)
    minute %= period
    days = np.where(period % WEEK == 0, 1 << (minute // DAY % 7).astype(np.int64), days)
    return SpecificTimes(series, minute, spread, support_on(days, hits, occasions), days)


def _occasions(lines: Timelines, cycle: Ints, period: Floats) -> tuple[Ints, Ints]:
    """Each row's cycles from its first launch to its last, but for long silences."""
    to_next = lines.steps(cycle, 1)
    to_next[to_next > lines.each(np.clip(SILENCE / period, *SILENT_CYCLES))] = 1
    return lines.row[owners(offsets(to_next))], ranges(cycle, to_next)
