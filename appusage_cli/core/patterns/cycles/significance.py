"""The test of one period: do launches return to one phase, cycle after cycle?

If there is no period, each cycle could as well be turned by any angle. A window is then hit no more
often than the average window, whatever bursts lie within a cycle and however use rises and falls
between cycles. The count of hits is a sum of independent trials, which a binomial tail bounds.
"""

from dataclasses import dataclass, fields

import numpy as np

from appusage_cli.core.patterns.cycles.evidence import against_chance
from appusage_cli.core.patterns.cycles.folding import BINS, fold, middle
from appusage_cli.core.patterns.patterns import DAY, HOUR, WEEK
from appusage_cli.core.patterns.timelines import Timelines
from appusage_cli.core.util.arrays import Floats, Ints

WIDTHS = np.array([2, 5, 12, 32])
LEVEL = 0.01
# The shares of that level that go to each kind of period. Within a kind, shorter ones get more.
DAILY, WEEKLY, WHOLE_DAYS, WHOLE_HOURS, ANY_OTHER = 0.4, 0.25, 0.1, 0.15, 0.1
SHORTEST, LONGEST = HOUR, 5 * WEEK
MARGIN = 1.1
"""Plainer periods are tried first, and yield only to so many times their evidence."""
PARTS = np.array([2, 3, 5, 7])


@dataclass(frozen=True)
class Verdicts:
    """One element per row."""

    period: Floats
    evidence: Floats
    """Minus the log of the p-value, allowing for every period and window that might be tried."""
    strength: Floats
    """The share of cycles that hit the best window, less the share that chance gives."""
    minute: Floats
    reach: Floats
    """The best window's middle, and its minutes to either side."""
    parts: Ints
    """The period may be so many shorter ones, as its peak comes again that soon; else 1."""

    @property
    def significant(self) -> Ints:
        return np.flatnonzero(self.evidence >= -np.log(LEVEL))

    def challenge(self, lines: Timelines, rows: Ints, period: Floats) -> Ints:
        """Try another period on some rows. Keep it where it wins, and return those rows."""
        if not len(rows):
            return rows
        rival = judge(lines.take(rows), period)
        won = rival.evidence > np.maximum(MARGIN * self.evidence[rows], 0)
        for field in fields(self):
            getattr(self, field.name)[rows[won]] = getattr(rival, field.name)[won]
        return rows[won]


def judge(lines: Timelines, period: Floats) -> Verdicts:
    hits, active = fold(lines, period, WIDTHS.tolist())
    peak, expected = hits.max(axis=2), hits.sum(axis=2) / BINS
    # A window across the edge of the cycles can be hit from both sides.
    cycles = np.maximum(active[:, None], peak)
    by_width = against_chance(peak, cycles, expected)
    best = np.arange(len(lines)), by_width.argmax(axis=1)
    # An app that is used all day shows its rhythm by the night.
    lull = against_chance(hits.min(axis=2), cycles, expected).max(axis=1)
    evidence = np.maximum(by_width[best], np.where(period == DAY, lull, 0))
    windows = BINS * len(WIDTHS) * np.where(period == DAY, 2, 1)
    width, end = WIDTHS[best[1]], hits[best].argmax(axis=1)
    return Verdicts(
        period=period.copy(),
        evidence=evidence + np.log(_allowance(period, active) / windows),
        strength=((peak - expected) / cycles)[best],
        minute=middle(end, width, period),
        reach=width / 2 * period / BINS,
        parts=_parts(hits[best] - expected[best][:, None], end),
    )


def _parts(excess: Floats, peak: Ints) -> Ints:
    rows = np.arange(len(peak))
    echoes = (peak[:, None, None] + BINS // PARTS[:, None] + np.arange(-1, 2)) % BINS
    echo = excess[rows[:, None, None], echoes].max(axis=2)
    return np.where(echo.max(axis=1) > excess[rows, peak] / 3, PARTS[echo.argmax(axis=1)], 1)


def _allowance(period: Floats, cycles: Ints) -> Floats:
    """A period's share of the level. Two periods are one if they part by under a bin in all."""
    scales = np.log(LONGEST / SHORTEST) + 1
    return np.select(
        [period == DAY, period == WEEK, period % DAY == 0, period % HOUR == 0],
        [
            DAILY,
            WEEKLY,
            WHOLE_DAYS / np.log(LONGEST / DAY) * DAY / period,
            WHOLE_HOURS / scales * HOUR / period,
        ],
        ANY_OTHER / scales / (cycles * BINS),
    )
