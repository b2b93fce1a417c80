"""Telling a period from its fractions. What repeats every week also keeps to a daily grid."""

from math import comb

import numpy as np

from appusage_cli.core.patterns.cycles.evidence import against_chance, of_difference
from appusage_cli.core.patterns.cycles.folding import BINS, around, fold
from appusage_cli.core.patterns.cycles.significance import LONGEST, Verdicts
from appusage_cli.core.patterns.patterns import DAY, WEEK
from appusage_cli.core.patterns.timelines import Timelines
from appusage_cli.core.util.arrays import Bools, Floats, Ints

UNUSED = 1 / 3
"""A turn is unused if it is hit less than this share as often as the best."""
MOST_WEEKLY_DAYS = 3
SKIPPING_EVIDENCE, UNLIKE_EVIDENCE = 3.2, 9
WINDOW = 6
DAY_SETS = np.log([comb(7, days) for days in range(8)])


def fundamental(lines: Timelines, found: Verdicts, guess: Floats) -> Floats:
    """Each significant row's true period: the one found, or a multiple of it."""
    rows = found.significant
    lines, period = lines.take(rows), found.period[rows]
    cycle, late = around(lines, period, found.minute[rows])
    inside = np.abs(late) <= lines.each(found.reach[rows])
    hits = Timelines(lines.starts, lines.minute - late).where(inside)
    hits = hits.where(hits.steps(cycle[inside], 1) > 0)

    for turns in np.nan_to_num(np.rint(guess[rows] / period)), 2, 3:
        period = _skipping(hits, period, np.full(len(rows), turns))
    period[_unlike_parts(lines, period, DAY, shortest=0)] = DAY
    period[_unlike_parts(lines, period, WEEK, shortest=DAY)] = WEEK
    period[(DAY % period == 0) & _on_few_weekdays(hits)] = WEEK
    return period


def _unlike_parts(lines: Timelines, period: Floats, whole: int, shortest: int) -> Ints:
    """The rows whose period is a part of the whole, but not repeated all through it.

    Meals at 08:00, 14:00 and 20:00 are daily, not six-hourly, as there is none at 02:00.
    """
    parts = np.rint(whole / period)
    rows = np.flatnonzero((parts > 1) & (period > shortest) & (abs(whole / period - parts) < 0.02))
    hits, cycles = fold(lines.take(rows), np.full(len(rows), whole), [WINDOW, WINDOW + 2])
    # The second window is wider, as a part need not be a whole number of bins.
    shifted = (np.arange(BINS) + np.rint(BINS / parts[rows, None]).astype(int) + 1) % BINS
    here, there = hits[:, 0], np.take_along_axis(hits[:, 1], shifted, axis=1)
    row, end = np.nonzero((there < UNUSED * here) & (here > UNUSED * cycles[:, None]))
    trials = np.maximum(cycles[row], here[row, end])
    unlike = of_difference(here[row, end], trials, there[row, end], trials) > UNLIKE_EVIDENCE
    return rows[row[unlike]]


def _on_few_weekdays(hits: Timelines) -> Bools:
    counts = _by_turn(hits, np.full(len(hits), DAY), np.full(len(hits), 7))
    used = counts > UNUSED * counts.max(axis=1, keepdims=True, initial=0)
    days = used.sum(axis=1)
    evidence = against_chance((counts * used).sum(axis=1), hits.sizes, hits.sizes * days / 7)
    return (days <= MOST_WEEKLY_DAYS) & (evidence - DAY_SETS[days] > SKIPPING_EVIDENCE)


def _skipping(hits: Timelines, period: Floats, turns: Floats) -> Floats:
    """`turns` periods where only every such cycle is hit, and one period elsewhere."""
    tried = np.where((turns > 1) & (turns * period <= LONGEST), turns, 1).astype(np.int64)
    best = _by_turn(hits, period, tried).max(axis=1, initial=0)
    evidence = against_chance(best, hits.sizes, hits.sizes / tried) - np.log(tried)
    skips = (hits.sizes - best < UNUSED * best) & (evidence > SKIPPING_EVIDENCE)
    return np.where(skips, tried * period, period)


def _by_turn(hits: Timelines, period: Floats, turns: Ints) -> Ints:
    """Rows by turns: the hits in cycles of each remainder."""
    most = turns.max(initial=1)
    turn = (hits.minute // hits.each(period)).astype(np.int64) % hits.each(turns)
    return np.bincount(hits.row * most + turn, minlength=len(hits) * most).reshape(-1, most)
