"""The paper's table from a large store, with no hashing.

A store's files are sorted by user and time, so a user's day is a run of rows. Finding where runs
end takes a fifth of the time of a `group by`. `counts.count_in_sql` gives the same counts.
"""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from appusage_cli.core.dataset.dataset import Dataset
from appusage_cli.core.dataset.recorded import DailyCounts
from appusage_cli.core.events.launches import wall_clock
from appusage_cli.core.retention.bitmap import ONE_DAY
from appusage_cli.core.retention.counts import RetentionCounts, window_masks
from appusage_cli.core.retention.periods import Calendar
from appusage_cli.core.retention.settings import Rule
from appusage_cli.core.storage import storage_for
from appusage_cli.core.store.segment import Segment
from appusage_cli.core.util.arrays import Bools, Ints, as_numpy, run_starts
from appusage_cli.core.util.arrow import flags
from appusage_cli.core.util.clock import DAY
from appusage_cli.core.util.errors import NoTimeOfDayError
from appusage_cli.core.util.feedback import progress

# A key holds a user in its high half, and in its low half a period, or the index of a day.
LOW_HALF = 2**32 - 1
SHARES_PER_THREAD = 2


class Runs(NamedTuple):
    """Users' days or periods."""

    key: Ints
    bits: Ints
    """A day's active slots; for a period, 1 if the user is regular in it."""
    events: Ints

    @classmethod
    def merged(cls, *parts: Runs) -> Runs:
        """In order, each key once."""
        key, bits, events = (
            parts[0] if len(parts) == 1 else map(np.hstack, zip(*parts, strict=True))
        )
        if (key[1:] < key[:-1]).any():
            order = np.argsort(key, kind="stable")
            key, bits, events = key[order], bits[order], events[order]
        starts = np.flatnonzero(run_starts(key))
        if len(starts) == len(key):
            return cls(key, bits, events)
        return cls(
            key[starts], np.bitwise_or.reduceat(bits, starts), np.add.reduceat(events, starts)
        )

    def where(self, kept: Bools) -> Runs:
        return Runs(*(column[kept] for column in self))

    def renumbered(self, users: Ints) -> Runs:
        return self._replace(key=(users[self.key >> 32] << 32) + (self.key & LOW_HALF))


class RowGroupRuns(NamedTuple):
    names: list[str]
    """The users, as the keys number them."""
    periods: Runs
    daily: Ints
    """The users and the events of each day, in `periods`."""
    open_days: Runs
    """The days that may go on in another row group or file."""
    lacks_time_of_day: bool


def count_sorted(
    dataset: Dataset, rule: Rule, calendar: Calendar, needs_time_of_day: bool
) -> RetentionCounts:
    """Count the dataset's `sorted_launches`, and settle its recorded days."""
    dataset.check_age()
    counter = RunCounter(dataset, rule, calendar, needs_time_of_day)
    daily, counts = counter.count(dataset.span.clock(dataset.zone))
    recorded = dataset.settle_recorded(daily)
    if recorded.wrong_clock:
        _, counts = counter.count(recorded.clock)
    return counts


class RunCounter:
    def __init__(
        self, dataset: Dataset, rule: Rule, calendar: Calendar, needs_time_of_day: bool
    ) -> None:
        self.dataset, self.rule, self.needs_time_of_day = dataset, rule, needs_time_of_day
        self.segments = [segment for segment in dataset.sorted_launches() if segment.rows]
        spans = [(s.clock[0] // DAY, s.clock[-1] // DAY + 1) for s in self.segments]
        self.days = range(min(start for start, _ in spans), max(stop for _, stop in spans))
        self.periods = np.array(list(map(calendar.period_of, self.days)))
        day = np.array(self.days)
        self.in_several_files = np.sum([(a <= day) & (day < b) for a, b in spans], axis=0) > 1
        self.wanted = np.ones(len(day), bool)
        for days in dataset.span.outage_days:
            self.wanted &= (day < days.start) | (day >= days.stop)

    def count(self, clock: range) -> tuple[DailyCounts, RetentionCounts]:
        """Leave out the other local times from now on, and count the rest."""
        midnights = np.array(self.days) * DAY
        self.wanted &= (midnights >= clock.start) & (midnights < clock.stop)
        number: dict[str, int] = defaultdict(itertools.count().__next__)
        periods, open_days, daily = [], [], np.zeros((2, len(self.days)), np.int64)
        for part in self._read():
            if part.lacks_time_of_day and self.needs_time_of_day:
                raise NoTimeOfDayError(self.dataset.name)
            users = np.fromiter(map(number.__getitem__, part.names), np.int64)
            periods.append(part.periods.renumbered(users))
            open_days.append(part.open_days.renumbered(users))
            daily += part.daily
        last_periods, last_daily = self._close(Runs.merged(*open_days))
        counts = (dict(zip(self.days, row, strict=True)) for row in (daily + last_daily).tolist())
        active = (+Counter(days) for days in counts)
        return DailyCounts(*active), _count(Runs.merged(*periods, last_periods))

    def _read(self) -> Iterator[RowGroupRuns]:
        threads = self.dataset.resources.database_threads
        shares = SHARES_PER_THREAD * threads
        with ThreadPoolExecutor(threads) as pool, progress("Counting") as report:
            checks = [pool.submit(segment.verify) for segment in self.segments]
            jobs = [
                pool.submit(self._read_share, segment, share, shares)
                for segment, share in itertools.product(self.segments, range(shares))
            ]
            # Damage is named before whatever it made a reader raise.
            for check in checks:
                check.result()
            for done, job in enumerate(jobs, 1):
                yield from job.result()
                report(done / len(jobs))

    def _read_share(self, segment: Segment, share: int, shares: int) -> list[RowGroupRuns]:
        storage, columns = storage_for(segment.path), ["user", "time", "date_only"]
        with storage.open_parquet(segment.path, read_dictionary=["user"]) as file:
            groups = np.array_split(np.arange(file.num_row_groups), shares)[share].tolist()
            read = (file.read_row_group(group, columns, use_threads=False) for group in groups)
            return [self._runs(rows) for rows in read if len(rows)]

    def _runs(self, rows: pa.Table) -> RowGroupRuns:
        users, slots = rows["user"].combine_chunks(), ONE_DAY // self.rule.slot
        user, tick = as_numpy(users.indices), wall_clock(rows) // (DAY // slots)
        day = tick // slots
        starts = np.flatnonzero(run_starts(user, day))
        tick -= day * slots
        days = Runs(
            key=(user[starts].astype(np.int64) << 32) + day[starts] - self.days.start,
            bits=np.bitwise_or.reduceat(np.left_shift(1, tick, out=tick), starts),
            events=np.diff(starts, append=len(rows)),
        )
        days = Runs.merged(days.where(self.wanted[days.key & LOW_HALF]))
        is_open = self.in_several_files[days.key & LOW_HALF]
        is_open |= (days.key >> 32 == user[0]) | (days.key >> 32 == user[-1])
        dates_only = any(chunk.true_count for chunk in rows["date_only"].chunks)
        return RowGroupRuns(
            users.dictionary.to_pylist(),
            *self._close(days.where(~is_open)),
            days.where(is_open),
            dates_only and bool(self.wanted[day[flags(rows["date_only"])] - self.days.start].any()),
        )

    def _close(self, days: Runs) -> tuple[Runs, Ints]:
        """The periods of whole days, and each day's users and events."""
        day, regular = days.key & LOW_HALF, np.zeros(len(days.key), bool)
        for mask in window_masks(self.rule):
            window = days.bits & mask
            counted = window & ~(window >> 1) if self.rule.split else window
            regular |= np.bitwise_count(counted) >= self.rule.threshold
        daily = [np.bincount(day, weights, len(self.days)) for weights in (None, days.events)]
        periods = Runs(days.key - day + self.periods[day], regular.view(np.uint8), days.events)
        return Runs.merged(periods), np.array(daily, np.int64)


def _count(periods: Runs) -> RetentionCounts:
    new, period = run_starts(periods.key >> 32), periods.key & LOW_HALF
    back = np.diff(periods.key, append=-1) == 1
    kinds, users = np.unique(period * 8 + new * 4 + periods.bits * 2 + back, return_counts=True)
    counts = RetentionCounts()
    for kind, count in zip(kinds.tolist(), users.tolist(), strict=True):
        counts.users[None, kind // 8, bool(kind & 4), bool(kind & 2), bool(kind & 1)] = count
    return counts
