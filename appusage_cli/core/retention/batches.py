"""Running a function over everyone's activity, a batch of users at a time, as often as needed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Protocol, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection
from numpy.typing import NDArray

from appusage_cli.core.database import open_database
from appusage_cli.core.retention.activity import Activity
from appusage_cli.core.retention.bitmap import ActivityBitmap, BitmapReader, DayScan
from appusage_cli.core.retention.counts import RetentionCounts
from appusage_cli.core.retention.periods import Calendar
from appusage_cli.core.retention.settings import Returns, Rule
from appusage_cli.core.storage import scratch_folder
from appusage_cli.core.util.arrow import first_row, user_chunks
from appusage_cli.core.util.feedback import progress
from appusage_cli.core.util.sql import literal

T = TypeVar("T")

BATCH_ROWS = 2**17
ORDER = 'order by "user", label, day, word'


class OverBatches(Protocol):
    def __call__(self, work: Callable[[Activity], T], label: str) -> Iterator[T]:
        """Yield each batch's result, in order of user. Both must pickle."""


@contextmanager
def open_batches(reader: BitmapReader, calendar: Calendar) -> Iterator[OverBatches]:
    if reader.dataset.resources.scheduler:
        with reader.on_cluster() as over_shards:
            yield lambda work, label: chain.from_iterable(
                over_shards(partial(_work_on_shard, work, calendar), label)
            )
        return
    with scratch_folder() as scratch:
        path = scratch / "bitmap.parquet"
        # The database gives its memory back before the arrays take theirs.
        with open_database(reader.dataset.resources) as database:
            reader.scan(database, partial(_save, path))
        yield partial(_work_on_file, path, reader.bitmap, calendar)


def batches_since(
    day: int, over_batches: OverBatches, work: Callable[[Activity], T], label: str
) -> Iterator[T]:
    """`over_batches`, on the activity from this day on."""
    return chain.from_iterable(over_batches(partial(_work_since, day, work), label))


def _work_since(day: int, work: Callable[[Activity], T], activity: Activity) -> list[T]:
    return [work(activity.since(day))] if activity.day.max() >= day else []


def _work_on_shard(
    work: Callable[[Activity], T],
    calendar: Calendar,
    connection: DuckDBPyConnection,
    bitmap: ActivityBitmap,
    events: str,
) -> list[T]:
    rows = connection.sql(f"{bitmap.select(events)} {ORDER}").to_arrow_table()
    return [
        work(Activity.from_bitmap(batch, bitmap.grain, calendar))
        for batch in user_chunks(rows, BATCH_ROWS)
    ]


def _save(
    path: Path, connection: DuckDBPyConnection, bitmap: ActivityBitmap, events: str
) -> tuple[DayScan, None]:
    connection.execute(f"copy ({bitmap.select(events)} {ORDER}) to {literal(path)}")
    days = bitmap.select_days(f"from read_parquet({literal(path)})")
    return DayScan.of(connection.execute(days).fetchall()), None


def _work_on_file(
    path: Path,
    bitmap: ActivityBitmap,
    calendar: Calendar,
    work: Callable[[Activity], T],
    label: str,
) -> Iterator[T]:
    with pq.ParquetFile(path, pre_buffer=False) as file, progress(label) as report:
        done = 0
        for rows in _whole_users(file):
            yield work(Activity.from_bitmap(rows, bitmap.grain, calendar))
            done += len(rows)
            report(done / file.metadata.num_rows)


def _whole_users(file: pq.ParquetFile) -> Iterator[pa.Table]:
    held = pa.Table.from_batches([], file.schema_arrow)
    for batch in file.iter_batches(BATCH_ROWS):
        rows = pa.concat_tables([held, pa.Table.from_batches([batch])])
        # The last user may go on in the next batch.
        cut = first_row(rows, rows["user"][-1].as_py())
        held = rows[cut:]
        if cut:
            yield rows[:cut]
    if len(held):
        yield held


def count_batch(
    rule: Rule, returns: Returns, reported: frozenset[int], activity: Activity
) -> RetentionCounts:
    user_periods, labels, counts = activity.user_periods, activity.labels, RetentionCounts()
    group = activity.group[user_periods.member]
    regular = activity.most_active_slots(rule.window, rule.slot, rule.split) >= rule.threshold
    for (g, period, *flags), users in _count_rows(
        group, user_periods.period, user_periods.new, regular, user_periods.back
    ):
        counts.users[labels[g], period, bool(flags[0]), bool(flags[1]), bool(flags[2])] = users
    if returns.totals:
        events = np.bincount(activity.group[activity.member], activity.events, len(labels))
        counts.events = Counter(dict(zip(labels, map(int, events), strict=True)))
    if returns.cohorts:
        first, now = user_periods.first_period[user_periods.member], user_periods.period
        counted = user_periods.new | user_periods.returns
        for (g, *periods), users in _count_rows(group[counted], first[counted], now[counted]):
            counts.cohorts[labels[g], periods[0], periods[1]] = users
    known = np.isin(user_periods.period, list(reported))
    if returns.sweep and known.any():
        for window, slot in rule.sweep_shapes:
            best = np.minimum(
                activity.most_active_slots(window, slot, rule.split), max(rule.sweep_thresholds)
            )
            for (g, slots, back), users in _count_rows(
                group[known], best[known], user_periods.back[known]
            ):
                counts.sweep[window, slot, labels[g], slots, bool(back)] = users
    return counts


def _count_rows(*columns: NDArray[Any]) -> Iterator[tuple[list[int], int]]:
    """Each distinct row of whole numbers, and how often it occurs."""
    lows = [int(column.min()) for column in columns]
    shifted = [column - low for column, low in zip(columns, lows, strict=True)]
    shape = [int(column.max()) + 1 for column in shifted]
    keys, counts = np.unique(np.ravel_multi_index(shifted, shape), return_counts=True)
    rows = np.column_stack(np.unravel_index(keys, shape)) + lows
    return zip(rows.tolist(), counts.tolist(), strict=True)
