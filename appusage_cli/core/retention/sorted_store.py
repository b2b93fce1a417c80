"""The paper's table from a large store, with no hashing.

A store's files are sorted by user and time, so a user's day is a run of rows. Finding where runs
end takes a fifth of the time of a `group by`. `counts.count_in_sql` gives the same counts.
"""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from appusage_cli.core.dataset.dataset import Dataset
from appusage_cli.core.dataset.recorded import DailyCounts
from appusage_cli.core.events.launches import wall_clock
from appusage_cli.core.retention.counts import RetentionCounts, window_masks
from appusage_cli.core.retention.periods import Calendar
from appusage_cli.core.retention.settings import Rule
from appusage_cli.core.storage import storage_for
from appusage_cli.core.store.segment import Segment
from appusage_cli.core.util.arrays import Bools, Ints, as_numpy, offsets, run_starts
from appusage_cli.core.util.clock import DAY, MICROSECOND
from appusage_cli.core.util.errors import NoTimeOfDayError
from appusage_cli.core.util.feedback import progress

# Keys hold a user in their high half, and a day counted from here in their low half.
DAY_BIAS, LOW_HALF = 2**31, 2**32 - 1


class RowGroupDays(NamedTuple):
    """The runs of one user and one day in a row group."""

    names: pa.Array
    key: Ints
    """Its user is an index into `names`."""
    bits: Ints
    events: Ints
    lacks_time_of_day: bool


def count_sorted(
    dataset: Dataset, rule: Rule, calendar: Calendar, needs_times: bool
) -> RetentionCounts:
    """Count the dataset's `sorted_launches`, and settle its recorded days."""
    dataset.check_age()
    parts = _read(dataset, dataset.sorted_launches(), rule)
    if needs_times and any(part.lacks_time_of_day for part in parts):
        raise NoTimeOfDayError(dataset.name)
    key, bits, events = _user_days(parts)
    first = int((key & LOW_HALF).min()) - DAY_BIAS
    day = (key & LOW_HALF) - (first + DAY_BIAS)
    users, rows = np.bincount(day), np.bincount(day, events)
    clock, counts = dataset.span.clock(dataset.zone), DailyCounts()
    for index in np.flatnonzero(users).tolist():
        if (first + index) * DAY in clock:
            counts.users[first + index] = int(users[index])
            counts.rows[first + index] = int(rows[index])
    recorded = dataset.judge(counts.without(dataset.span.outage_days))
    periods = np.full(len(users), -1)
    for counted in recorded.users:
        periods[counted - first] = calendar.period_of(counted)
    period, user, regular = periods[day], key >> 32, _is_regular(bits, rule)
    if not (kept := period >= 0).all():
        period, user, regular = period[kept], user[kept], regular[kept]
    return _count(user, period, regular) if len(user) else RetentionCounts()


def _read(dataset: Dataset, segments: list[Segment], rule: Rule) -> list[RowGroupDays]:
    threads, parts = dataset.resources.database_threads, []
    with ThreadPoolExecutor(threads) as pool, progress("Counting") as report:
        checks = [pool.submit(segment.verify) for segment in segments]
        work = partial(_read_share, rule.slot // MICROSECOND, threads)
        jobs = [pool.submit(work, segment, n) for segment in segments for n in range(threads)]
        # Damage is named before whatever it made a reader raise.
        for check in checks:
            check.result()
        for done, job in enumerate(jobs, 1):
            parts += job.result()
            report(done / len(jobs))
    return parts


def _read_share(slot: int, shares: int, segment: Segment, share: int) -> list[RowGroupDays]:
    with storage_for(segment.path).open_parquet(segment.path, read_dictionary=["user"]) as file:
        groups = np.array_split(np.arange(file.num_row_groups), shares)[share].tolist()
        columns = ["user", "time", "date_only"]
        read = (file.read_row_group(group, columns, use_threads=False) for group in groups)
        return [_day_runs(rows, slot) for rows in read if len(rows)]


def _day_runs(rows: pa.Table, slot: int) -> RowGroupDays:
    users, ticks = rows["user"].combine_chunks(), wall_clock(rows) // slot
    user, day = as_numpy(users.indices), ticks // (DAY // slot)
    starts = np.flatnonzero(run_starts(user, day))
    return RowGroupDays(
        users.dictionary,
        key=(user[starts].astype(np.int64) << 32) + day[starts] + DAY_BIAS,
        bits=np.bitwise_or.reduceat(1 << (ticks - day * (DAY // slot)), starts),
        events=np.diff(starts, append=len(rows)).astype(np.int32),
        lacks_time_of_day=any(chunk.true_count for chunk in rows["date_only"].chunks),
    )


def _user_days(parts: list[RowGroupDays]) -> tuple[Ints, Ints, Ints]:
    """Keys in order, each once, with their bits and events. A day may lie in several files."""
    numbers = as_numpy(pa.concat_arrays([p.names for p in parts]).dictionary_encode().indices)
    starts = offsets(np.array([len(part.names) for part in parts]))
    for start, part in zip(starts, parts, strict=False):
        own = numbers[start : start + len(part.names)].astype(np.int64)
        part.key[:] += ((own - np.arange(len(own))) << 32)[part.key >> 32]
    key = np.concatenate([part.key for part in parts])
    bits = np.concatenate([part.bits for part in parts])
    events = np.concatenate([part.events for part in parts])
    if (key[1:] < key[:-1]).any():
        order = np.argsort(key, kind="stable")
        key, bits, events = key[order], bits[order], events[order]
    opens = run_starts(key)
    again = np.flatnonzero(~opens)
    into = again - np.arange(len(again)) - 1
    merged_bits, merged_events = bits[opens], events[opens]
    np.bitwise_or.at(merged_bits, into, bits[again])
    np.add.at(merged_events, into, events[again])
    return key[opens], merged_bits, merged_events


def _is_regular(bits: Ints, rule: Rule) -> Bools:
    regular = np.zeros(len(bits), bool)
    for mask in window_masks(rule):
        window = bits & mask
        counted = window & ~(window >> 1) if rule.split else window
        regular |= np.bitwise_count(counted) >= rule.threshold
    return regular


def _count(user: Ints, period: Ints, regular_day: Bools) -> RetentionCounts:
    starts = np.flatnonzero(run_starts(user, period))
    regular, period = np.logical_or.reduceat(regular_day, starts), period[starts]
    new, first = run_starts(user[starts]), int(period.min())
    back = np.append(~new[1:] & (np.diff(period) == 1), False)
    tally = np.bincount((period - first) * 8 + new * 4 + regular * 2 + back)
    counts = RetentionCounts()
    for kind in np.flatnonzero(tally).tolist():
        flags = bool(kind & 4), bool(kind & 2), bool(kind & 1)
        counts.users[None, first + kind // 8, *flags] = int(tally[kind])
    return counts
