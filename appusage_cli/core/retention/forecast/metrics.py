"""AUC, Brier score and calibration of the classifiers, on the cases with a score and an outcome.

Every metric follows exactly from a histogram of values and outcomes, which stays small however many
users there are.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from appusage_cli.core.retention.forecast.model import STEPS
from appusage_cli.core.retention.statistics import ratio
from appusage_cli.core.util.arrays import Bools, Floats, Ints, run_starts

CLASSIFIERS = ("tcw", "split", "active-days", "score")
RANKINGS = (*CLASSIFIERS, "recency", "active", "absent")
"""The last two are the audience's score, of those who were active in the period and of the rest."""

# Group, ranking, period and value in one number that sorts in that order.
SHAPE = (2**28, len(RANKINGS), 2**17, STEPS)


class ValueCounts(NamedTuple):
    """One group under one ranking, in order of period and value."""

    period_index: Ints
    value: Ints
    cases: Ints
    returned: Ints

    def of_period(self, index: int) -> "ValueCounts":
        rows = slice(*np.searchsorted(self.period_index, [index, index + 1]))
        return ValueCounts(*(column[rows] for column in self))


@dataclass
class ScoreHistogram:
    """How many cases had each value and each outcome."""

    parts: list[Ints] = field(default_factory=list)
    """Each holds three rows: keys, their cases, and how many of those returned."""

    def count(self, ranking: str, index: int, group: Ints, value: Ints, back: Bools) -> None:
        keys = np.ravel_multi_index((group, RANKINGS.index(ranking), index, value), SHAPE)
        self.parts.append(_merged([np.stack([keys, np.ones_like(keys), back])]))

    def add(self, other: Self) -> None:
        self.parts += other.parts
        sizes = [part.shape[1] for part in self.parts]
        # Merging only when the size has doubled keeps the work in proportion.
        if sizes and sum(sizes) > 2 * sizes[0]:
            self.parts = [_merged(self.parts)]

    def groups(self) -> Iterator[tuple[int, dict[str, ValueCounts]]]:
        keys, cases, returned = _merged([np.zeros((3, 0), np.int64), *self.parts])
        group, ranking, index, value = np.unravel_index(keys, SHAPE)
        for rows in filter(len, np.split(np.arange(len(keys)), np.flatnonzero(run_starts(group)))):
            own = {name: rows[ranking[rows] == code] for code, name in enumerate(RANKINGS)}
            yield (
                int(group[rows[0]]),
                {
                    name: ValueCounts(index[r], value[r], cases[r], returned[r])
                    for name, r in own.items()
                },
            )


def _merged(parts: list[Ints]) -> Ints:
    rows = np.hstack(parts)
    rows = rows[:, np.argsort(rows[0], kind="stable")]
    starts = np.flatnonzero(run_starts(rows[0]))
    return np.vstack([rows[0, starts], np.add.reduceat(rows[1:], starts, axis=1)])


BINS = 10

FIT_COLUMNS = dict.fromkeys(["auc", "brier", "calibration_error"], float)
COMPARE_COLUMNS = {
    "method": str,
    **dict.fromkeys(["share", "revisit", "recall"], float),
    **FIT_COLUMNS,
    "user_periods": int,
}
QUALITY_COLUMNS = {"who": str, "user_periods": int, "revisit": float, **FIT_COLUMNS}
CALIBRATION_COLUMNS = {
    **dict.fromkeys(["low", "high"], float),
    "user_periods": int,
    **dict.fromkeys(["expected", "revisit"], float),
}

Rankings = dict[str, ValueCounts]
Rows = Iterator[tuple[Any, ...]]


def compare_rows(rankings: Rankings) -> Rows:
    for method in CLASSIFIERS if len(rankings["score"].cases) else ():
        counts = rankings[method]
        is_rule = method in ("tcw", "split")
        selected = (
            counts.value.astype(float) if is_rule else _selected_fraction(counts, rankings["tcw"])
        )
        chosen, hits = float(selected @ counts.cases), float(selected @ counts.returned)
        cases, returned = int(counts.cases.sum()), int(counts.returned.sum())
        errors = _errors(counts) if method == "score" else (None, None)
        figures = chosen / cases, ratio(hits, chosen), ratio(hits, returned), auc(counts)
        yield method, *figures, *errors, cases


def score_calibration_rows(rankings: Rankings) -> Rows:
    return _bins(rankings["score"])


def quality_rows(rankings: Rankings) -> Rows:
    kinds = {"all": _everyone(rankings), "active": rankings["active"], "absent": rankings["absent"]}
    for who, counts in kinds.items():
        if cases := int(counts.cases.sum()):
            yield who, cases, int(counts.returned.sum()) / cases, auc(counts), *_errors(counts)


def audience_calibration_rows(rankings: Rankings) -> Rows:
    return _bins(_everyone(rankings))


def _everyone(rankings: Rankings) -> ValueCounts:
    return ValueCounts(
        *map(np.concatenate, zip(rankings["active"], rankings["absent"], strict=True))
    )


def _selected_fraction(counts: ValueCounts, rule: ValueCounts) -> Floats:
    """Return the fraction of each value's cases in its period's top N, where N is the rule's count.

    Ties are split.
    """
    places = np.bincount(rule.period_index, rule.cases * rule.value)[counts.period_index]
    through = np.cumsum(counts.cases)
    better = (
        through[np.searchsorted(counts.period_index, counts.period_index, side="right") - 1]
        - through
    )
    return np.clip((places - better) / counts.cases, 0, 1)


def auc(counts: ValueCounts) -> float | None:
    """The chance that one who returned has a higher value than one who did not; a tie is half."""
    returned = np.bincount(counts.value, counts.returned)
    left = np.bincount(counts.value, counts.cases) - returned
    wins = returned @ (np.cumsum(left) - left / 2)
    return ratio(float(wins), float(returned.sum() * left.sum()))


def brier(counts: ValueCounts) -> float:
    """The mean of (score - outcome)²."""
    score = counts.value / STEPS
    squares = counts.returned @ (1 - score) ** 2 + (counts.cases - counts.returned) @ score**2
    return float(squares / counts.cases.sum())


def _errors(counts: ValueCounts) -> tuple[float, float]:
    """The Brier score, and the mean distance of a bin's score from its outcome."""
    distance = sum(size * abs(expected - share) for *_, size, expected, share in _bins(counts))
    return brier(counts), float(distance / counts.cases.sum())


def _bins(counts: ValueCounts) -> Rows:
    place = counts.value * BINS // STEPS
    amounts = counts.cases, counts.cases * counts.value / STEPS, counts.returned
    sums = (np.bincount(place, amount).tolist() for amount in amounts)
    for index, (cases, expected, returned) in enumerate(zip(*sums, strict=True)):
        if cases:
            yield index / BINS, (index + 1) / BINS, int(cases), expected / cases, returned / cases
