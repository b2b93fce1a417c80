"""Periodogram, significance cut and autocorrelation (section 4.3.1)."""

import numpy as np

from appusage_cli.core.events.launches import Launches
from appusage_cli.core.patterns.app_history import histories
from appusage_cli.core.patterns.patterns import Periods
from appusage_cli.core.patterns.settings import Mining
from appusage_cli.core.patterns.timelines import Timelines
from appusage_cli.core.util import seeds
from appusage_cli.core.util.arrays import Floats, Ints

MOST_SLOTS = 2048
"""To a period. The segmentation's time grows with the cube of this."""
DIGITS = 9
"""Powers that are equal on paper, as the harmonics of a perfect habit are, must tie."""


def shuffled_periods(launches: Launches, lines: Timelines, mining: Mining) -> Periods:
    periods = Periods.none(len(lines))
    repeated = np.flatnonzero(lines.sizes > 1)
    for series, history in histories(launches, lines, repeated, mining.slot):
        counts = history.counts
        if slots := period_in_slots(counts, shuffler(launches, series, mining), mining):
            periods.minutes[series] = slots * history.slot
            periods.p[series] = 1 / (mining.shuffle_count + 1)
            periods.strength[series] = autocorrelation(counts)[slots]
    return periods


def shuffler(launches: Launches, series: int, mining: Mining) -> np.random.Generator:
    user = launches.users[launches.series_user[series]]
    return seeds.generator(mining.seed, "shuffle", user, launches.apps[series])


def period_in_slots(counts: Ints, random: np.random.Generator, mining: Mining) -> int | None:
    """The lag near the top power's period at which the history is most like itself."""
    power, size = periodogram(counts), len(counts)
    fewest = max(2, -(-size // MOST_SLOTS))
    if len(power) <= fewest:
        return None
    cycles = fewest + int(power[fewest:].argmax())
    if any(shuffled_top(counts, random) >= power[cycles] for _ in range(mining.shuffle_count)):
        return None
    # A frequency stands for all periods that are nearer to it than to the next.
    shortest = max(int(size / (cycles + 0.5)), 2)
    longest = min(int(np.ceil(size / (cycles - 0.5))), size // 2, MOST_SLOTS)
    return shortest + int(autocorrelation(counts)[shortest : longest + 1].argmax())


def periodogram(counts: Ints) -> Floats:
    """The power at 0, 1, 2... cycles in the whole history."""
    return (np.abs(np.fft.rfft(counts - counts.mean())) ** 2 / len(counts)).round(DIGITS)


def shuffled_top(counts: Ints, random: np.random.Generator) -> float:
    return float(periodogram(random.permutation(counts)).max())


def autocorrelation(counts: Ints) -> Floats:
    """At lags of 0, 1, 2... slots."""
    spectrum = np.fft.rfft(counts - counts.mean(), 2 * len(counts))
    products = np.fft.irfft(np.abs(spectrum) ** 2)[: len(counts)]
    return (products / (products[0] or 1)).round(DIGITS)
