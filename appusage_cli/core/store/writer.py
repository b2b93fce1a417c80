"""Changing a store.

A segment is written as a draft, committed by replacing the manifest, and only then given its name.
After a kill at any point the store reads right, and the next writer names or removes the draft.
"""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from appusage_cli.core.database import Database
from appusage_cli.core.events.duplicates import sorted_events
from appusage_cli.core.events.launches import instants, wall_clock
from appusage_cli.core.events.schema import event_columns
from appusage_cli.core.storage import DRAFT_NAME, storage_for, write_errors
from appusage_cli.core.store.manifest import MANIFEST, VERSION, Forgotten, Manifest
from appusage_cli.core.store.segment import (
    TIE_ORDER,
    Segment,
    StoreSchema,
    file_checksum,
    segment_name,
    select_segments,
)
from appusage_cli.core.store.store import (
    COMMIT_LOCK,
    LOCKS,
    READERS_LOCK,
    WRITERS_LOCK,
    Store,
    check_store_path,
    is_store,
)
from appusage_cli.core.util.arrays import Ints
from appusage_cli.core.util.arrow import numbers
from appusage_cli.core.util.errors import DataError, require
from appusage_cli.core.util.feedback import note

# `tie_order` is the segment's number, followed by this many bits for the row's.
ROW_BITS = 36
# A shard reads whole row groups, so a file is cut into about this many, within limits.
ROW_GROUPS = 32
FEWEST_GROUP_ROWS = 2**13


class StoreWriter:
    """The commits that can be made under the writers' lock. `store` is the result so far."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.storage = folder, storage_for(folder)
        if not is_store(folder):
            self._commit(Manifest())
        self.recover()

    def recover(self) -> None:
        """Name the drafts that were committed, and remove the others."""
        self.store = Store.read(self.folder)
        for segment in self.store.segments:
            if segment.path.name != segment_name(segment.number):
                with self._without_readers():
                    self._commit_segment(segment)
        for path in self.storage.entries(self.folder):
            if DRAFT_NAME.fullmatch(path.name):
                self.storage.remove(path)

    def append(self, schema: StoreSchema, batches: Iterable[pa.Table], rows: int) -> None:
        """Commit sorted events, about `rows` of them, as a new segment."""
        self._write(len(self.store.segments) + 1, schema, batches, rows)

    def forget(self, forgotten: Forgotten) -> None:
        """From this commit on, no reader sees those events. `settle` erases them."""
        if forgotten != self.store.forgotten:
            self._commit(replace(self.store.manifest, forgotten=forgotten))

    def settle(self, database: Database) -> None:
        """Erase what is forgotten, and bring every file to the store's zone and columns."""
        store, stale = self.store, []
        unknown = set(store.forgotten.erasing)
        for segment in store.segments:
            users = _users_to_erase(database, store, segment)
            unknown -= users
            if users or store.is_outdated(segment) or segment.schema != store.schema:
                stale.append(segment)
        if stale:
            self._rewrite(database, stale)
        for user in sorted(unknown):
            note(f"{self.folder} has no events of {user!r}, who will be kept out all the same")
        self.forget(replace(store.forgotten, erasing=[]))

    def _rewrite(self, database: Database, stale: list[Segment]) -> None:
        store, schema, erased = self.store, self.store.schema, 0
        with self._without_readers(), database.progress("Rewriting"):
            # The first file goes last, since other readers take their columns from it.
            for old in reversed(stale):
                events = store.select([old], schema)
                with sorted_events(database, events, schema.keep, old.rows) as batches:
                    erased += old.rows - self._write(old.number, schema, batches, old.rows).rows
        if erased:
            note(f"erased {erased:,} {'event' if erased == 1 else 'events'} from {self.folder}")

    def _write(
        self, number: int, schema: StoreSchema, batches: Iterable[pa.Table], rows: int
    ) -> Segment:
        with write_errors(self.folder / segment_name(number)):
            draft = self.storage.new_draft(self.folder.absolute())
            segment = write_segment(draft, number, schema, batches, rows)
            self.storage.sync(draft)
            self.storage.sync(self.folder)
            self._commit_segment(segment)
        return segment

    def _commit_segment(self, drafted: Segment) -> None:
        named = replace(drafted, path=drafted.path.with_name(segment_name(drafted.number)))
        with self.storage.lock(self.folder / COMMIT_LOCK):
            self._commit(self.store.manifest.with_segment(drafted))
            self.storage.publish(drafted.path, named.path)
        self.store = Store(self.folder, self.store.manifest.with_segment(named))

    def _commit(self, manifest: Manifest) -> None:
        with self.storage.atomic_write(self.folder / MANIFEST) as draft:
            draft.write_bytes(manifest.to_bytes())
        self.store = Store(self.folder, manifest)

    def _without_readers(self) -> AbstractContextManager[None]:
        waiting = f"waiting for the commands that are reading {self.folder}"
        return self.storage.lock(self.folder / READERS_LOCK, waiting=waiting)


@contextmanager
def open_writer(folder: Path) -> Iterator[StoreWriter]:
    """Take the writers' lock on a store, which is made if need be."""
    check_store_folder(folder)
    storage = storage_for(folder)
    with write_errors(folder):
        storage.make_folder(folder)
        for name in LOCKS:
            storage.make_lock(folder / name)
        with storage.lock(
            folder / WRITERS_LOCK, waiting=f"waiting for another ingest into {folder}"
        ):
            writer = StoreWriter(folder)
            try:
                yield writer
            except BaseException:
                with suppress(OSError, DataError):
                    writer.recover()
                raise


def check_store_folder(folder: Path) -> None:
    """Refuse to write into anything but a store, an empty folder or a new one."""
    check_store_path(folder)
    storage = storage_for(folder)
    if storage.exists(folder):
        require(storage.is_folder(folder), f"{folder} is not a folder; --store names a folder")
        # In this order, since another ingest may be making the store right now.
        names = [path.name for path in storage.entries(folder)]
        empty = all(name in (*LOCKS, "lost+found") or DRAFT_NAME.fullmatch(name) for name in names)
        require(
            empty or is_store(folder),
            f"{folder} is not a store, and holds other files; give --store a new or empty folder",
        )


def write_segment(
    path: Path, number: int, schema: StoreSchema, batches: Iterable[pa.Table], expected_rows: int
) -> Segment:
    """Write events that are in order already."""
    columns, group_rows = schema.file_columns, max(expected_rows // ROW_GROUPS, FEWEST_GROUP_ROWS)
    rows, clock, moments = 0, range(0), range(0)
    # One batch is encoded while the next is fetched.
    with path.open("wb") as file, _parquet(file, schema) as writer, ThreadPoolExecutor(1) as thread:
        written = thread.submit(lambda: None)
        for events in filter(len, batches):
            order = numbers((number << ROW_BITS) + rows + np.arange(len(events)))
            stored = events.append_column(TIE_ORDER, order).select(list(columns))
            stored = stored.rename_columns(list(columns.values()))
            groups = max(round(len(events) / group_rows), 1)
            written.result()
            written = thread.submit(writer.write_table, stored, -(-len(events) // groups))
            rows += len(events)
            clock, moments = _extend(clock, wall_clock(events)), _extend(moments, instants(events))
        written.result()
    size = storage_for(path).size(path)
    return Segment(path, number, schema, rows, clock, moments, size, file_checksum(path))


def _parquet(file: object, schema: StoreSchema) -> pq.ParquetWriter:
    types = {name: field.arrow_type for name, field in event_columns(schema.keep).items()}
    types[TIE_ORDER] = "int64"
    columns = {stored: types[name] for name, stored in schema.file_columns.items()}
    deltas = ["time", TIE_ORDER]
    return pq.ParquetWriter(
        file,
        pa.schema(columns, {"appusage.store.format": str(VERSION)}),
        use_dictionary=[name for name in columns if name not in deltas],
        column_encoding=dict.fromkeys(deltas, "DELTA_BINARY_PACKED"),
        write_statistics=["user", "time", "date_only"],
        write_page_checksum=True,
    )


def _extend(bounds: range, values: Ints) -> range:
    start, stop = int(values.min()), int(values.max()) + 1
    return range(min(bounds.start, start), max(bounds.stop, stop)) if bounds else range(start, stop)


def _users_to_erase(database: Database, store: Store, segment: Segment) -> set[str]:
    if not store.forgotten.erasing:
        return set()
    events = select_segments([segment], segment.schema)
    users = f'select distinct "user" from ({events}) where {store.forgotten.is_being_erased()}'
    return {user for (user,) in database.connection.sql(users).fetchall()}
