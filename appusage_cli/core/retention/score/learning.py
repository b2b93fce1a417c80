"""A model for each period, learned from a sample of the earlier periods' cases."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from appusage_cli.core.retention.activity import Activity
from appusage_cli.core.retention.batches import OverBatches
from appusage_cli.core.retention.score.drift import forecast
from appusage_cli.core.retention.score.features import PRIOR_WEIGHTS, Kind, replay
from appusage_cli.core.retention.score.logistic import Line, fit, sigmoid
from appusage_cli.core.retention.score.timeline import Timeline
from appusage_cli.core.util import seeds
from appusage_cli.core.util.arrays import Bools, Floats, Ints
from appusage_cli.core.util.feedback import progress

FEWEST_OF_EACH_OUTCOME = 20
PRIOR = np.array(list(PRIOR_WEIGHTS.values()))
PRIOR_INTERCEPT = -1.5
STEPS = 10_000
"""A score is a whole number of these parts of 1, so counts per score judge it exactly."""


class Pace(NamedTuple):
    sample: int
    """About how many of a period's cases are learned from."""
    memory: int
    """How many periods a model learns from. The oldest counts a quarter."""
    cycle: int


PACES = {"month": Pace(20_000, 24, 12), "week": Pace(5_000, 26, 52), "day": Pace(1_500, 42, 7)}


class Model(Line):
    def steps(self, features: Floats) -> Ints:
        """Never 0 or 1: no past makes the future certain."""
        probability = sigmoid(features @ self.weights + self.intercept)
        return np.clip(np.rint(STEPS * probability), 1, STEPS - 1).astype(np.int64)


Models = dict[tuple[Kind, int], Model]


@dataclass
class Lesson:
    """One kind of case in one period."""

    returned: int = 0
    left: int = 0
    features: list[Floats] = field(default_factory=list)
    outcomes: list[Bools] = field(default_factory=list)

    def add(self, other: "Lesson") -> None:
        self.returned += other.returned
        self.left += other.left
        self.features += other.features
        self.outcomes += other.outcomes


def learn(over_batches: OverBatches, timeline: Timeline, with_absent: bool, seed: int) -> Models:
    coverage = timeline.coverage
    wanted = [
        (Kind(absent, period not in coverage.whole), turn)
        for absent in {False, with_absent}
        for turn, period in enumerate(timeline.periods)
    ]
    known = [turn for turn, period in enumerate(timeline.periods) if period in coverage.reported]
    taught = {(kind, turn) for kind in {kind for kind, _ in wanted} for turn in known}
    lessons: dict[Kind, dict[int, Lesson]] = defaultdict(lambda: defaultdict(Lesson))
    for batch in over_batches(partial(_sample, timeline, taught, seed), "Sampling"):
        for kind, turn, lesson in batch:
            lessons[kind][turn].add(lesson)
    models = {}
    latest = dict.fromkeys((False, True), Line(PRIOR, PRIOR_INTERCEPT))
    with progress("Learning") as report:
        for done, (kind, turn) in enumerate(wanted, 1):
            earlier = {t: lesson for t, lesson in sorted(lessons[kind].items()) if t < turn}
            if _enough(earlier.values()):
                model = _model(timeline, earlier, kind, turn, guess=latest[kind.absent])
                models[kind, turn] = latest[kind.absent] = model
            report(done / len(wanted))
    return models


def _sample(
    timeline: Timeline, taught: set[tuple[Kind, int]], seed: int, activity: Activity
) -> list[tuple[Kind, int, Lesson]]:
    """Whether a case is drawn hangs on its user and on the size of its own period alone."""
    size = PACES[timeline.coverage.calendar.unit].sample
    keys = np.fromiter(_keys(activity, seed), np.uint64)
    lessons = []
    for cases in replay(activity, timeline, taught):
        population = (timeline.seen if cases.kind.absent else timeline.active)[cases.turn]
        drawn = seeds.mix(keys[cases.member], cases.turn) / 2.0**64 * population <= size
        returned = int(cases.back.sum())
        sample = ([cases.features[drawn]], [cases.back[drawn]]) if drawn.any() else ([], [])
        lessons.append((cases.kind, cases.turn, Lesson(returned, len(drawn) - returned, *sample)))
    return lessons


def _keys(activity: Activity, seed: int) -> Iterator[int]:
    for user, group in zip(activity.users.to_pylist(), activity.group.tolist(), strict=True):
        yield seeds.key(seed, "returns", user, activity.labels[group] or "")


def _enough(lessons: Iterable[Lesson]) -> bool:
    returned = left = 0
    sampled = False
    for lesson in lessons:
        returned, left = returned + lesson.returned, left + lesson.left
        sampled = sampled or bool(lesson.outcomes)
        if sampled and min(returned, left) >= FEWEST_OF_EACH_OUTCOME:
            return True
    return False


def _model(
    timeline: Timeline, lessons: dict[int, Lesson], kind: Kind, turn: int, guess: Line
) -> Model:
    pace = PACES[timeline.coverage.calendar.unit]
    turns = [t for t, lesson in lessons.items() if lesson.outcomes][-pace.memory :]
    cases = [(np.vstack(lessons[t].features), np.hstack(lessons[t].outcomes)) for t in turns]
    fitted = fit(cases, 0.25 ** (np.arange(len(turns))[::-1] / pace.memory), PRIOR, guess)
    prior_level = fitted.centre @ PRIOR + PRIOR_INTERCEPT
    level, variance = forecast(
        fitted.levels - prior_level,
        fitted.level_variances,
        np.array([timeline.periods[t] for t in [*turns, turn]]),
        np.array([timeline.momentum(t, kind.partial) for t in [*turns, turn]]),
        pace.cycle,
        timeline.periods[0],
    )
    # Averaging the probability over the uncertain level flattens the curve by about this much.
    caution = (1 + np.pi * variance / 8) ** -0.5
    intercept = prior_level + level - fitted.centre @ fitted.weights
    return Model(caution * fitted.weights, float(caution * intercept))
