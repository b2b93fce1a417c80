"""The bitmap of a batch of whole users as flat arrays, and the TCW rule on them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property

import numpy as np
import pyarrow as pa

from appusage_cli.core.retention.bitmap import WORD
from appusage_cli.core.retention.counts import Label
from appusage_cli.core.retention.periods import Calendar
from appusage_cli.core.retention.settings import ONE_SECOND
from appusage_cli.core.util.arrays import Bools, Ints, as_numpy, run_starts
from appusage_cli.core.util.arrow import flags, numbers

DAY_SECONDS = 86_400


@dataclass(frozen=True)
class Activity:
    """A *member* is one user in one group. A *user-period* is a period in which one is active.

    Ticks and user-periods come member after member, in order of time.
    """

    calendar: Calendar
    users: pa.Array
    """Per member."""
    labels: list[Label]
    group: Ints
    """Per member, an index into `labels`."""
    member: Ints
    """Per active tick."""
    second: Ints
    """Per tick, its start on the local clock."""
    events: Ints
    """Per tick, a share of its day's events; only whole days add up."""
    is_return: Bools | None
    """Per tick, whether its day has an event that meets `--return-where`; None without that."""
    seen_before: Bools
    """Per member, whether they were active before `--since`."""

    @classmethod
    def from_bitmap(cls, bitmap: pa.Table, grain: timedelta, calendar: Calendar) -> Activity:
        """From rows in order of user, label, day and word."""
        users, labels = (
            bitmap[name].combine_chunks().dictionary_encode(null_encoding="encode")
            for name in ("user", "label")
        )
        group = as_numpy(labels.indices)
        starts = run_starts(as_numpy(users.indices), group)
        row, bit = _set_bits(as_numpy(bitmap["bits"]))
        day = as_numpy(bitmap["day"].cast("int32")).astype(np.int64)
        tick = as_numpy(bitmap["word"])[row] * WORD + bit
        conditional = "returns" in bitmap.column_names
        return cls(
            calendar=calendar,
            users=bitmap["user"].combine_chunks().take(numbers(np.flatnonzero(starts))),
            labels=labels.dictionary.to_pylist(),
            group=group[starts],
            member=(np.cumsum(starts) - 1)[row],
            second=day[row] * DAY_SECONDS + tick * (grain // ONE_SECOND),
            events=as_numpy(bitmap["events"])[row] * run_starts(row),
            is_return=_whole_days(flags(bitmap["returns"]), starts, day)[row]
            if conditional
            else None,
            seen_before=np.zeros(starts.sum(), bool),
        )

    def since(self, day: int) -> Activity:
        """The ticks from this day on, and the members who have any."""
        kept = self.day >= day
        members, member = np.unique(self.member[kept], return_inverse=True)
        return replace(
            self,
            users=self.users.take(numbers(members)),
            group=self.group[members],
            member=member,
            second=self.second[kept],
            events=self.events[kept],
            is_return=None if self.is_return is None else self.is_return[kept],
            seen_before=~kept[run_starts(self.member)][members],
        )

    @cached_property
    def day(self) -> Ints:
        return self.second // DAY_SECONDS

    @cached_property
    def user_periods(self) -> UserPeriods:
        first = int(self.day.min())
        days = np.flatnonzero(np.bincount(self.day - first))
        periods, openings = np.zeros((2, days[-1] + 1), np.int64)
        periods[days] = [self.calendar.period_of(first + day) for day in days.tolist()]
        openings[days] = list(map(self.calendar.first_day, periods[days].tolist()))
        period = periods[self.day - first]
        starts = run_starts(self.member, period)
        elapsed = self.second - openings[self.day - first] * DAY_SECONDS
        returns = np.ones(starts.sum(), bool)
        if self.is_return is not None:
            returns = np.logical_or.reduceat(self.is_return, np.flatnonzero(starts))
        return UserPeriods(self.member[starts], period[starts], returns, starts, elapsed)

    @cached_property
    def opens_day(self) -> Bools:
        """Per tick, whether it is its member's first of the day."""
        return run_starts(self.member, self.day)

    def active_days(self) -> Ints:
        """Per user-period."""
        return np.add.reduceat(
            self.opens_day, np.flatnonzero(self.user_periods.starts), dtype=np.int64
        )

    def most_active_slots(self, window: timedelta, slot: timedelta, split: bool) -> Ints:
        """Per user-period, the most active slots in one window; with `split`, the most runs."""
        starts = self.user_periods.starts
        number = self.user_periods.elapsed // (slot // ONE_SECOND)
        opens_window = starts | run_starts(number // (window // slot))
        counted = opens_window.copy()
        counted[1:] |= np.diff(number) > (1 if split else 0)
        counts = np.add.reduceat(counted, np.flatnonzero(opens_window), dtype=np.int64)
        return np.maximum.reduceat(counts, np.flatnonzero(starts[opens_window]))


@dataclass(frozen=True)
class UserPeriods:
    member: Ints
    period: Ints
    returns: Bools
    """Whether it holds an event that counts as a return."""
    starts: Bools
    """Per tick, whether it is the first of its user-period."""
    elapsed: Ints
    """Per tick, seconds since its period began."""

    @cached_property
    def new(self) -> Bools:
        return run_starts(self.member)

    @cached_property
    def back(self) -> Bools:
        """Whether the member returns in the next period."""
        return np.append(~self.new[1:] & (np.diff(self.period) == 1) & self.returns[1:], False)

    @cached_property
    def first_period(self) -> Ints:
        """Per member."""
        return self.period[self.new]

    def find(self, members: Ints, period: int) -> Ints:
        """The user-periods of members who were active in the period."""
        return np.searchsorted(self._keys, (members << 32) + period)

    @cached_property
    def _keys(self) -> Ints:
        return (self.member << 32) + self.period


def _whole_days(marked: Bools, opens_member: Bools, day: Ints) -> Bools:
    """Per word, whether any word of the member's day is marked."""
    opens_day = opens_member | run_starts(day)
    return np.logical_or.reduceat(marked, np.flatnonzero(opens_day))[np.cumsum(opens_day) - 1]


def _set_bits(words: Ints) -> tuple[Ints, Ints]:
    """The word and the place of each bit that is set, in order."""
    bits = np.unpackbits(words.astype("<i8").view(np.uint8), bitorder="little")
    return np.divmod(np.flatnonzero(bits), 64)
