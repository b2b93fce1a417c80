"""The windows of a period that are hit far more often than the time on either side."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from appusage_cli.core.base.arrays import Floats, Ints, run_starts
from appusage_cli.core.patterns.cycles.evidence import of_difference
from appusage_cli.core.patterns.cycles.folding import BINS, Fold
from appusage_cli.core.patterns.week import HOUR

WIDTHS = np.array([2, 4, 7, 12, 21, 36])
SIDES = np.maximum(2 * WIDTHS, BINS // 6)
"""The bins on each side that a window is compared with."""
WIDEST_SHARE, WIDEST = 1 / 9, 3 * HOUR
"""A window that is wider than both is a stretch of use, not a specific time."""
FEWEST_HITS, LEAST_EVIDENCE, MOST_PEAKS = 3, 7.5, 24


class Peaks(NamedTuple):
    row: Ints
    end: Ints
    width: Ints
    """The window's last bin, and its number of bins."""
    background: Floats
    """The hits of such a window on its busier side."""


def strongest_first(folded: Fold, period: Floats, deviation: float) -> Iterator[Peaks]:
    """Each row's best peak, then its next... Each is levelled, lest it hide a neighbour."""
    rows = np.arange(len(period))
    for _ in range(MOST_PEAKS):
        peaks = _strongest(folded.hits[rows], folded.cycles[rows], period[rows], deviation)
        rows = rows[peaks.row]
        if not len(rows):
            return
        yield (peaks := peaks._replace(row=rows))
        level(folded, peaks)


def level(folded: Fold, peaks: Peaks) -> None:
    """Lower to the background every window that touches a peak, or its skirts."""
    width = peaks.width[:, None, None]
    past_start = (np.arange(BINS) - (peaks.end[:, None, None] - width - width // 2 + 1)) % BINS
    touches = past_start < width + width // 2 * 2 + WIDTHS[:, None] - 1
    background = np.rint(peaks.background[:, None, None] * WIDTHS[:, None] / width)
    hits = folded.hits[peaks.row]
    folded.hits[peaks.row] = np.where(touches, np.minimum(hits, background.astype(np.int32)), hits)


def _strongest(hits: Ints, cycles: Ints, period: Floats, deviation: float) -> Peaks:
    narrow = BINS * np.maximum(WIDEST_SHARE, WIDEST / period[:, None]) >= WIDTHS
    summit = (hits >= FEWEST_HITS) & narrow[..., None]
    summit &= (hits >= np.roll(hits, 1, axis=2)) & (hits > np.roll(hits, -1, axis=2))
    row, size, end = np.unravel_index(np.flatnonzero(summit), summit.shape)
    width, side, top = WIDTHS[size], SIDES[size], hits[row, size, end]
    total = np.cumsum(hits, axis=2, dtype=np.int32)

    def up_to(last: Ints) -> Ints:
        return total[row, size, last % BINS] + last // BINS * total[row, size, -1]

    count = side - width + 1
    before, after = (
        up_to(end - width) - up_to(end - side - 1),
        up_to(end + side) - up_to(end + width - 1),
    )
    background = np.maximum(before, after) / count
    trials, windows = np.maximum(cycles[row], top), side / width
    evidence = of_difference(top, trials, background * windows, trials * windows)
    # Two levels deviate from their mean by their difference over their sum.
    real = (top - background > deviation * (top + background)) & (evidence >= LEAST_EVIDENCE)
    order = np.flatnonzero(real)[np.lexsort((-evidence[real], row[real]))]
    best = order[run_starts(row[order])]
    return Peaks(row[best], end[best], width[best], background[best])
