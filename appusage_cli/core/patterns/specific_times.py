"""Specific times: the windows of a period that are hit far more often than the time beside them."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from appusage_cli.core.patterns.folding import (
    BINS,
    around,
    binomial_evidence,
    difference_evidence,
    fold,
    middle,
)
from appusage_cli.core.patterns.patterns import (
    DAY,
    EVERY_DAY,
    HOUR,
    WEEK,
    WEEKDAYS,
    WEEKEND,
    SpecificTimes,
)
from appusage_cli.core.patterns.settings import Mining
from appusage_cli.core.patterns.timelines import Timelines
from appusage_cli.core.util.arrays import (
    Bools,
    Floats,
    Ints,
    group_index,
    offsets,
    ranges,
    run_starts,
)

WIDTHS = np.array([2, 4, 7, 12, 21, 36])
SIDES = np.maximum(2 * WIDTHS, BINS // 6)
"""The bins on each side that a window is compared with."""
WIDEST_SHARE, WIDEST = 1 / 9, 3 * HOUR
"""A window that is wider than both is a stretch of use, not a specific time."""
FEWEST_HITS, LEAST_EVIDENCE = 3, 7.5


class Peaks(NamedTuple):
    row: Ints
    end: Ints
    width: Ints
    """The window's last bin, and its number of bins."""
    background: Floats
    """The share of cycles that hit such a window on its busier side."""


class PeakFinder:
    """Each row's fold, from which peaks are taken one by one."""

    def __init__(self, lines: Timelines, period: Floats) -> None:
        self.hits, self.cycles = fold(lines, period, WIDTHS.tolist())
        self.expected = self.hits.sum(axis=2) / BINS
        narrow = np.maximum(WIDEST_SHARE, WIDEST / period[:, None]) >= WIDTHS / BINS
        self.summits = _summits(self.hits) & narrow[..., None]

    def sharpest_first(self, variance: float) -> Iterator[Peaks]:
        """Each row's sharpest peak, then its next..."""
        rows: Ints = np.arange(len(self.hits))
        while len(rows := (peaks := self._sharpest(rows, variance)).row):
            self.level(peaks)
            yield peaks

    def level(self, peaks: Peaks) -> None:
        """Flatten peaks and their skirts, so that they are not found twice and hide no other."""
        skirt = peaks.width // 2
        first = peaks.end - peaks.width + 1 - skirt
        past_first = ((np.arange(BINS) - first[:, None]) % BINS).astype(np.int16)
        reach = ((peaks.width + 2 * skirt)[:, None] + WIDTHS - 1).astype(np.int16)
        touching = past_first[:, None, :] < reach[..., None]
        per_bin = peaks.background * self.cycles[peaks.row] / peaks.width
        ceiling = np.rint(per_bin[:, None] * WIDTHS).astype(self.hits.dtype)
        hits = self.hits[peaks.row]
        self.hits[peaks.row] = np.minimum(hits, ceiling[..., None], out=hits, where=touching)
        self.summits[peaks.row] &= ~touching

    def _sharpest(self, rows: Ints, variance: float) -> Peaks:
        summits = self.summits[rows]
        place, size, end = np.unravel_index(np.flatnonzero(summits), summits.shape)
        row = rows[place]
        top = self.hits[row, size, end]
        side = _busier_side(self.hits[rows], place, size, end)
        cycles = np.maximum(self.cycles[row], top)
        steep = _steep(top / cycles, np.minimum(side / cycles, 1), variance)
        row, size, end = row[steep], size[steep], end[steep]
        top, side, cycles = top[steep], side[steep], cycles[steep]

        windows = SIDES[size] / WIDTHS[size]
        real = difference_evidence(top, cycles, side * windows, cycles * windows) >= LEAST_EVIDENCE
        sharpness = binomial_evidence(top, cycles, self.expected[row, size])
        order = np.flatnonzero(real)[np.lexsort((-sharpness[real], row[real]))]
        best = order[run_starts(row[order])]
        return Peaks(row[best], end[best], WIDTHS[size[best]], side[best] / cycles[best])


def _summits(hits: Ints) -> Bools:
    """The local maxima that are well above the adjoining windows, as no part of a plateau is."""
    summits = (hits >= np.roll(hits, 1, axis=2)) & (hits > np.roll(hits, -1, axis=2))
    for size, width in enumerate(WIDTHS):
        top = hits[:, size]
        adjoining = np.maximum(np.roll(top, width, axis=1), np.roll(top, -width, axis=1))
        summits[:, size] &= (top >= FEWEST_HITS) & (3 * adjoining <= 2 * top)
    return summits


def _steep(top: Floats, side: Floats, variance: float) -> Bools:
    """Whether two rates of use have that variance, in units of their product."""
    # A cycle counts once, so a high share of hits understates the rate.
    high, low = top / (1 - top / 2), side / (1 - side / 2)
    return (high > low) & (((high - low) / 2) ** 2 > variance * high * low)


def _busier_side(hits: Ints, row: Ints, size: Ints, end: Ints) -> Floats:
    """The mean hits of the windows that lie wholly to one side of each given window."""
    room = SIDES.max() + 1
    ring = np.concatenate([hits[..., -room:], hits, hits[..., :room]], axis=2)
    total = np.cumsum(ring, axis=2, dtype=hits.dtype).ravel()
    here = np.ravel_multi_index((row, size, end + room), ring.shape)
    width, side = WIDTHS[size], SIDES[size]
    before = total[here - width] - total[here - side - 1]
    after = total[here + side] - total[here + width - 1]
    return np.maximum(before, after) / (side - width + 1)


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
    finders = [PeakFinder(part, period) for part in (*parts, lines)]
    while finders:
        for peaks in finders.pop(0).sharpest_first(variance):
            for later in finders:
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


DAY_SETS = np.arange(1, EVERY_DAY)
MEMBERS = DAY_SETS >> np.arange(7)[:, None] & 1
# The working week is expected, so it takes less evidence than any other set of days.
DAY_SET_EVIDENCE = np.where(np.isin(DAY_SETS, [WEEKDAYS, WEEKEND]), 4.5, 8.5)


def holding_days(hits: Ints, occasions: Ints, difference: float) -> Ints:
    """From counts by weekday, the days whose support exceeds the others' by `difference`."""
    on = hits @ MEMBERS, occasions @ MEMBERS
    off = hits @ (1 - MEMBERS), occasions @ (1 - MEMBERS)
    high, low = _share(*on), _share(*off)
    apart = (high - low > difference) & (high > 2 * low)
    margin = np.zeros(apart.shape)
    evidence = difference_evidence(*(counts[apart] for counts in (*on, *off)))
    margin[apart] = evidence - DAY_SET_EVIDENCE[np.nonzero(apart)[1]]
    return np.where(margin.max(axis=1) > 0, DAY_SETS[margin.argmax(axis=1)], EVERY_DAY)


def support_on(days: Ints, hits: Ints, occasions: Ints) -> Floats:
    member = days[:, None] >> np.arange(7) & 1
    return _share((hits * member).sum(axis=1), (occasions * member).sum(axis=1))


def _share(hits: Ints, occasions: Ints) -> Floats:
    return hits / np.maximum(occasions, 1)
