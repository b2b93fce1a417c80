"""A log, whether files or stores, as shards of users or as one pass of SQL."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import duckdb

from appusage_cli.core.base.errors import DataError
from appusage_cli.core.base.files import PathLike
from appusage_cli.core.base.resources import Resources
from appusage_cli.core.logs.database import Database, identifier
from appusage_cli.core.logs.inputs import log_zone, open_inputs
from appusage_cli.core.logs.reading.reader import scan_files
from appusage_cli.core.logs.reading.settings import Reading
from appusage_cli.core.logs.scratch import scratch_folder
from appusage_cli.core.logs.shards import Shard
from appusage_cli.core.logs.span import Span
from appusage_cli.core.logs.store.segment import COLUMNS, during, union

__all__ = ["Shard", "log_zone", "open_log", "scan_log"]

T = TypeVar("T")

NO_TIME_OF_DAY = "the log has dates with no time of day, which this analysis needs"


@contextmanager
def open_log(
    paths: Sequence[PathLike],
    reading: Reading,
    span: Span,
    resources: Resources,
    *,
    needs_apps: bool = True,
    needs_time_of_day: bool = True,
) -> Iterator[list[Shard]]:
    """Yield the log's shards in order of user; none if it has no event in the span.

    Their bounds depend on the events alone, not on files, ingests or workers.
    """
    # It loads pyarrow, which a scan does without.
    from appusage_cli.core.logs.sharding import plan_shards

    with open_inputs(paths, reading) as inputs, scratch_folder() as scratch:
        census, shards = plan_shards(inputs, span, resources, scratch)
        if needs_apps and census.lacks_apps:
            raise DataError(
                f"{_named(paths)}: the log has events with no app, which only tcw can use; "
                "name the column with --app-col"
            )
        if needs_time_of_day and census.lacks_time_of_day:
            raise _no_time_of_day(paths)
        yield shards


def scan_log(
    database: Database,
    paths: Sequence[PathLike],
    reading: Reading,
    span: Span,
    query: Callable[[str], T],
    *,
    needs_time_of_day: bool = True,
) -> T:
    """`scan_files` for files and stores alike, cut to the span. Duplicates may remain."""
    with open_inputs(paths, reading) as inputs:
        clock = span.clock(inputs.reading.tz)
        columns = ", ".join(map(identifier, [*COLUMNS, *inputs.layout.keep]))

        def run(selects: list[str]) -> T:
            events = f"select {columns} from ({union(selects)})"
            wanted = during(clock) if span.since or span.until else "true"
            if needs_time_of_day:
                wanted += f" and if(date_only and {wanted}, error('{NO_TIME_OF_DAY}'), true)"
            try:
                with database.progress("Counting"):
                    return query(f"select * from ({events}) where {wanted}")
            except duckdb.InvalidInputException as error:
                if str(error).splitlines()[0].endswith(NO_TIME_OF_DAY):
                    raise _no_time_of_day(paths) from error
                raise

        if inputs.files and span.max_age is None:
            stores = inputs.select_stores(clock)
            return scan_files(
                database, inputs.files, inputs.reading, lambda files: run([*stores, files])
            )
        # The age takes a pass of its own, and standard input can be read only once.
        select = inputs.stage(database, clock).select
        inputs.check_age(database, span, select if inputs.files else None)
        return run([select])


def _no_time_of_day(paths: Sequence[PathLike]) -> DataError:
    return DataError(
        f"{_named(paths)}: {NO_TIME_OF_DAY}; if another column has the times, give --time-col"
    )


def _named(paths: Sequence[PathLike]) -> str:
    return f"{paths[0]}{' and others' if len(paths) > 1 else ''}"
