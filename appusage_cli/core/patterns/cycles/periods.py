"""Choosing each series' period among the day, the week and what its lags suggest."""

import numpy as np

from appusage_cli.core.patterns.cycles.harmonics import fundamental
from appusage_cli.core.patterns.cycles.lags import guess_period
from appusage_cli.core.patterns.cycles.significance import SHORTEST, Verdicts, judge
from appusage_cli.core.patterns.patterns import DAY, HOUR, WEEK, Periods
from appusage_cli.core.patterns.timelines import Timelines
from appusage_cli.core.util.arrays import Floats, Ints

FEWEST_CYCLES = 3
DRIFT = 20
"""Minutes. A period this near to whole days is a habit of whole days that has moved."""


def find_periods(lines: Timelines) -> Periods:
    periods = Periods.none(len(lines))
    hours = lines.count(lines.steps(lines.minute // HOUR, 1) > 0)
    for rows, block in lines.blocks(np.flatnonzero(hours >= FEWEST_CYCLES)):
        guess = guess_period(block)
        best = _best_period(block, guess)
        real = best.significant
        periods.minutes[rows[real]] = fundamental(block, best, guess)
        periods.p[rows[real]] = np.exp(-best.evidence[real])
        periods.strength[rows[real]] = best.strength[real]
    return periods


def _best_period(lines: Timelines, guess: Floats) -> Verdicts:
    best = judge(lines, np.full(len(lines), float(DAY)))
    weeks = np.flatnonzero(lines.count(lines.steps(lines.minute // WEEK, 1) > 0) >= FEWEST_CYCLES)
    best.challenge(lines, weeks, np.full(len(weeks), float(WEEK)))
    guessed = np.flatnonzero(guess > 0)
    _try_near(best, lines, guessed, guess[guessed])
    # Where launches are often skipped, the commonest lag can be a multiple of the period.
    rows = best.significant
    while len(rows := rows[best.parts[rows] > 1]):
        rows = _try_near(best, lines, rows, best.period[rows] / best.parts[rows])
    return best


def _try_near(best: Verdicts, lines: Timelines, rows: Ints, period: Floats) -> Ints:
    """Try each period and its nearest whole hours, and return the rows in which either wins."""
    days = np.rint(period / DAY) * DAY
    period = np.where(np.abs(period - days) <= DRIFT, days, period)
    whole = np.rint(period / HOUR) * HOUR
    fresh = (whole >= SHORTEST) & (whole != DAY) & (whole != WEEK)
    odd = (period >= SHORTEST) & (period != whole)
    return np.union1d(
        best.challenge(lines, rows[fresh], whole[fresh]),
        best.challenge(lines, rows[odd], period[odd]),
    )
