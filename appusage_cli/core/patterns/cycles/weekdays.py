"""The days of the week on which a specific time holds."""

import numpy as np

from appusage_cli.core.patterns.cycles.evidence import of_difference
from appusage_cli.core.patterns.patterns import EVERY_DAY, WEEKDAYS, WEEKEND
from appusage_cli.core.util.arrays import Floats, Ints

SETS = np.arange(1, EVERY_DAY)
MEMBERS = SETS >> np.arange(7)[:, None] & 1
# The working week is expected, so it takes less evidence than any other set of days.
LEAST_EVIDENCE = np.where(np.isin(SETS, [WEEKDAYS, WEEKEND]), 4.5, 8.5)


def holding_days(hits: Ints, occasions: Ints, difference: float) -> Ints:
    """From counts by weekday, the days whose support exceeds the others' by `difference`."""
    on = hits @ MEMBERS, occasions @ MEMBERS
    off = hits @ (1 - MEMBERS), occasions @ (1 - MEMBERS)
    high, low = _share(*on), _share(*off)
    apart = (high - low > difference) & (high > 2 * low)
    margin = np.zeros(apart.shape)
    evidence = of_difference(*(counts[apart] for counts in (*on, *off)))
    margin[apart] = evidence - LEAST_EVIDENCE[np.nonzero(apart)[1]]
    return np.where(margin.max(axis=1) > 0, SETS[margin.argmax(axis=1)], EVERY_DAY)


def support_on(days: Ints, hits: Ints, occasions: Ints) -> Floats:
    member = days[:, None] >> np.arange(7) & 1
    return _share((hits * member).sum(axis=1), (occasions * member).sum(axis=1))


def _share(hits: Ints, occasions: Ints) -> Floats:
    return hits / np.maximum(occasions, 1)
