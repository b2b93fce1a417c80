"""Judging the classifiers and the score on the cases that have both a score and an outcome."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from appusage_cli.core.retention.score.learning import STEPS
from appusage_cli.core.retention.score.tally import CLASSIFIERS, Counted
from appusage_cli.core.retention.statistics import ratio
from appusage_cli.core.util.arrays import Floats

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

Rankings = dict[str, Counted]
Rows = Iterator[tuple[Any, ...]]


def compare_rows(rankings: Rankings) -> Rows:
    for method in CLASSIFIERS if len(rankings["score"].cases) else ():
        counted = rankings[method]
        is_rule = method in ("tcw", "split")
        taken = counted.value.astype(float) if is_rule else _taken(counted, rankings["tcw"])
        chosen, hits = float(taken @ counted.cases), float(taken @ counted.returned)
        cases, returned = int(counted.cases.sum()), int(counted.returned.sum())
        errors = _errors(counted) if method == "score" else (None, None)
        figures = chosen / cases, ratio(hits, chosen), ratio(hits, returned), _auc(counted)
        yield method, *figures, *errors, cases


def score_calibration_rows(rankings: Rankings) -> Rows:
    return _bins(rankings["score"])


def quality_rows(rankings: Rankings) -> Rows:
    kinds = {"all": _everyone(rankings), "active": rankings["score"], "absent": rankings["absent"]}
    for who, counted in kinds.items():
        if cases := int(counted.cases.sum()):
            yield who, cases, int(counted.returned.sum()) / cases, _auc(counted), *_errors(counted)


def audience_calibration_rows(rankings: Rankings) -> Rows:
    return _bins(_everyone(rankings))


def _everyone(rankings: Rankings) -> Counted:
    return Counted(*map(np.concatenate, zip(rankings["score"], rankings["absent"], strict=True)))


def _taken(counted: Counted, rule: Counted) -> Floats:
    """The share of each value's cases that gets one of the rule's places in its period."""
    places = np.bincount(rule.turn, rule.cases * rule.value)[counted.turn]
    through = np.cumsum(counted.cases)
    better = through[np.searchsorted(counted.turn, counted.turn, side="right") - 1] - through
    return np.clip((places - better) / counted.cases, 0, 1)


def _auc(counted: Counted) -> float | None:
    """The chance that one who returned has a higher value than one who did not; a tie is half."""
    returned = np.bincount(counted.value, counted.returned)
    left = np.bincount(counted.value, counted.cases) - returned
    wins = returned @ (np.cumsum(left) - left / 2)
    return ratio(float(wins), float(returned.sum() * left.sum()))


def _errors(counted: Counted) -> tuple[float, float]:
    """The mean of (score - outcome)², and the mean distance of a bin's score from its outcome."""
    score, cases = counted.value / STEPS, counted.cases.sum()
    squares = counted.returned @ (1 - score) ** 2 + (counted.cases - counted.returned) @ score**2
    distance = sum(size * abs(expected - share) for *_, size, expected, share in _bins(counted))
    return float(squares / cases), float(distance / cases)


def _bins(counted: Counted) -> Rows:
    place = counted.value * BINS // STEPS
    amounts = counted.cases, counted.cases * counted.value / STEPS, counted.returned
    sums = (np.bincount(place, amount).tolist() for amount in amounts)
    for index, (cases, expected, returned) in enumerate(zip(*sums, strict=True)):
        if cases:
            yield index / BINS, (index + 1) / BINS, int(cases), expected / cases, returned / cases
