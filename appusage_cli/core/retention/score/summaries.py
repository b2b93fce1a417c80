"""All that the score remembers of a member's stay, or of their whole past, in a few numbers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from appusage_cli.core.retention.activity import DAY_SECONDS, Activity
from appusage_cli.core.retention.score.timeline import Timeline
from appusage_cli.core.util.arrays import Floats, Ints, run_starts

HALF_LIVES = np.array([0.1, 0.3, 1, 3])
"""In periods, as are all times here."""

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


def blank(size: int) -> Summaries:
    summaries = np.zeros(size, SUMMARY)
    summaries["first"], summaries["last"] = np.inf, -1
    return summaries


def summarise(activity: Activity, timeline: Timeline, partial: bool) -> tuple[Ints, Summaries]:
    """The stays that the timeline covers, and their summaries. With `partial`, each is cut to the
    days that the period under way has had."""
    stays, turns = activity.stays, range(len(timeline.periods))
    lengths, covered = (
        np.array([timeline.days(t, cut) for t in turns]) for cut in (False, partial)
    )
    stay = np.cumsum(stays.starts) - 1
    turn = np.searchsorted(timeline.periods, stays.period)[stay]
    # Ticks are hours or finer, as the rule needs. The score sees hours, whatever the rule.
    kept = run_starts(stay, stays.elapsed // 3600)
    kept &= stays.elapsed < np.append(covered, 0)[turn] * DAY_SECONDS
    stay, turn, hour = stay[kept], turn[kept], stays.elapsed[kept] // 3600
    share = (hour + 0.5) / (24 * lengths[turn])
    starts = run_starts(stay)
    if not len(stay):
        return stay, blank(0)
    first = np.flatnonzero(starts)
    ends_day = np.roll(run_starts(stay, hour // 24), -1)

    def total(values: NDArray[Any]) -> Floats:
        return np.add.reduceat(values, first, dtype=float)

    found = blank(len(first))
    found["periods"] = found["recent_periods"] = 1
    found["days"] = found["final_days"] = total(ends_day)
    found["final_hours"] = total(np.ones(len(stay)))
    found["final_quarters"] = total(run_starts(stay, np.floor(4 * share)))
    found["first"], found["last"] = (turn + share)[starts], (turn + share)[np.roll(starts, -1)]
    found["recent_days"] = total(ends_day[:, None] * fading(1 - share))
    return stay[starts], found


def extended(past: Summaries, stay: Summaries) -> Summaries:
    """Each past, with a later stay added."""
    both, apart = stay.copy(), np.floor(stay["last"]) - np.floor(past["last"])
    both["periods"] += past["periods"]
    both["days"] += past["days"]
    both["first"] = np.minimum(past["first"], stay["first"])
    both["recent_days"] += past["recent_days"] * fading(apart)
    both["recent_periods"] += past["recent_periods"] * fading(apart)[:, -1]
    return both


def fading(age: Floats) -> Floats:
    """What is left after each age, under each half-life."""
    return np.exp2(-age[:, None] / HALF_LIVES)
