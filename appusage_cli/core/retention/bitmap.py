"""The one pass over the events: a bit for each tick of each user's day, merged by OR.

Neither the order of the rows nor a duplicate can change a bit, and the state grows with users and
days, not with rows.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Protocol, TypeVar

from duckdb import DuckDBPyConnection

from appusage_cli.core.database import Database, open_database
from appusage_cli.core.dataset.dataset import Dataset
from appusage_cli.core.events.schema import kept_column
from appusage_cli.core.retention.periods import DailyEventBounds
from appusage_cli.core.util.clock import MICROSECOND
from appusage_cli.core.util.sql import identifier
from appusage_cli.core.util.workers import Resources

ONE_DAY = timedelta(days=1)
WORD = 63
"""Ticks in a word: the bits of a BIGINT but for its sign."""


@dataclass(frozen=True)
class ActivityBitmap:
    grain: timedelta
    """The length of a tick. It divides a day."""
    by: str | None
    exact: bool
    """The events hold no duplicates."""

    @property
    def keep(self) -> list[str]:
        """The user's columns that it reads."""
        return [self.by] if self.by and self.by.lower() != "app" else []

    @property
    def fit_one_word(self) -> bool:
        return ONE_DAY // self.grain <= WORD

    def select(self, events: str) -> str:
        """A row per `label` (the group), `user`, `day` and `word`, with its `bits` and with
        `least` and `most`, which bound its distinct events."""
        label = "null::varchar"
        if self.by:
            label = identifier(kept_column(self.by)) if self.keep else "app"
        tick = f'epoch_us("time"::time) // {self.grain // MICROSECOND}'
        word, bit = ("0", tick) if self.fit_one_word else (f"{tick} // {WORD}", f"{tick} % {WORD}")
        return f"""
            select *, {"most" if self.exact else "bit_count(bits)"} as least
            from (select {label}, "user", "time"::date, ({word})::integer,
                         bit_or(1::bigint << ({bit})), count(*)
                  from ({events}) group by all) bitmap(label, "user", day, word, bits, most)"""


if TYPE_CHECKING:
    from appusage_cli.core.dataset.shards import Shard

T = TypeVar("T")

Query = Callable[[DuckDBPyConnection, ActivityBitmap, str], T]
"""Runs SQL on the bitmap of a `select` of events."""


class OverShards(Protocol):
    def __call__(self, query: Query[T], label: str) -> Iterator[T]: ...


@dataclass(frozen=True)
class BitmapReader:
    """Runs queries on the bitmap: in one pass on this machine, or by shard on a cluster."""

    dataset: Dataset
    bitmap: ActivityBitmap
    needs_time_of_day: bool

    def scan(
        self, database: Database, query: Query[tuple[DailyEventBounds, T]]
    ) -> tuple[DailyEventBounds, T]:
        """One pass, and a second only if duplicates decide whether the last rows are strays."""
        staged = self.dataset.scan(
            database, self.bitmap.keep, needs_time_of_day=self.needs_time_of_day
        )
        with database.progress("Counting"):
            if not self.bitmap.exact:
                bounds, result = staged.scan(partial(query, database.connection, self.bitmap))
                if self.dataset.span.until or bounds.settles_the_end:
                    return bounds, result
            return query(database.connection, replace(self.bitmap, exact=True), staged.distinct)

    @contextmanager
    def on_cluster(self) -> Iterator[OverShards]:
        dataset, bitmap = self.dataset, replace(self.bitmap, exact=True)
        shards = dataset.shards(
            bitmap.keep, needs_apps=False, needs_time_of_day=self.needs_time_of_day
        )
        yield lambda query, label: dataset.workers.map(
            partial(_on_shard, query, bitmap), shards, label
        )


def _on_shard(query: Query[T], bitmap: ActivityBitmap, shard: Shard) -> T:
    with open_database(Resources(jobs=1)) as database:
        database.connection.register("shard", shard.events())
        return query(database.connection, bitmap, "select * from shard")
