"""Where the marks come from: one pass on this machine, or a store's shards on a cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Protocol, TypeVar

from duckdb import DuckDBPyConnection

from appusage_cli.core.base.files import PathLike
from appusage_cli.core.base.resources import Resources
from appusage_cli.core.logs.database import Database, open_database
from appusage_cli.core.logs.log import open_log, scan_log
from appusage_cli.core.logs.reading.settings import Reading
from appusage_cli.core.logs.span import Span
from appusage_cli.core.regularity.coverage import Volume
from appusage_cli.core.regularity.marks import Marks

if TYPE_CHECKING:
    from appusage_cli.core.logs.shards import Shard

T = TypeVar("T")

Query = Callable[[DuckDBPyConnection, Marks, str], T]
"""Runs SQL on the marks of a `select` of events."""


class OverShards(Protocol):
    def __call__(self, query: Query[T], label: str) -> Iterator[T]: ...


@dataclass(frozen=True)
class Source:
    paths: Sequence[PathLike]
    reading: Reading
    span: Span
    resources: Resources
    marks: Marks
    needs_time_of_day: bool

    def scan(self, database: Database, query: Query[tuple[Volume, T]]) -> tuple[Volume, T]:
        """One pass, and a second only if duplicates decide whether the last rows are strays."""

        def run(events: str) -> tuple[Volume, T]:
            volume, result = query(database.connection, self.marks, events)
            if self.span.until or volume.settles_the_end:
                return volume, result
            return query(database.connection, replace(self.marks, exact=True), events)

        log = self.paths, self.reading, self.span
        return scan_log(database, *log, run, needs_time_of_day=self.needs_time_of_day)

    @contextmanager
    def on_cluster(self) -> Iterator[OverShards]:
        from appusage_cli.core.base.workers import start_workers

        log = self.paths, self.reading, self.span, self.resources
        marks = replace(self.marks, exact=True)
        with (
            open_log(*log, needs_apps=False, needs_time_of_day=self.needs_time_of_day) as shards,
            start_workers(self.resources) as workers,
        ):
            yield lambda query, label: workers.map(partial(_on_shard, query, marks), shards, label)


def _on_shard(query: Query[T], marks: Marks, shard: Shard) -> T:
    with open_database(Resources(jobs=1)) as database:
        database.connection.register("shard", shard.events())
        return query(database.connection, marks, "select * from shard")
