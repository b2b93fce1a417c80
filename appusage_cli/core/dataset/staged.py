"""A log's stores and files as one SQL table of events."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from appusage_cli.core.database import Database
from appusage_cli.core.dataset.exclusion import Exclusion, forgotten_by_any
from appusage_cli.core.dataset.people import People, map_as_links
from appusage_cli.core.dataset.recorded import DailyCounts
from appusage_cli.core.dataset.span import ALL_TIME, Span, latest_credible
from appusage_cli.core.events.schema import (
    INSTANT,
    IS_LAUNCH,
    IS_LINK,
    during,
    in_zone,
    no_events,
    optional_fields,
)
from appusage_cli.core.readers.feeds import Feeds
from appusage_cli.core.readers.filters import filter_events, has_filters
from appusage_cli.core.readers.name_files import read_ids, read_user_map
from appusage_cli.core.readers.settings import Reading
from appusage_cli.core.storage import PathLike
from appusage_cli.core.store.segment import Part, Segment, StoreSchema, select_segments
from appusage_cli.core.store.store import Store
from appusage_cli.core.util.clock import DAY, day_of
from appusage_cli.core.util.sql import union_all

if TYPE_CHECKING:
    from appusage_cli.core.readers.pipeline import FileRowCounts

T = TypeVar("T")

IS_OF_PART = {
    Part.LAUNCHES: IS_LAUNCH,
    Part.CONTEXT: f"not ({IS_LAUNCH} or {IS_LINK})",
    Part.LINKS: IS_LINK,
}


class StagedLog:
    """Its `source` column numbers the stores, and then the files."""

    def __init__(
        self,
        database: Database,
        stores: Sequence[Store],
        files: Sequence[PathLike],
        reading: Reading,
        clock: range,
        left_out: Sequence[range] = (),
        optional_keep: Sequence[str] = (),
        feeds: Feeds | None = None,
    ) -> None:
        # The readers load DuckDB, which a store that is read as it is does without.
        from appusage_cli.core.readers.pipeline import StagedFiles

        self.database, self.stores, self.reading, self.clock = database, stores, reading, clock
        self.left_out = left_out
        """The days of `--outage`."""
        self._segments = [store.within(clock, reading.tz) for store in stores]
        self._files = StagedFiles(database, files, reading, optional_keep, feeds) if files else None

    @cached_property
    def fields(self) -> tuple[str, ...]:
        """The optional fields that may be set. The others are null. It reads the files."""
        return optional_fields(
            *(store.schema.fields for store in self.stores),
            self._files.fields if self._files else (),
            ["source_app"] if self.reading.app_map else (),
        )

    @cached_property
    def schema(self) -> StoreSchema:
        return StoreSchema(self.reading.tz, self.reading.keep, self.fields)

    @property
    def length_problem(self) -> str | None:
        """Why a file's durations were not read. It stops whatever needs lengths."""
        return self._files.length_problem if self._files else None

    def select(self) -> str:
        """The launches within the span, duplicates included."""
        return self._within_span(self._by_person(self._select_files(), Part.LAUNCHES))

    def as_written(self) -> str:
        """Rows of every kind for a store, which keeps each id as it was written."""
        rows = self._joined(self._select_files(), Part.LAUNCHES, Part.CONTEXT)
        rows = union_all(filter(None, [rows, self.links()]))
        if self._people and self._ignored:
            rows = self._people.without(rows, self._ignored)
        if not self._user_map:
            return rows
        return union_all(
            [rows, map_as_links(self.database, rows, self._user_map, self.reading.keep)]
        )

    def links(self) -> str | None:
        """Every link row, whatever the span and the filters. None, at no cost, if there is none."""
        stored = any(store.of_part(Part.LINKS) for store in self.stores)
        in_files = bool(self._files and self._files.has_links)
        if not (stored or in_files):
            return None
        return self._joined(self._select_files() if in_files else None, Part.LINKS)

    def non_launches(self) -> str | None:
        """The files' rows that name an app but are no launches, stored or not."""
        rows = self._files and self._files.non_launches()
        return self._in_zone(rows) if rows else None

    def scan(self, query: Callable[[str], T]) -> T:
        """Hand `query` the `select`, to run once and without `position`. It may be called again
        after a failure: see `StagedFiles.scan`."""
        if not self._files or self._forgotten or self._people:
            return query(self.select())
        return self._files.scan(
            lambda files: query(self._within_span(self._joined(files, Part.LAUNCHES)))
        )

    @property
    def is_distinct(self) -> bool:
        """Whether the log is one store, which holds each event once."""
        lone_store = len(self.stores) == 1 and not self._files
        return lone_store and reads_as_stored(self.stores[0], self.reading)

    @cached_property
    def distinct(self) -> str:
        """`select` without duplicates. It costs a sort, unless it `is_distinct`."""
        if self.is_distinct:
            return self.select()
        copies = self.write_sorted(self.database.scratch)
        launches = [copy for copy in copies if copy.part == Part.LAUNCHES]
        return self._within_span(select_segments(launches, self.schema))

    @cached_property
    def counts(self) -> list[FileRowCounts]:
        """By source."""
        from appusage_cli.core.readers.pipeline import FileRowCounts

        counts = []
        for store in self.stores:
            rows = wanted = sum(segment.rows for segment in store.launches)
            if not reads_as_stored(store, self.reading):
                select = self._select_store(store, store.launches)
                wanted = self.database.value(f"select count(*) from ({select})")
            counts.append(FileRowCounts(str(store.folder), rows, rows - wanted, 0))
        return counts + (self._files.counts if self._files else [])

    def write_sorted(self, folder: Path) -> list[Segment]:
        """Write each launch and context row once, as a store would, also outside the span."""
        rows = self._remembered(self._joined(self._select_files(), Part.LAUNCHES, Part.CONTEXT))
        if self._people and (self._files or len(self.stores) > 1):
            # A store drops duplicates before ids are linked, and the order of the two can matter.
            (unlinked := self.database.scratch / os.urandom(8).hex()).mkdir()
            rows = select_segments(self._write_distinct(rows, unlinked), self.schema)
        return self._write_distinct(self._linked(rows), folder)

    def _write_distinct(self, select: str, folder: Path) -> list[Segment]:
        # These load pyarrow, which an analysis in SQL does without.
        from appusage_cli.core.events.duplicates import without_duplicates
        from appusage_cli.core.events.sorting import sorted_rows
        from appusage_cli.core.store.parquet import numbered, write_segments

        size = sum(counts.rows for counts in self.counts)
        with sorted_rows(self.database, select, self.schema.columns, size) as rows:
            batches = numbered(without_duplicates(rows), 0)
            return write_segments(
                lambda part: folder / f"{part}.parquet", self.schema, batches, size
            )

    def lacks_time_of_day(self) -> bool:
        dated = self._files.select() if self._files and self._files.has_dates_only else None
        events = self._within_span(self._joined(dated, Part.LAUNCHES))
        return self.database.value(f"select exists (from ({events}) where date_only)")

    def newest_instant(self, span: Span) -> int | None:
        """Of the whole log, whatever the span's days, but for rows from a wrong clock."""
        selects = [self._in_zone(self._files.select(ordered=False))] if self._files else []
        for store in self.stores:
            selects.append(self._select_store(store, store.of_part(Part.LAUNCHES, Part.CONTEXT)))

        def count_days(users: str, rows: str) -> tuple[DailyCounts, dict[int, int]]:
            days = self.database.connection.sql(
                f"""select "time"::date, {users}, {rows}, max({INSTANT})
                    from ({union_all(selects)}) where {INSTANT} < {latest_credible()} group by 1"""
            ).fetchall()
            return DailyCounts.of(day[:3] for day in days), {day_of(d[0]): d[3] for d in days}

        # Distinct counts are slow, and matter only if the last day may come from a wrong clock.
        counts, newest = count_days("1", "count(*)")
        if newest and counts.may_end_in_strays(span):
            event = f'("user", app, {INSTANT})'
            counts, newest = count_days('count(distinct "user")', f"count(distinct {event})")
        credible = counts.credible_days(span)
        return max((instant for day, instant in newest.items() if day in credible), default=None)

    def _within_span(self, events: str) -> str:
        tests = [f"not ({during(range(d.start * DAY, d.stop * DAY))})" for d in self.left_out]
        if self.clock != ALL_TIME:
            tests.append(during(self.clock))
        return f"from ({events}) where {' and '.join(tests)}" if tests else events

    def _select_files(self) -> str | None:
        return self._files.select() if self._files else None

    @cached_property
    def _forgotten(self) -> Exclusion | None:
        """What a store forgot, and another log or `--user-map` would bring back."""
        several = len(self.stores) + bool(self._files) > 1
        if not ((several or self._user_map) and any(store.forgotten for store in self.stores)):
            return None
        rows = self._joined(self._select_files(), Part.LAUNCHES, Part.CONTEXT)
        links = self.links()
        if self._user_map:
            mapped = map_as_links(self.database, rows, self._user_map, self.reading.keep)
            links = union_all(filter(None, [links, mapped]))
        return forgotten_by_any(self.database, self.stores, rows, links)

    def _remembered(self, rows: str) -> str:
        return self._forgotten.allowed(rows) if self._forgotten else rows

    @cached_property
    def _people(self) -> People | None:
        if links := self.links():
            return People(self.database, self._remembered(links), self._user_map)
        if self.reading.user_map or self.reading.ignore_users:
            return People(self.database, no_events(), self._user_map)
        return None

    @cached_property
    def _user_map(self) -> dict[str, str]:
        return read_user_map(self.reading.user_map) if self.reading.user_map else {}

    @cached_property
    def _ignored(self) -> str | None:
        """A table of the ids in `--ignore-users`."""
        path = self.reading.ignore_users
        return self.database.table_of_texts(id=read_ids(path)) if path else None

    def _by_person(self, files: str | None, *parts: Part) -> str:
        return self._linked(self._remembered(self._joined(files, *parts)))

    def _linked(self, rows: str) -> str:
        if not self._people:
            return rows
        if self._ignored:
            rows = self._people.without(rows, self._ignored)
        return self._people.linked(rows)

    def _joined(self, files: str | None, *parts: Part) -> str:
        """The rows of these parts, from the stores and from a select of the files."""
        selects = []
        for source, (store, segments) in enumerate(zip(self.stores, self._segments, strict=True)):
            if Part.LINKS in parts:
                select = store.select(store.of_part(Part.LINKS), self.schema)
            else:
                select = self._select_store(store, [s for s in segments if s.part in parts])
            selects.append(f"select * replace ({source} as source) from ({select})")
        if files:
            wanted = " or ".join(IS_OF_PART[part] for part in parts)
            select = f"from ({self._in_zone(files)}) where {wanted}"
            selects.append(f"select * replace (source + {len(selects)} as source) from ({select})")
        return union_all(selects or [no_events(self.reading.keep)])

    def _select_store(self, store: Store, segments: Sequence[Segment]) -> str:
        events = store.select(segments, self.schema)
        return filter_events(events, self.reading, store.column_for)

    def _in_zone(self, select: str) -> str:
        return in_zone(select, self.reading.tz) if self.reading.tz else select


def reads_as_stored(store: Store, reading: Reading) -> bool:
    """Whether the store's files hold the events just as they are to be read."""
    in_its_zone = bool(store.schema.zone or not reading.tz)
    linked = store.of_part(Part.LINKS) or reading.user_map or reading.ignore_users
    return in_its_zone and store.settled and not (linked or has_filters(reading))
