"""Intervals and paired tests that resample clusters, since one person's launches are alike."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from appusage_cli.core.util import seeds
from appusage_cli.core.util.arrays import Bools, Floats

RESAMPLES = 2000
LEAST_CLUSTERS = 5
NORMAL_975 = 1.959964


@dataclass(frozen=True)
class Estimate:
    """Some figures, NaN where there is nothing to measure."""

    value: Floats
    deviations: Floats | None
    """Resamples by figures: how far each lay from `value`. None if the clusters are too few."""

    def interval(self) -> tuple[Floats, Floats]:
        if self.deviations is None:
            return np.full_like(self.value, np.nan), np.full_like(self.value, np.nan)
        ordered, tail = np.sort(self.deviations, axis=0), len(self.deviations) // 40
        return self.value + np.minimum(ordered[tail], 0), self.value + np.maximum(ordered[~tail], 0)

    def p_value(self, other: "Estimate", figure: int) -> float:
        """Two-sided, for a difference between two estimates from the same resamples."""
        if self.deviations is None or other.deviations is None:
            return np.nan
        difference = self.value[figure] - other.value[figure]
        noise = self.deviations[:, figure] - other.deviations[:, figure]
        as_large = np.count_nonzero(np.abs(noise) >= abs(difference) - 1e-12)
        return (as_large + 1) / (len(noise) + 1)


class Bootstrap:
    """One set of resamples for every method, which is what pairs the tests."""

    def __init__(self, used: Bools, seed: int) -> None:
        self.used, count = used, int(used.sum())
        self.counts: Floats | None = None
        if count >= LEAST_CLUSTERS:
            drawn = seeds.generator(seed, "bootstrap").integers(count, size=(RESAMPLES, count))
            cell = drawn + count * np.arange(RESAMPLES)[:, None]
            self.counts = np.bincount(cell.ravel(), minlength=cell.size).reshape(cell.shape) * 1.0
            # Plain percentiles are too narrow for few clusters, by about Student's t over z.
            self.stretch = np.sqrt(count / (count - 1)) * (
                1 + (NORMAL_975**2 + 1) / (4 * count - 4)
            )

    def means(self, sums: Floats, figures: Callable[[Floats], Floats] = np.asarray) -> Estimate:
        """Figures of the columns' means, from clusters by columns with the weight first."""

        def of(totals: Floats) -> Floats:
            with np.errstate(invalid="ignore"):
                return figures(totals[..., 1:] / totals[..., :1])

        value = of(sums.sum(axis=0))
        if self.counts is None or np.count_nonzero(sums[:, 0]) < LEAST_CLUSTERS:
            return Estimate(value, None)
        return Estimate(
            value, np.nan_to_num(of(self.counts @ sums[self.used]) - value) * self.stretch
        )
