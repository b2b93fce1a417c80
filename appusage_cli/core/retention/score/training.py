"""A model for each period, trained on a sample of the earlier periods' cases."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from appusage_cli.core.retention.activity import Activity
from appusage_cli.core.retention.batches import OverBatches
from appusage_cli.core.retention.score.features import PRIOR_WEIGHTS, CaseKind, PeriodStats, replay
from appusage_cli.core.retention.score.logistic import LinearModel, fit, forecast_level, sigmoid
from appusage_cli.core.util import seeds
from appusage_cli.core.util.arrays import Bools, Floats, Ints
from appusage_cli.core.util.feedback import progress

MIN_OF_EACH_OUTCOME = 20
PRIOR = np.array(list(PRIOR_WEIGHTS.values()))
PRIOR_INTERCEPT = -1.5
STEPS = 10_000
"""A score is a whole number of these parts of 1, so counts per score judge it exactly."""


class FitConfig(NamedTuple):
    sample_size: int
    """About how many of a period's cases are learned from."""
    memory: int
    """How many periods a model is trained from. The oldest counts a quarter."""
    cycle: int
    """The length of a season, in periods."""


FIT_CONFIGS = {
    "month": FitConfig(20_000, 24, 12),
    "week": FitConfig(5_000, 26, 52),
    "day": FitConfig(1_500, 42, 7),
}


class PeriodModel(LinearModel):
    def steps(self, features: Floats) -> Ints:
        """Never 0 or 1: no past makes the future certain."""
        probability = sigmoid(features @ self.weights + self.intercept)
        return np.clip(np.rint(STEPS * probability), 1, STEPS - 1).astype(np.int64)


PeriodModels = dict[tuple[CaseKind, int], PeriodModel]


@dataclass
class TrainingSample:
    """One kind of case in one period."""

    returned: int = 0
    left: int = 0
    features: list[Floats] = field(default_factory=list)
    outcomes: list[Bools] = field(default_factory=list)

    def add(self, other: "TrainingSample") -> None:
        self.returned += other.returned
        self.left += other.left
        self.features += other.features
        self.outcomes += other.outcomes


def train(
    over_batches: OverBatches, stats: PeriodStats, with_absent: bool, seed: int
) -> PeriodModels:
    coverage = stats.coverage
    wanted = [
        (CaseKind(absent, period not in coverage.whole), index)
        for absent in {False, with_absent}
        for index, period in enumerate(stats.periods)
    ]
    known = [index for index, period in enumerate(stats.periods) if period in coverage.reported]
    labelled = {(kind, index) for kind in {kind for kind, _ in wanted} for index in known}
    samples: dict[CaseKind, dict[int, TrainingSample]] = defaultdict(
        lambda: defaultdict(TrainingSample)
    )
    for batch in over_batches(partial(_draw_samples, stats, labelled, seed), "Sampling"):
        for kind, index, sample in batch:
            samples[kind][index].add(sample)
    models = {}
    latest = dict.fromkeys((False, True), LinearModel(PRIOR, PRIOR_INTERCEPT))
    with progress("Learning") as report:
        for done, (kind, index) in enumerate(wanted, 1):
            earlier = {t: sample for t, sample in sorted(samples[kind].items()) if t < index}
            if _has_both_outcomes(earlier.values()):
                model = _fit_period(stats, earlier, kind, index, guess=latest[kind.absent])
                models[kind, index] = latest[kind.absent] = model
            report(done / len(wanted))
    return models


def _draw_samples(
    stats: PeriodStats, labelled: set[tuple[CaseKind, int]], seed: int, activity: Activity
) -> list[tuple[CaseKind, int, TrainingSample]]:
    """Whether a case is drawn hangs on its user and on the size of its own period alone."""
    size = FIT_CONFIGS[stats.coverage.calendar.unit].sample_size
    keys = np.fromiter(_keys(activity, seed), np.uint64)
    samples = []
    for cases in replay(activity, stats, labelled):
        population = (stats.seen if cases.kind.absent else stats.active)[cases.index]
        drawn = seeds.mix(keys[cases.member], cases.index) / 2.0**64 * population <= size
        returned = int(cases.back.sum())
        rows = ([cases.features[drawn]], [cases.back[drawn]]) if drawn.any() else ([], [])
        samples.append(
            (cases.kind, cases.index, TrainingSample(returned, len(drawn) - returned, *rows))
        )
    return samples


def _keys(activity: Activity, seed: int) -> Iterator[int]:
    for user, group in zip(activity.users.to_pylist(), activity.group.tolist(), strict=True):
        yield seeds.key(seed, "returns", user, activity.labels[group] or "")


def _has_both_outcomes(samples: Iterable[TrainingSample]) -> bool:
    returned = left = 0
    sampled = False
    for sample in samples:
        returned, left = returned + sample.returned, left + sample.left
        sampled = sampled or bool(sample.outcomes)
        if sampled and min(returned, left) >= MIN_OF_EACH_OUTCOME:
            return True
    return False


def _fit_period(
    stats: PeriodStats,
    samples: dict[int, TrainingSample],
    kind: CaseKind,
    index: int,
    guess: LinearModel,
) -> PeriodModel:
    config = FIT_CONFIGS[stats.coverage.calendar.unit]
    indices = [t for t, sample in samples.items() if sample.outcomes][-config.memory :]
    cases = [(np.vstack(samples[t].features), np.hstack(samples[t].outcomes)) for t in indices]
    fitted = fit(cases, 0.25 ** (np.arange(len(indices))[::-1] / config.memory), PRIOR, guess)
    prior_level = fitted.centre @ PRIOR + PRIOR_INTERCEPT
    level, variance = forecast_level(
        fitted.levels - prior_level,
        fitted.level_variances,
        np.array([stats.periods[t] for t in [*indices, index]]),
        np.array([stats.momentum(t, kind.partial) for t in [*indices, index]]),
        config.cycle,
        stats.periods[0],
    )
    # Averaging the probability over the uncertain level flattens the curve by about this much.
    shrinkage = (1 + np.pi * variance / 8) ** -0.5
    intercept = prior_level + level - fitted.centre @ fitted.weights
    return PeriodModel(shrinkage * fitted.weights, float(shrinkage * intercept))
