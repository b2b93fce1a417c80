"""Replaying the forecast on earlier days, beside two rules that need no model."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any, NamedTuple

import numpy as np

from appusage_cli.core.retention.forecast import metrics
from appusage_cli.core.retention.forecast.audience import Engagement
from appusage_cli.core.retention.forecast.features import DailySeries, Window
from appusage_cli.core.retention.forecast.metrics import ScoreHistogram
from appusage_cli.core.retention.forecast.model import STEPS
from appusage_cli.core.util.arrays import Bools, Floats, Ints
from appusage_cli.core.util.clock import date_of

METHODS = ("score", "recency", "active-days")
# The share of a window that must be recorded for its outcome to count.
KNOWN_SHARE = 0.97

BACKTEST_COLUMNS = {
    "as_of": date,
    "method": str,
    "users": int,
    "expected": float,
    "actual": int,
    **dict.fromkeys(["auc", "brier"], float),
    **dict.fromkeys(["flagged", "flagged_left"], int),
    "days_lost": float,
}
SUMMARY_COLUMNS = {
    "as_of": date,
    **dict.fromkeys(["horizon_days", "users"], int),
    "expected": float,
    "actual": int,
    **dict.fromkeys(["engaged", "engaged_left", "at_risk", "flagged", "flagged_left"], int),
}


def has_outcome(series: DailySeries, window: Window) -> bool:
    is_over = window.days[-1] <= series.last
    return is_over and series.recorded(window.days) >= KNOWN_SHARE * len(window.days)


def replay_windows(series: DailySeries, horizon: int) -> list[Window]:
    """The earlier forecasts whose outcome is known, the latest first, and whole weeks apart."""
    latest, earliest = series.last - horizon, series.first + min(horizon, 14)
    weeks = max(min(round(horizon / 7), (latest - earliest) // 49, 13), 1)
    windows = (Window.ahead(day, horizon) for day in range(latest, earliest - 1, -7 * weeks))
    return [w for w in windows if has_outcome(series, w) and series.is_recorded(w.as_of)]


class EngagedMembers(NamedTuple):
    """Those from whom each method picks its list, in order of user."""

    group: Ints
    risk: Floats
    silence: Floats
    recent_days: Ints
    usual_days: Floats
    left: Bools

    def take(self, rows: Ints | Bools) -> EngagedMembers:
        return EngagedMembers._make(column[rows] for column in self)

    def ranked(self, method: str) -> Ints:
        """The most endangered first. Each rule's ties go by the other."""
        keys: dict[str, list[Any]] = {
            "score": [-self.risk],
            "recency": [self.recent_days, -self.silence],
            "active-days": [-self.silence, self.recent_days],
        }
        return np.lexsort(keys[method])


@dataclass
class ForecastCounts:
    """What the forecasts of some days said, and what followed. They add up over users."""

    histogram: ScoreHistogram = field(default_factory=ScoreHistogram)
    engaged: dict[int, list[EngagedMembers]] = field(default_factory=dict)
    """By the number of the day."""

    def count(
        self, index: int, group: Ints, steps: Ints, past: Engagement, risk: Floats, back: Bools
    ) -> None:
        recency = STEPS - 1 - np.rint(np.minimum(past.silence, STEPS - 1)).astype(int)
        for method, values in zip(METHODS, (steps, recency, past.recent_days), strict=True):
            self.histogram.count(method, index, group, values, back)
        columns = group, risk, past.silence, past.recent_days, past.usual_days, ~back
        self.engaged[index] = [EngagedMembers(*columns).take(past.engaged)]

    def add(self, other: ForecastCounts) -> None:
        self.histogram.add(other.histogram)
        for index, parts in other.engaged.items():
            self.engaged.setdefault(index, []).extend(parts)

    def records(
        self, series: DailySeries, windows: Sequence[Window], top: int | None
    ) -> Iterator[dict[str, Any]]:
        """Per group, day and method. The rules flag as many of a group as the score does."""
        lists = [_Lists(self.engaged[index], top) for index in range(len(windows))]
        for group, rankings in self.histogram.groups():
            for index, window in enumerate(windows):
                for method in METHODS:
                    counts = rankings[method].of_period(index)
                    if not len(counts.cases):
                        continue
                    is_score = method == "score"
                    record = {
                        "group": group,
                        "as_of": date_of(window.as_of),
                        "horizon_days": len(window.days),
                        "method": method,
                        "users": int(counts.cases.sum()),
                        "expected": int(counts.cases @ counts.value) / STEPS if is_score else None,
                        "actual": int(counts.returned.sum()),
                        "auc": metrics.auc(counts),
                        "brier": metrics.brier(counts) if is_score else None,
                        **lists[index].figures(group, method),
                    }
                    yield record if has_outcome(series, window) else record | _UNKNOWN


_UNKNOWN = dict.fromkeys(["actual", "auc", "brier", "engaged_left", "flagged_left", "days_lost"])


class _Lists:
    """One day's lists."""

    def __init__(self, parts: Sequence[EngagedMembers], top: int | None) -> None:
        members = EngagedMembers(*map(np.concatenate, zip(*parts, strict=True)))
        flagged = members.ranked("score")[: np.count_nonzero(members.risk)][:top]
        self.members, self.flagged = members, np.isin(np.arange(len(members.group)), flagged)
        self.by_group = np.argsort(members.group, kind="stable")
        self.groups = members.group[self.by_group]

    def figures(self, group: int, method: str) -> dict[str, Any]:
        rows = self.by_group[slice(*np.searchsorted(self.groups, [group, group + 1]))]
        own = self.members.take(rows)
        flagged = own.ranked(method)[: self.flagged[rows].sum()]
        return {
            "engaged": len(rows),
            "engaged_left": int(own.left.sum()),
            "at_risk": int(np.count_nonzero(own.risk)),
            "flagged": len(flagged),
            "flagged_left": int(own.left[flagged].sum()),
            "days_lost": round(float(own.usual_days[flagged][own.left[flagged]].sum()), 1),
        }
