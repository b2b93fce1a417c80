"""Changing a store.

A segment is written as a draft, committed by replacing the manifest, and only then given its name.
After a kill at any point the store reads right, and the next writer names or removes the draft.
"""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from appusage_cli.core.database import Database
from appusage_cli.core.events.duplicates import without_duplicates
from appusage_cli.core.events.sorting import sorted_rows
from appusage_cli.core.storage import DRAFT_NAME, storage_for, write_errors
from appusage_cli.core.store.manifest import MANIFEST, Forgotten, Manifest
from appusage_cli.core.store.parquet import numbered, write_segments
from appusage_cli.core.store.segment import (
    Part,
    Segment,
    StoreSchema,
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
from appusage_cli.core.util.errors import DataError, require
from appusage_cli.core.util.feedback import note

# `tie_order` is the segment's number, followed by this many bits for the row's.
ROW_BITS = 36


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
                with sorted_rows(database, events, schema.columns, old.rows) as rows:
                    batches = without_duplicates(rows)
                    erased += old.rows - self._write(old.number, schema, batches, old.rows).rows
        if erased:
            note(f"erased {erased:,} {'event' if erased == 1 else 'events'} from {self.folder}")

    def _write(
        self, number: int, schema: StoreSchema, batches: Iterable[pa.Table], rows: int
    ) -> Segment:
        with write_errors(self.folder / segment_name(number)):
            draft = self.storage.new_draft(self.folder.absolute())
            batches = numbered(batches, number << ROW_BITS)
            [segment] = write_segments(lambda _: draft, schema, batches, rows, Part.LAUNCHES)
            segment = replace(segment, number=number)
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


def _users_to_erase(database: Database, store: Store, segment: Segment) -> set[str]:
    if not store.forgotten.erasing:
        return set()
    events = select_segments([segment], segment.schema)
    users = f'select distinct "user" from ({events}) where {store.forgotten.is_being_erased()}'
    return {user for (user,) in database.connection.sql(users).fetchall()}
