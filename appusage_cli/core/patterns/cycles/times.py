"""Specific times: the peaks of a period that hold often enough to be a habit."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from appusage_cli.core.patterns.cycles.folding import BINS, around, middle
from appusage_cli.core.patterns.cycles.peaks import Landscape, Peaks
from appusage_cli.core.patterns.cycles.weekdays import holding_days, support_on
from appusage_cli.core.patterns.patterns import DAY, EVERY_DAY, WEEK, SpecificTimes
from appusage_cli.core.patterns.settings import Mining
from appusage_cli.core.patterns.timelines import Timelines
from appusage_cli.core.util.arrays import Floats, Ints, group_index, offsets, ranges

RECENT_CYCLES = 200
"""Habits move over the years, so times come from so many of the last cycles with a launch."""
SILENCE, SILENT_CYCLES = 2 * WEEK, (4, 100)
"""In a longer gap, kept within so many cycles, the app was not in use and missed no occasion."""
REACH = 0.75
"""A time's launches are those within this share of its window's width from the middle."""
SATURDAY = 5


def find_times(
    lines: Timelines, recorded: Timelines, period: Floats, mining: Mining
) -> Iterator[SpecificTimes]:
    """Peaks are sought in unrounded `lines`, and measured on the times as `recorded`."""
    daily, other = np.flatnonzero(period == DAY), np.flatnonzero((period > 0) & (period != DAY))
    for rows, block in chain(lines.blocks(daily), lines.blocks(other)):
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


def _peaks(lines: Timelines, period: Floats, variance: float) -> Iterator[Peaks]:
    """Weekdays and weekends are searched by themselves first, as either can blur the other."""
    weekend = lines.minute % WEEK >= SATURDAY * DAY
    parts = [lines.where(~weekend), lines.where(weekend)] if period[0] == DAY else []
    landscapes = [Landscape(part, period) for part in (*parts, lines)]
    while landscapes:
        for peaks in landscapes.pop(0).sharpest_first(variance):
            for later in landscapes:
                later.level(peaks)
            yield peaks


def _measured(
    lines: Timelines, series: Ints, period: Floats, peaks: Peaks, mining: Mining
) -> SpecificTimes:
    """One time for each row, from the launches in its peak and the peak's skirts."""
    minute = middle(peaks.end, peaks.width, period)
    cycle, late = around(lines, period, minute)
    inside = np.abs(late) <= lines.each(REACH * peaks.width * period / BINS)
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
    return lines.row[group_index(offsets(to_next))], ranges(cycle, to_next)
