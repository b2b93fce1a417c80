"""The features of the calendar score: what is known of each member at the end of each period.

The periods are replayed in order. A member's past is extended only after a period's features are
computed, so no feature can see the future.
"""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from appusage_cli.core.retention.activity import DAY_SECONDS, Activity
from appusage_cli.core.retention.counts import GroupCounts, Label
from appusage_cli.core.retention.periods import Coverage
from appusage_cli.core.util.arrays import Bools, Floats, Ints, run_starts

# Made-up users who behave like the rest, so that a few real ones cannot swing a figure.
PSEUDO_USERS = 20
MAX_MOMENTUM = np.log(2)


@dataclass(frozen=True)
class PeriodStats:
    """What the score knows of the whole log. No figure for a period uses anything after its end.

    A period's *index* counts observed periods from 0, so a gap in the data takes no time.
    """

    coverage: Coverage
    labels: dict[Label, int]
    active: Ints
    """Per period, how many are active in it."""
    seen: Ints
    """Per period, how many have been active by its end."""
    group_effect: Floats
    """Per group and period, the log odds of returning in earlier periods, less everyone's."""
    daily_users: Ints
    """Per day of `coverage.active_days`."""

    @classmethod
    def of(cls, coverage: Coverage, groups: GroupCounts, daily_users: Mapping[int, int]) -> Self:
        indices = {period: index for index, period in enumerate(coverage.observed)}
        users, new, returned = np.zeros((3, len(groups), len(indices)), np.int64)
        for group, periods in enumerate(groups.values()):
            for period in periods.keys() & indices.keys():
                counts, cell = periods[period], (group, indices[period])
                users[cell], new[cell], returned[cell] = counts.users, counts.new, counts.returned
        known = np.isin(coverage.observed, list(coverage.reported))
        return cls(
            coverage=coverage,
            labels={label: group for group, label in enumerate(groups)},
            active=users.sum(axis=0),
            seen=new.sum(axis=0).cumsum(),
            group_effect=_group_effect(returned * known, users * known),
            daily_users=np.array([daily_users[day] for day in coverage.active_days], np.int64),
        )

    @property
    def periods(self) -> list[int]:
        return self.coverage.observed

    @property
    def start(self) -> float:
        """The share of the first period that had passed when the log began."""
        calendar, first = self.coverage.calendar, self.periods[0]
        return (self.coverage.active_days[0] - calendar.first_day(first)) / calendar.length(first)

    def groups_of(self, activity: Activity) -> Ints:
        """Per member, its group's number in the whole log."""
        return np.array([self.labels[label] for label in activity.labels])[activity.group]

    def days(self, index: int, partial: bool) -> int:
        """A period's length; if `partial`, only as many days as the one under way has had."""
        length = self.coverage.calendar.length(self.periods[index])
        return min(length, self.coverage.days_under_way or length) if partial else length

    def momentum(self, index: int, partial: bool) -> float:
        """The log ratio of daily users in the last week to those in the last four."""
        end = self.coverage.calendar.first_day(self.periods[index]) + self.days(index, partial)
        daily = self.daily_users[: bisect_left(self.coverage.active_days, end)] + PSEUDO_USERS / 7
        change = np.log(daily[-7:].mean() / daily[-28:].mean())
        return float(np.clip(change, -MAX_MOMENTUM, MAX_MOMENTUM))


def _group_effect(returned: Ints, users: Ints) -> Floats:
    returned, users = (counts.cumsum(axis=1) - counts for counts in (returned, users))
    usual = returned.sum(axis=0) / np.maximum(users.sum(axis=0), 1)
    own = (returned + PSEUDO_USERS * usual) / (users + PSEUDO_USERS)
    return _log_odds(own) - _log_odds(usual)


def _log_odds(share: Floats) -> Floats:
    share = np.clip(share, 0.01, 0.99)
    return np.log(share / (1 - share))


HALF_LIVES = np.array([0.1, 0.3, 1, 3])
"""In periods, as are all times here."""

# All that the score remembers of a member's period, or of their whole past.
SUMMARY = np.dtype(
    [
        ("periods", float),
        ("days", float),
        ("first", float),
        ("last", float),
        # Decayed counts, as of the end of the last active period.
        ("recent_days", float, len(HALF_LIVES)),
        ("recent_periods", float),
        # Of the last active period alone.
        ("final_days", float),
        ("final_hours", float),
        ("final_quarters", float),
    ]
)

Summaries = NDArray[Any]


def empty_summaries(size: int) -> Summaries:
    summaries = np.zeros(size, SUMMARY)
    summaries["first"], summaries["last"] = np.inf, -1
    return summaries


def summarise(activity: Activity, stats: PeriodStats, partial: bool) -> tuple[Ints, Summaries]:
    """The stays of the observed periods, and their summaries. With `partial`, each is cut to the
    days that the period under way has had."""
    stays, indices = activity.user_periods, range(len(stats.periods))
    lengths, covered = (np.array([stats.days(t, cut) for t in indices]) for cut in (False, partial))
    stay = np.cumsum(stays.starts) - 1
    index = np.searchsorted(stats.periods, stays.period)[stay]
    # Ticks are hours or finer, as the rule needs. The score sees hours, whatever the rule.
    kept = run_starts(stay, stays.elapsed // 3600)
    kept &= stays.elapsed < np.append(covered, 0)[index] * DAY_SECONDS
    stay, index, hour = stay[kept], index[kept], stays.elapsed[kept] // 3600
    share = (hour + 0.5) / (24 * lengths[index])
    starts = run_starts(stay)
    if not len(stay):
        return stay, empty_summaries(0)
    first = np.flatnonzero(starts)
    ends_day = np.roll(run_starts(stay, hour // 24), -1)

    def total(values: NDArray[Any]) -> Floats:
        return np.add.reduceat(values, first, dtype=float)

    found = empty_summaries(len(first))
    found["periods"] = found["recent_periods"] = 1
    found["days"] = found["final_days"] = total(ends_day)
    found["final_hours"] = total(np.ones(len(stay)))
    found["final_quarters"] = total(run_starts(stay, np.floor(4 * share)))
    found["first"], found["last"] = (index + share)[starts], (index + share)[np.roll(starts, -1)]
    found["recent_days"] = total(ends_day[:, None] * decay(1 - share))
    return stay[starts], found


def extended(past: Summaries, stay: Summaries) -> Summaries:
    """Each past, with a later stay added."""
    both, apart = stay.copy(), np.floor(stay["last"]) - np.floor(past["last"])
    both["periods"] += past["periods"]
    both["days"] += past["days"]
    both["first"] = np.minimum(past["first"], stay["first"])
    both["recent_days"] += past["recent_days"] * decay(apart)
    both["recent_periods"] += past["recent_periods"] * decay(apart)[:, -1]
    return both


def decay(age: Floats) -> Floats:
    """What is left after each age, under each half-life."""
    return np.exp2(-age[:, None] / HALF_LIVES)


# Every feature is a logarithm or of that size, so nothing is standardised. The weights start here,
# at "more, steadier and more recent use is better", which carries a model that has little data.
PRIOR_WEIGHTS = {
    "days": 0.0,
    "hours": 0.0,
    "quarters": 0.3,
    "days_before": 0.0,
    "silence": -0.3,
    "missed_days": -0.3,
    "overdue": 0.0,
    "age": 0.0,
    "new": 0.0,
    "one_day": 0.0,
    "away": 0.0,
    "periods": 0.0,
    "recent_periods": 0.3,
    "lifetime_rate": 0.0,
    "latest_rate": 0.0,
    "short_rate": 0.4,
    "middle_rate": 0.4,
    "long_rate": 0.4,
    "group": 0.5,
}
RATES = ("latest_rate", "short_rate", "middle_rate", "long_rate")


class CaseKind(NamedTuple):
    """Each kind of case has models of its own."""

    absent: bool
    """The member was seen before, but not in this period."""
    partial: bool
    """The period is cut to the days that the one under way has had."""


@dataclass(frozen=True)
class Cases:
    kind: CaseKind
    index: int
    member: Ints
    features: Floats
    back: Bools
    """Whether each is active in the next period, as far as the log goes."""


def replay(
    activity: Activity, stats: PeriodStats, wanted: set[tuple[CaseKind, int]]
) -> Iterator[Cases]:
    """Yield the cases of the wanted kinds and periods."""
    group = stats.groups_of(activity)
    views = {False} | {kind.partial for kind, _ in wanted}
    stays = {partial: _by_period(activity, stats, partial) for partial in sorted(views)}
    past = empty_summaries(len(group))
    for index, period in enumerate(stats.periods):
        next_active = stays[False][index + 1][0]
        for kind in (CaseKind(absent, partial) for partial in stays for absent in (False, True)):
            if (kind, index) not in wanted:
                continue
            member, stay = stays[kind.partial][index]
            if kind.absent:
                member = np.setdiff1d(np.flatnonzero(past["periods"]), member, assume_unique=True)
            before = past[member]
            now = index + stats.days(index, kind.partial) / activity.calendar.length(period)
            so_far = before if kind.absent else extended(before, stay)
            named = _named_features(before, so_far, index, now, stats.start)
            named["group"] = stats.group_effect[group[member], index]
            features = np.column_stack([named[name] for name in PRIOR_WEIGHTS]).astype(np.float32)
            yield Cases(kind, index, member, features, np.isin(member, next_active))
        member, stay = stays[False][index]
        past[member] = extended(past[member], stay)


def _by_period(
    activity: Activity, stats: PeriodStats, partial: bool
) -> list[tuple[Ints, Summaries]]:
    """Each period's active members with their stays, and then nobody."""
    stay, summaries = summarise(activity, stats, partial)
    index = summaries["last"].astype(np.int64)
    order = np.argsort(index, kind="stable")
    parts = np.split(order, np.searchsorted(index[order], np.arange(len(stats.periods)) + 1))
    return [(activity.user_periods.member[stay[part]], summaries[part]) for part in parts]


def _named_features(
    before: Summaries, so_far: Summaries, index: int, now: float, start: float
) -> dict[str, Floats]:
    active, new = so_far["last"] > index, before["periods"] == 0
    away = np.where(new, 0, index - 1 - np.floor(before["last"]))
    silence, age = now - so_far["last"], now - so_far["first"]
    # The active days that the silence would have held at the member's earlier rate.
    missed = silence * (so_far["days"] - 1) / (so_far["last"] - so_far["first"] + 0.25)
    remaining = decay(now - np.floor(so_far["last"]) - 1)
    # Dividing by the time that the log has had keeps its first periods comparable with later ones.
    exposure = HALF_LIVES / np.log(2) * (1 - decay(np.array([max(now - start, 0.25)])))
    rates = np.log1p(so_far["recent_days"] * remaining / exposure)
    return {
        "days": np.log1p(so_far["final_days"] * active),
        "hours": np.log1p(so_far["final_hours"] * active),
        "quarters": np.log1p(so_far["final_quarters"] * active),
        "days_before": np.log1p(before["final_days"] * (away == 0)),
        "silence": np.log(silence + 0.03) / 2,
        "missed_days": np.log1p(missed),
        "overdue": np.minimum(missed, 10) / 3,
        "age": np.log(age + 0.25),
        "new": new.astype(float),
        "one_day": so_far["days"] == 1,
        "away": np.log1p(away),
        "periods": np.log1p(before["periods"]),
        "recent_periods": np.log1p(so_far["recent_periods"] * remaining[:, -1]),
        "lifetime_rate": np.log1p(so_far["days"] / (age + 0.5)),
        **dict(zip(RATES, rates.T, strict=True)),
    }
