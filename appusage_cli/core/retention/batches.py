"""Running a function over everyone's activity, a batch of users at a time, as often as needed."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Protocol, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection

from appusage_cli.core.database import open_database
from appusage_cli.core.retention.activity import Activity
from appusage_cli.core.retention.coverage import Volume
from appusage_cli.core.retention.marks import Marks
from appusage_cli.core.retention.periods import Calendar
from appusage_cli.core.retention.source import Source
from appusage_cli.core.storage import scratch_folder
from appusage_cli.core.util.arrow import first_row, user_chunks
from appusage_cli.core.util.feedback import progress
from appusage_cli.core.util.sql import literal

T = TypeVar("T")

BATCH_ROWS = 2**17
ORDER = 'order by "user", label, day, word'
DAYS = "select day, sum(least::bigint), sum(most) from ({}) group by all"


class OverBatches(Protocol):
    def __call__(self, work: Callable[[Activity], T], label: str) -> Iterator[T]:
        """Yield each batch's result, in order of user. Both must pickle."""


@contextmanager
def open_batches(source: Source, calendar: Calendar) -> Iterator[tuple[Volume, OverBatches]]:
    if source.dataset.resources.scheduler:
        with source.on_cluster() as over_shards:
            volume = Volume()
            for part in over_shards(_volume, "Reading"):
                volume.add(part)
            yield (
                volume,
                lambda work, label: chain.from_iterable(
                    over_shards(partial(_work_on_shard, work, calendar), label)
                ),
            )
        return
    with scratch_folder() as scratch:
        path = scratch / "marks.parquet"
        # The database gives its memory back before the arrays take theirs.
        with open_database(source.dataset.resources) as database:
            volume, _ = source.scan(database, partial(_save, path))
        yield volume, partial(_work_on_file, path, source.marks, calendar)


def _volume(connection: DuckDBPyConnection, marks: Marks, events: str) -> Volume:
    return Volume.of(connection.execute(DAYS.format(marks.select(events))).fetchall())


def _work_on_shard(
    work: Callable[[Activity], T],
    calendar: Calendar,
    connection: DuckDBPyConnection,
    marks: Marks,
    events: str,
) -> list[T]:
    rows = connection.sql(f"{marks.select(events)} {ORDER}").to_arrow_table()
    return [
        work(Activity.from_marks(batch, marks.grain, calendar))
        for batch in user_chunks(rows, BATCH_ROWS)
    ]


def _save(
    path: Path, connection: DuckDBPyConnection, marks: Marks, events: str
) -> tuple[Volume, None]:
    connection.execute(f"copy ({marks.select(events)} {ORDER}) to {literal(path)}")
    days = connection.execute(DAYS.format(f"from read_parquet({literal(path)})")).fetchall()
    return Volume.of(days), None


def _work_on_file(
    path: Path, marks: Marks, calendar: Calendar, work: Callable[[Activity], T], label: str
) -> Iterator[T]:
    with pq.ParquetFile(path, pre_buffer=False) as file, progress(label) as report:
        done = 0
        for rows in _whole_users(file):
            yield work(Activity.from_marks(rows, marks.grain, calendar))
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
