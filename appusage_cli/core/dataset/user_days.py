"""Each user's recorded days: from the first row to the last, less the outages.

A user's outages are those of the whole log, and the silences that their own use makes implausible.
A day on which a user has a row is always recorded. A day is its distance from 1970-01-01.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from appusage_cli.core.dataset.outages import (
    FEWEST_INTERVALS,
    SHORTEST_SILENCE,
    USUAL_QUANTILE,
    longest_pause,
)
from appusage_cli.core.dataset.recorded import RecordedDays
from appusage_cli.core.dataset.span import days_text
from appusage_cli.core.util.arrays import (
    Bools,
    Floats,
    Ints,
    offsets,
    ranges,
    run_starts,
    sorted_unique,
)
from appusage_cli.core.util.arrow import texts
from appusage_cli.core.util.clock import DAY, HOUR, weekday_of

FEWEST_ACTIVE_HOURS = 20
# For someone who hardly misses a day, a silence of this many hours of use is an outage.
FEWEST_MISSED_HOURS = 6
# The more hours a day someone is active, the less likely it is that a silent day was idle.
RARE_SILENCE_PER_HOUR, MOST_RARE_SILENCE = 0.02, 0.25
# An outage borders on this many much shorter intervals. A pause among pauses is a new pace.
NEIGHBOURS, MUCH_SHORTER = 3, 1.5


@dataclass(frozen=True)
class UserDays:
    first: Ints
    """Per user, the day of the first row; 0 for a user with none."""
    last: Ints
    """Per user, the day of the last row; -1 for a user with none."""
    outage_user: Ints
    """Per outage, by user and in order of time."""
    outage_start: Ints
    outage_stop: Ints
    """The day after its last."""

    @classmethod
    def of(cls, user: Ints, wall: Ints, users: int, log: RecordedDays | None) -> UserDays:
        """From each row's user and local time. With no `log`, every calendar day counts."""
        hours = sorted_unique(_keys(user, wall // HOUR))
        user, day = hours >> 32, ((hours & 0xFFFFFFFF) - 2**31) // (DAY // HOUR)
        active_hours, opens_day = np.bincount(user, minlength=users), run_starts(user, day)
        user, day = user[opens_day], day[opens_day]
        first, last = np.zeros(users, np.int64), np.full(users, -1)
        opens = run_starts(user)
        first[user[opens]], last[user[opens]] = day[opens], day[np.roll(opens, -1)]
        if log is None or opens.all():
            return cls(first, last, user[:0], user[:0], user[:0])
        follows = np.flatnonzero(~opens)
        between = DayRuns(
            user[follows], day[follows - 1] + 1, day[follows], np.arange(len(follows))
        )
        lost = between.within(outage.days for outage in log.outages)
        weights = _weekday_weights(user, day, first, last)
        missed = between.weighed(weights)
        missed -= np.bincount(lost.origin, lost.weighed(weights), len(missed))
        daily_hours = active_hours / np.maximum(np.bincount(user, minlength=users), 1)
        # A short burst of use says little of the long silence that follows it.
        evidence = np.maximum(between.stop - between.start, FEWEST_ACTIVE_HOURS)
        known = active_hours[between.user] >= evidence
        own = between.where(known & _is_outage(between.user, missed, daily_hours))
        if log.vouched:
            own = own.within(_complement(log.vouched))
        return cls(first, last, *_union(own, lost))

    @cached_property
    def days(self) -> Ints:
        """Per user, the number of recorded days."""
        return self.count(np.arange(len(self.first)), self.first, self.last + 1)

    def is_recorded(self, user: Ints, day: Ints) -> Bools:
        return self.count(user, day, day + 1) > 0

    def count(self, user: Ints, start: Ints, stop: Ints) -> Ints:
        """How many days were recorded from each `start` up to, but not including, its `stop`."""
        start = np.maximum(start, self.first[user])
        stop = np.maximum(np.minimum(stop, self.last[user] + 1), start)
        return stop - start - self._lost_before(user, stop) + self._lost_before(user, start)

    def outages_text(self, user: int) -> str | None:
        """As `--recorded` takes them, with spaces between."""
        return self._text(*np.searchsorted(self.outage_user, [user, user + 1]))

    def outages_during(self, user: Ints, start: Ints, stop: Ints) -> pa.Array:
        """Per run of days, `outages_text` of the outages that it touches."""
        first = np.searchsorted(_keys(self.outage_user, self.outage_stop), _keys(user, start + 1))
        after = np.searchsorted(_keys(self.outage_user, self.outage_start), _keys(user, stop))
        changes = run_starts(first, after)
        names = list(map(self._text, first[changes].tolist(), after[changes].tolist()))
        return texts(names, np.cumsum(changes) - 1)

    def _text(self, first: int, stop: int) -> str | None:
        starts, stops = self.outage_start[first:stop], self.outage_stop[first:stop]
        return " ".join(map(days_text, map(range, starts.tolist(), stops.tolist()))) or None

    def _lost_before(self, user: Ints, day: Ints) -> Ints:
        """The days of outages before each day, with all those of earlier users."""
        starts, stops = (_keys(self.outage_user, d) for d in (self.outage_start, self.outage_stop))
        keys = _keys(user, day)
        begun = np.searchsorted(starts, keys)
        still_to_come = np.maximum(np.append(-1, stops)[begun] - keys, 0)
        return offsets(stops - starts)[begun] - still_to_come


@dataclass(frozen=True)
class DayRuns:
    """Runs of days, each one user's. A run is empty if its `stop` is its `start`."""

    user: Ints
    start: Ints
    stop: Ints
    origin: Ints
    """Which interval between active days each is a part of."""

    def where(self, kept: Bools) -> DayRuns:
        return DayRuns(self.user[kept], self.start[kept], self.stop[kept], self.origin[kept])

    def within(self, spans: Iterable[range]) -> DayRuns:
        """The parts that lie in any of the spans, which are in order and apart."""
        bounds = np.array([(days.start, days.stop) for days in spans], np.int64).reshape(-1, 2)
        first = np.searchsorted(bounds[:, 1], self.start, side="right")
        parts = (np.searchsorted(bounds[:, 0], self.stop) - first) * (self.stop > self.start)
        index = np.repeat(np.arange(len(parts)), parts)
        start, stop = bounds[ranges(first, parts)].T
        start, stop = np.maximum(self.start[index], start), np.minimum(self.stop[index], stop)
        return DayRuns(self.user[index], start, stop, self.origin[index])

    def weighed(self, weights: Floats) -> Floats:
        """Each run's length, with every day weighed by its user and weekday."""
        so_far = np.cumsum(np.pad(np.tile(weights, 2), ((0, 0), (1, 0))), axis=1)
        (weeks, rest), weekday = np.divmod(self.stop - self.start, 7), weekday_of(self.start)
        whole = weeks * so_far[self.user, 7]
        return whole + so_far[self.user, weekday + rest] - so_far[self.user, weekday]


def _weekday_weights(user: Ints, day: Ints, first: Ints, last: Ints) -> Floats:
    """Per user and weekday, how sure a day of use is, from 0 to 1."""
    weekdays = np.arange(7)
    active = np.bincount(user * 7 + weekday_of(day), minlength=7 * len(first)).reshape(-1, 7)
    wait = (weekdays - weekday_of(first)[:, None]) % 7
    # The silent day that is in question is no evidence of what its weekday is like.
    others = ((last - first)[:, None] - wait) // 7
    # With no other to go by, Saturday and Sunday may be days off.
    share = np.where(others > 0, np.minimum(active / np.maximum(others, 1), 1), weekdays < 5)
    return np.minimum(share / np.maximum(share.mean(axis=1, keepdims=True), 1e-9), 1)


def _is_outage(user: Ints, missed: Floats, daily_hours: Floats) -> Bools:
    """Per interval between active days, given the days of usual activity that it misses."""
    users, interval, is_pause = len(daily_hours), 1 + missed, missed >= SHORTEST_SILENCE
    intervals = np.bincount(user, minlength=users)
    rare = np.minimum(RARE_SILENCE_PER_HOUR * daily_hours, MOST_RARE_SILENCE) * intervals
    steady = np.bincount(user, is_pause, users) <= np.maximum(rare, 1)
    found = steady[user] & (missed * daily_hours[user] >= FEWEST_MISSED_HOURS)
    rank = np.ceil(USUAL_QUANTILE * (intervals - 1)).astype(np.int64) - 1
    usual = interval[np.lexsort((interval, user))][(offsets(intervals)[:-1] + rank)[user]]
    found |= interval > longest_pause(usual)
    found &= is_pause & (intervals[user] >= FEWEST_INTERVALS)
    at = np.flatnonzero(found)
    stands_out = np.zeros(len(at), bool)
    for side in -1, 1:
        near = at[:, None] + side * np.arange(1, NEIGHBOURS + 1)
        inside = np.clip(near, 0, len(user) - 1)
        own = (near == inside) & (user[inside] == user[at, None])
        shorter = MUCH_SHORTER * interval[inside] <= interval[at, None]
        stands_out |= own[:, 0] & (shorter | ~own).all(axis=1)
    found[at] = stands_out
    return found


def _complement(spans: Iterable[range]) -> list[range]:
    found, start = [], -(2**31)
    for days in sorted(spans, key=lambda days: days.start):
        found.append(range(start, days.start))
        start = max(start, days.stop)
    return [days for days in (*found, range(start, 2**31)) if days]


def _union(*parts: DayRuns) -> tuple[Ints, Ints, Ints]:
    """The users, starts and stops of the runs, joined where they touch."""
    starts = np.sort(np.concatenate([_keys(part.user, part.start) for part in parts]))
    stops = np.sort(np.concatenate([_keys(part.user, part.stop) for part in parts]))
    opens = starts > np.append(-1, stops)[:-1]
    starts, stops = starts[opens], stops[np.roll(opens, -1)]
    return starts >> 32, (starts & 0xFFFFFFFF) - 2**31, (stops & 0xFFFFFFFF) - 2**31


def _keys(user: Ints, number: Ints) -> Ints:
    """Integers that sort by user, and then by a day or an hour."""
    return (np.asarray(user, np.int64) << 32) + number + 2**31
