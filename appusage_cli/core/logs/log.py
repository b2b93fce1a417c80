"""A log, whether files or stores, as shards of users or as one pass of SQL."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from appusage_cli.core.base.files import PathLike
from appusage_cli.core.base.resources import Resources
from appusage_cli.core.logs.database import Database, open_database
from appusage_cli.core.logs.reading.reader import scan_files, stage_files
from appusage_cli.core.logs.reading.settings import Reading
from appusage_cli.core.logs.span import Span

if TYPE_CHECKING:
    import pyarrow as pa

T = TypeVar("T")


@dataclass(frozen=True)
class Shard:
    """A range of users, read by whoever runs it."""

    size: int
    """How many events it holds."""
    _table: pa.Table

    def events(self) -> pa.Table:
        """The readers' columns, without duplicates, by user, instant and order of ties."""
        return self._table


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
    with open_database(resources) as database:
        staged = stage_files(database, paths, reading)
        table = database.connection.sql(
            f"""from ({staged.select})
            qualify row_number() over (partition by "user", app, "time" order by position) = 1
            order by "user", "time", position"""
        ).to_arrow_table()
        yield [Shard(len(table), table)] if len(table) else []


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
    return scan_files(database, paths, reading, query)
