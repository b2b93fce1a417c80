"""Where the marks come from: one pass on this machine, or a store's shards on a cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Protocol, TypeVar

from duckdb import DuckDBPyConnection

from appusage_cli.core.database import Database, open_database
from appusage_cli.core.dataset.dataset import Dataset
from appusage_cli.core.retention.coverage import Volume
from appusage_cli.core.retention.marks import Marks
from appusage_cli.core.util.workers import Resources

if TYPE_CHECKING:
    from appusage_cli.core.dataset.shards import Shard

T = TypeVar("T")

Query = Callable[[DuckDBPyConnection, Marks, str], T]
"""Runs SQL on the marks of a `select` of events."""


class OverShards(Protocol):
    def __call__(self, query: Query[T], label: str) -> Iterator[T]: ...


@dataclass(frozen=True)
class Source:
    dataset: Dataset
    marks: Marks
    needs_time_of_day: bool

    def scan(self, database: Database, query: Query[tuple[Volume, T]]) -> tuple[Volume, T]:
        """One pass, and a second only if duplicates decide whether the last rows are strays."""
        staged = self.dataset.scan(
            database, self.marks.keep, needs_time_of_day=self.needs_time_of_day
        )
        with database.progress("Counting"):
            if not self.marks.exact:
                volume, result = query(
                    database.connection, self.marks, staged.select(ordered=False)
                )
                if self.dataset.span.until or volume.settles_the_end:
                    return volume, result
            return query(database.connection, replace(self.marks, exact=True), staged.distinct)

    @contextmanager
    def on_cluster(self) -> Iterator[OverShards]:
        dataset, marks = self.dataset, replace(self.marks, exact=True)
        shards = dataset.shards(
            marks.keep, needs_apps=False, needs_time_of_day=self.needs_time_of_day
        )
        yield lambda query, label: dataset.workers.map(
            partial(_on_shard, query, marks), shards, label
        )


def _on_shard(query: Query[T], marks: Marks, shard: Shard) -> T:
    with open_database(Resources(jobs=1)) as database:
        database.connection.register("shard", shard.events())
        return query(database.connection, marks, "select * from shard")
