"""The one pass over the events: a bit for each tick of each user's day, merged by OR.

Neither the order of the rows nor a duplicate can change a bit, and the state grows with users and
days, not with rows.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import partial, reduce
from operator import or_
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeVar

from appusage_cli.core.database import Database, open_database
from appusage_cli.core.dataset.dataset import Dataset
from appusage_cli.core.dataset.recorded import DailyCounts
from appusage_cli.core.dataset.staged import StagedLog
from appusage_cli.core.events.schema import INSTANT, ROLES, during, event_columns, no_events
from appusage_cli.core.retention.returning import column_of, return_columns, return_sql
from appusage_cli.core.retention.settings import Returns
from appusage_cli.core.util.clock import MICROSECOND
from appusage_cli.core.util.sql import identifier
from appusage_cli.core.util.workers import Resources

if TYPE_CHECKING:
    import pyarrow as pa
    from duckdb import DuckDBPyConnection

    from appusage_cli.core.dataset.shards import Shard

T = TypeVar("T")

ONE_DAY = timedelta(days=1)
WORD = 63
"""Ticks in a word: the bits of a BIGINT but for its sign."""
# A bit for each quarter of an hour east of UTC, wrapped round.
OFFSET_BITS = f"bit_or(1::bigint << ((utc_offset // 900 + 2 * {WORD}) % {WORD}))"


@dataclass(frozen=True)
class ActivityBitmap:
    grain: timedelta
    """The length of a tick. It divides a day."""
    returns: Returns
    distinct: bool
    """The events hold no duplicates."""

    @property
    def keep(self) -> list[str]:
        """The user's columns that it reads."""
        by, others = self.returns.by, return_columns(self.returns)
        if by is None or by.lower() in (*ROLES, *map(str.lower, others)):
            return others
        return [by, *others]

    @property
    def fits_one_word(self) -> bool:
        return ONE_DAY // self.grain <= WORD

    def select(self, events: str) -> str:
        """A row per `label` (the group), `user`, `day` and `word`, with its `bits`, its number of
        `events`, and under `--return-where` whether any of them `returns`."""
        by = self.returns.by
        tick = f'epoch_us("time"::time) // {self.grain // MICROSECOND}'
        word, bit = ("0", tick) if self.fits_one_word else (f"{tick} // {WORD}", f"{tick} % {WORD}")
        columns = {
            "label": identifier(column_of(by)) if by else "null::varchar",
            '"user"': '"user"',
            "day": '"time"::date',
            "word": f"({word})::integer",
            "bits": f"bit_or(1::bigint << ({bit}))",
            "events": "count(*)",
            "offsets": "0" if self.distinct else OFFSET_BITS,
        }
        if self.returns.return_where:
            columns["returns"] = f"bool_or({return_sql(self.returns)})"
        return f"""from (select {", ".join(columns.values())} from ({events}) group by all)
                   bitmap({", ".join(columns)})"""

    def select_days(self, bitmap: str) -> str:
        """What `DayScan.of` takes, from a select of the bitmap."""
        one_row_each = self.fits_one_word and not self.returns.by
        users = "count(*)" if one_row_each else 'count(distinct "user")'
        return f"""select day, {users} as users, sum(events) as events, bit_or(offsets) as offsets
                   from ({bitmap}) group by day"""


class DayScan(NamedTuple):
    """What the pass over the events tells of the log's days."""

    counts: DailyCounts
    has_mixed_offsets: bool

    @classmethod
    def of(cls, days: list[tuple[date, int, int, int | None]]) -> DayScan:
        offsets = reduce(or_, (day[-1] or 0 for day in days), 0)
        return cls(DailyCounts.of(day[:-1] for day in days), offsets.bit_count() > 1)


Query = Callable[["DuckDBPyConnection", ActivityBitmap, str], T]
"""Runs SQL on the bitmap of a `select` of events."""


class OverShards(Protocol):
    def __call__(self, query: Query[T], label: str) -> Iterator[T]: ...


@dataclass(frozen=True)
class BitmapReader:
    """Runs queries on the bitmap: in one pass on this machine, or by shard on a cluster.

    Either way, the dataset then knows its recorded days.
    """

    dataset: Dataset
    bitmap: ActivityBitmap
    needs_time_of_day: bool

    def scan(self, database: Database, query: Query[tuple[DayScan, T]]) -> T:
        """One pass on a clean log. Another follows where duplicates matter or a clock is wrong."""
        dataset, bitmap, connection = self.dataset, self.bitmap, database.connection
        if dataset.min_duration:
            # This loads pyarrow. Only shards know how long each use lasted.
            from appusage_cli.core.store.parquet import spool

            events = spool(database, map(_launches, self._shards()), no_events(bitmap.keep))
            return query(connection, replace(bitmap, distinct=True), events)[1]
        staged = dataset.stage(database, bitmap.keep, needs_time_of_day=self.needs_time_of_day)
        distinct = bitmap.distinct or staged.is_distinct
        with database.progress("Counting"):
            if not distinct:
                days, result = staged.scan(partial(query, connection, bitmap))
                distinct = days.counts.hinges_on_duplicates(dataset.span) or (
                    days.has_mixed_offsets and _has_shifted_duplicates(staged)
                )
            if distinct:
                bitmap = replace(bitmap, distinct=True)
                days, result = query(connection, bitmap, staged.distinct)
            recorded = dataset.settle_recorded(days.counts)
            if recorded.wrong_clock:
                events = staged.distinct if distinct else staged.select()
                credible = f"from ({events}) where {during(recorded.clock)}"
                _, result = query(connection, bitmap, credible)
        return result

    @contextmanager
    def on_cluster(self) -> Iterator[OverShards]:
        bitmap, shards = replace(self.bitmap, distinct=True), self._shards()
        yield lambda query, label: self.dataset.workers.map(
            partial(_on_shard, query, bitmap), shards, label
        )

    def _shards(self) -> list[Shard]:
        return self.dataset.shards(
            self.bitmap.keep, needs_apps=False, needs_time_of_day=self.needs_time_of_day
        )


def _launches(shard: Shard) -> pa.Table:
    if not shard.min_duration:
        return shard.launch_rows()
    return shard.events().select(list(event_columns(shard.keep)))


def _has_shifted_duplicates(staged: StagedLog) -> bool:
    """Whether an event may be given twice with different offsets, and so set two bits."""
    shifted = f'group by hash("user", {INSTANT}) having min(utc_offset) < max(utc_offset)'
    return staged.scan(
        lambda events: staged.database.value(f"select exists (select 1 from ({events}) {shifted})")
    )


def _on_shard(query: Query[T], bitmap: ActivityBitmap, shard: Shard) -> T:
    with open_database(Resources(jobs=1)) as database:
        database.connection.register("shard", _launches(shard))
        return query(database.connection, bitmap, "select * from shard")
