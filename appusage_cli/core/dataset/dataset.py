"""A log, opened once. Every analysis gets its events here, as shards of users or as SQL."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import date, timedelta
from functools import cached_property
from itertools import compress
from operator import methodcaller
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from appusage_cli.core.database import Database, open_database
from appusage_cli.core.dataset.raw import RawLog
from appusage_cli.core.dataset.recorded import DailyCounts, RecordedDays
from appusage_cli.core.dataset.span import ALL_TIME, Span
from appusage_cli.core.dataset.staged import StagedLog
from appusage_cli.core.readers.feeds import Feed, Feeds, parse_feeds, without_app_maps
from appusage_cli.core.readers.filters import has_filters
from appusage_cli.core.readers.settings import Reading
from appusage_cli.core.storage import (
    PathLike,
    as_path,
    no_more_readable_than,
    scratch_folder,
    storage_for,
)
from appusage_cli.core.store.segment import SHOWN, Part, Segment, StoreSchema
from appusage_cli.core.store.store import Store, copy_store, is_store, lock_store
from appusage_cli.core.util.clock import DAY
from appusage_cli.core.util.errors import DataError, NoTimeOfDayError, require
from appusage_cli.core.util.feedback import note
from appusage_cli.core.util.workers import Resources, Workers, start_workers

if TYPE_CHECKING:
    from appusage_cli.core.dataset.sharding import ShardedLog
    from appusage_cli.core.dataset.shards import Shard


class Dataset:
    """Files and stores, how to read them, which days to take, and the resources to do it with.

    Nothing is opened until it is needed. Use it in a `with` block: until that ends, its stores do
    not change, and its shards and workers can be used.
    """

    def __init__(
        self,
        logs: Sequence[PathLike],
        reading: Reading | None = None,
        span: Span | None = None,
        resources: Resources | None = None,
        *,
        default_zone: str | None = None,
        feeds: Sequence[Feed] = (),
        for_store: bool = False,
    ) -> None:
        """`feeds` say how to read files, beside those that the stores remember. A log that is
        `for_store` is on its way into another store."""
        self.logs = logs
        self.reading = reading or Reading()
        self.span = span or Span()
        self.resources = resources or Resources()
        self._default_zone = default_zone
        self._feeds, self._for_store = feeds, for_store
        self.needs_lengths = False
        """Whether a column of durations that cannot be read stops the analysis."""
        self.context_alone = False
        """Whether shards also hold the users who have context rows but no launch."""
        self._opened = ExitStack()
        self._recorded: RecordedDays | None = None
        self._sharded: dict[tuple[str, ...], ShardedLog] = {}

    def __enter__(self) -> Self:
        self._opened.enter_context(no_more_readable_than(self.personal_files))
        return self

    def __exit__(self, *error: Any) -> None:
        self._opened.__exit__(*error)

    @property
    def name(self) -> str:
        """What messages call it."""
        return f"{self.logs[0]}{' and others' if len(self.logs) > 1 else ''}"

    @property
    def personal_files(self) -> list[PathLike]:
        """The inputs whose ids may show in a result."""
        return [*self.logs, *filter(None, [self.reading.user_map])]

    @cached_property
    def files(self) -> list[PathLike]:
        return [log for log in self.logs if not is_store(log)]

    @cached_property
    def stores(self) -> list[Store]:
        folders = {storage_for(log).resolve(log): log for log in self.logs if is_store(log)}
        stores = [self._open(as_path(folder)) for folder in folders.values()]
        for store in stores:
            if store.schema.zone and self.reading.tz not in (None, store.schema.zone):
                note(f"{store.folder} keeps its own zone, {store.schema.zone}, whatever --tz says")
        return stores

    @cached_property
    def ready_store(self) -> Store | None:
        """The lone store, if its files hold the log just as it is to be read."""
        if len(self.stores) != 1 or self.files:
            require(
                not self.resources.scheduler,
                "--scheduler needs one store as the log; make it with appusage ingest",
            )
            return None
        [store], reading = self.stores, self.reading
        changes_users = store.of_part(Part.LINKS) or reading.user_map or reading.ignore_users
        is_ready = store.is_final_in(self.zone) and not (changes_users or has_filters(reading))
        return store if is_ready else None

    @cached_property
    def zone(self) -> str | None:
        """`--tz`, or else the zone that the stores share, or else the default."""
        zones = {store.schema.zone for store in self.stores} - {None}
        return self.reading.tz or (zones.pop() if len(zones) == 1 else self._default_zone)

    @cached_property
    def _stored_feeds(self) -> list[Feed]:
        return [feed for store in self.stores for feed in parse_feeds(store.feed_entries)]

    @cached_property
    def feeds(self) -> Feeds:
        known = without_app_maps(self._stored_feeds) if self.reading.app_map else self._stored_feeds
        return Feeds([*known, *self._feeds], for_store=self._for_store)

    @property
    def all_feeds(self) -> list[Feed]:
        """Those of its stores, and of the files that it has read, but without `--app-map`."""
        return [*self._stored_feeds, *self.feeds.met.values()]

    @cached_property
    def days(self) -> tuple[date | None, date | None]:
        """The days of `--since` and `--until`."""
        return self.span.days(self.zone)

    @cached_property
    def min_duration(self) -> timedelta | None:
        """`--min-duration`, or else the longest that a store was given."""
        if self.reading.min_duration is not None:
            return self.reading.min_duration
        return max(filter(None, (store.min_duration for store in self.stores)), default=None)

    @cached_property
    def workers(self) -> Workers:
        return self._opened.enter_context(start_workers(self.resources))

    @property
    def recorded(self) -> RecordedDays:
        """The days that the log recorded. The first pass over its events tells."""
        if self._recorded is None:
            self.shards(needs_apps=False, needs_time_of_day=False)
        assert self._recorded
        return self._recorded

    def settle_recorded(self, counts: DailyCounts) -> RecordedDays:
        """Give `recorded` its value from a pass over all events, unless an earlier pass has."""
        if self._recorded is None:
            self._recorded = RecordedDays.judge(counts, self.span, self.zone)
            self._recorded.explain()
        return self._recorded

    def with_history(self, *, and_later: bool = False) -> Dataset:
        """The same log with the days before `--since`. It closes with this one."""
        span = replace(self.span, since=None, until=None if and_later else self.span.until)
        history = Dataset(self.logs, self.reading, span, self.resources, default_zone=self.zone)
        return self._opened.enter_context(history)

    def check_outputs(
        self, outputs: Iterable[PathLike | None], other_inputs: Iterable[PathLike] = ()
    ) -> None:
        """Refuse, before any work, an output that cannot be written or would replace an input."""
        self.reading.check_paths([*self.logs, *other_inputs], outputs)

    def reading_with(self, keep: Sequence[str]) -> Reading:
        """`reading`, in the log's zone and with these kept columns too."""
        reading = replace(self.reading, tz=self.zone, keep=(*self.reading.keep, *keep))
        for store in self.stores:
            for name in reading.keep:
                store.require_column(name)
        return reading

    def new_scratch_folder(self) -> Path:
        """One that closes with the dataset."""
        return self._opened.enter_context(scratch_folder())

    def raw(
        self, database: Database, keep: Sequence[str] = (), *, optional: Sequence[str] = ()
    ) -> RawLog:
        """The rows as written, with these kept columns too, and those `optional` ones or nulls."""
        # The readers load DuckDB, which a store that is read as it is does without.
        from appusage_cli.core.readers.pipeline import StagedFiles

        reading = self.reading_with(keep)
        unasked = [name for name in optional if not StoreSchema(keep=reading.keep).keeps(name)]
        reading = replace(reading, keep=(*reading.keep, *unasked))
        files = None
        if self.files:
            files = StagedFiles(database, self.files, reading, optional, self.feeds)
        raw = RawLog(database, self.stores, files, reading, self.span.clock(self.zone))
        if self.span.max_age:
            self.span.check_age(raw.newest_instant(self.span), self.zone)
        return raw

    def stage(
        self, database: Database, keep: Sequence[str] = (), *, needs_time_of_day: bool = True
    ) -> StagedLog:
        """The events as SQL, with these kept columns too."""
        staged = StagedLog(self.raw(database, keep), self.span.outage_days)
        if needs_time_of_day and staged.lacks_time_of_day():
            raise NoTimeOfDayError(self.name)
        return staged

    def shards(
        self, keep: Sequence[str] = (), *, needs_apps: bool = True, needs_time_of_day: bool = True
    ) -> list[Shard]:
        """The events as ranges of users, in order; none if there is no event.

        Their bounds depend on the events alone, not on files, ingests or workers.
        Rows from a wrong clock are left out.
        """
        # It loads pyarrow, which an analysis in SQL does without.
        from appusage_cli.core.dataset.sharding import cut_into_shards

        if tuple(keep) not in self._sharded:
            self._sharded[tuple(keep)] = cut_into_shards(self, keep)
        shards, lacks_apps, lacks_time_of_day = self._sharded[tuple(keep)]
        if needs_apps and lacks_apps:
            raise DataError(
                f"{self.name}: the log has events with no app, which only tcw can use; "
                "name the column with --app-col"
            )
        if needs_time_of_day and lacks_time_of_day:
            raise NoTimeOfDayError(self.name)
        return shards

    def unthinned_shards(self) -> list[Shard]:
        """`shards` without the days that lost most of each user's rows, and would look idle."""
        shards = self.shards()
        if not (thinned := self.recorded.thinned):
            return shards
        shards = [replace(shard, left_out=shard.left_out + thinned) for shard in shards]
        counts = self.workers.map(methodcaller("daily_counts"), shards, "Counting days")
        return [shard for shard, left in zip(shards, counts, strict=True) if left.rows]

    def launch_shards(self) -> list[Shard]:
        """`unthinned_shards`, for an analysis that has no answer without launches."""
        shards, hint = self.unthinned_shards(), ""
        if shards and self.min_duration:
            users = self.workers.map(methodcaller("users"), shards, "Measuring uses")
            shards, hint = list(compress(shards, list(users))), " that last --min-duration"
        if shards:
            return shards
        others = " or the other logs" if len(self.logs) > 1 else ""
        raise DataError(f"there are no launches to analyse in {self.logs[0]}{others}{hint}")

    def sorted_launches(self) -> list[Segment]:
        """A lone store's files of launches, if they hold the log just as it is to be read."""
        if self.min_duration or self.reading.keep or not (store := self.ready_store):
            return []
        segments = store.within(self.span.clock(self.zone), None)
        return [segment for segment in segments if segment.part == Part.LAUNCHES]

    def check_age(self) -> None:
        """For a pass that does not `stage` the log."""
        if self.span.max_age:
            with open_database(self.resources) as database:
                self.raw(database)

    def _open(self, folder: Path) -> Store:
        # A bucket has no locks. And a merge must hold none on its source while it waits for its
        # target, or two merges in opposite directions would wait for each other.
        if self._for_store:
            return self._opened.enter_context(copy_store(folder, lambda s: s.of_part(*SHOWN)))
        if storage_for(folder).is_local:
            return self._opened.enter_context(lock_store(folder))
        return self._opened.enter_context(copy_store(folder, self._needed))

    def _needed(self, store: Store) -> list[Segment]:
        """The files that this machine will read. A cluster's workers fetch their own."""
        if self.resources.scheduler:
            return []
        # Relative days may fall a day apart in the zone, which the stores have yet to tell.
        clock = self.span.clock(None)
        clock = ALL_TIME if self.span.max_age else range(clock.start - DAY, clock.stop + DAY)
        return [*store.within(clock, self.reading.tz), *store.of_part(Part.LINKS)]
