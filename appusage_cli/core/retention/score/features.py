"""Replaying the periods in order, and describing each member at the end of each.

A member's past is extended only after a period's features are taken, so none can see the future.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from appusage_cli.core.retention.activity import Activity
from appusage_cli.core.retention.score.summaries import (
    HALF_LIVES,
    Summaries,
    blank,
    extended,
    fading,
    summarise,
)
from appusage_cli.core.retention.score.timeline import Timeline
from appusage_cli.core.util.arrays import Bools, Floats, Ints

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


class Kind(NamedTuple):
    """Each kind of case has models of its own."""

    absent: bool
    """The member was seen before, but not in this period."""
    partial: bool
    """The period is cut to the days that the one under way has had."""


@dataclass(frozen=True)
class Cases:
    kind: Kind
    turn: int
    member: Ints
    features: Floats
    back: Bools
    """Whether each is active in the next period, as far as the log goes."""


def replay(
    activity: Activity, timeline: Timeline, wanted: set[tuple[Kind, int]]
) -> Iterator[Cases]:
    """Yield the cases of the wanted kinds and turns."""
    group = timeline.groups_of(activity)
    views = {False} | {kind.partial for kind, _ in wanted}
    stays = {partial: _by_turn(activity, timeline, partial) for partial in sorted(views)}
    past = blank(len(group))
    for turn, period in enumerate(timeline.periods):
        next_active = stays[False][turn + 1][0]
        for kind in (Kind(absent, partial) for partial in stays for absent in (False, True)):
            if (kind, turn) not in wanted:
                continue
            member, stay = stays[kind.partial][turn]
            if kind.absent:
                member = np.setdiff1d(np.flatnonzero(past["periods"]), member, assume_unique=True)
            before = past[member]
            now = turn + timeline.days(turn, kind.partial) / activity.calendar.length(period)
            so_far = before if kind.absent else extended(before, stay)
            named = _describe(before, so_far, turn, now, timeline.start)
            named["group"] = timeline.loyalty[group[member], turn]
            features = np.column_stack([named[name] for name in PRIOR_WEIGHTS]).astype(np.float32)
            yield Cases(kind, turn, member, features, np.isin(member, next_active))
        member, stay = stays[False][turn]
        past[member] = extended(past[member], stay)


def _by_turn(activity: Activity, timeline: Timeline, partial: bool) -> list[tuple[Ints, Summaries]]:
    """Each period's active members with their stays, and then nobody."""
    stay, summaries = summarise(activity, timeline, partial)
    turn = summaries["last"].astype(np.int64)
    order = np.argsort(turn, kind="stable")
    parts = np.split(order, np.searchsorted(turn[order], np.arange(len(timeline.periods)) + 1))
    return [(activity.stays.member[stay[part]], summaries[part]) for part in parts]


def _describe(
    before: Summaries, so_far: Summaries, turn: int, now: float, start: float
) -> dict[str, Floats]:
    active, new = so_far["last"] > turn, before["periods"] == 0
    away = np.where(new, 0, turn - 1 - np.floor(before["last"]))
    silence, age = now - so_far["last"], now - so_far["first"]
    # The active days that the silence would have held at the member's earlier pace.
    missed = silence * (so_far["days"] - 1) / (so_far["last"] - so_far["first"] + 0.25)
    fade = fading(now - np.floor(so_far["last"]) - 1)
    # Dividing by the time that the log has had keeps its first periods comparable with later ones.
    exposure = HALF_LIVES / np.log(2) * (1 - fading(np.array([max(now - start, 0.25)])))
    rates = np.log1p(so_far["recent_days"] * fade / exposure)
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
        "recent_periods": np.log1p(so_far["recent_periods"] * fade[:, -1]),
        "lifetime_rate": np.log1p(so_far["days"] / (age + 0.5)),
        **dict(zip(RATES, rates.T, strict=True)),
    }
