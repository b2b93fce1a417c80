"""Changing a store. Each step is one rename, and leaves a store that reads right."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from appusage_cli.core.base.errors import DataError, require
from appusage_cli.core.base.feedback import note
from appusage_cli.core.base.files import sync, whole_file
from appusage_cli.core.logs.database import Database
from appusage_cli.core.logs.sorting import sorted_events
from appusage_cli.core.logs.store import locks
from appusage_cli.core.logs.store.manifest import Manifest
from appusage_cli.core.logs.store.seal import check_pages
from appusage_cli.core.logs.store.segment import Layout, Segment, file_name, select_segments
from appusage_cli.core.logs.store.settings import check_path
from appusage_cli.core.logs.store.snapshot import Store, is_store
from appusage_cli.core.logs.store.writer import write_segment

DRAFT = re.compile(r"\.[0-9a-f]{16}\.tmp")
HARMLESS = (locks.WRITERS, locks.READERS, "lost+found")


def check_folder(folder: Path) -> None:
    """Refuse to write into anything but a store, an empty folder or a new one."""
    check_path(folder)
    if folder.exists():
        require(folder.is_dir(), f"{folder} is not a folder; --store names a folder")
        # In this order, since another ingest may be making the store right now.
        empty = all(p.name in HARMLESS or DRAFT.fullmatch(p.name) for p in folder.iterdir())
        require(
            empty or is_store(folder),
            f"{folder} is not a store, and holds other files; give --store a new or empty folder",
        )


@contextmanager
def changing(folder: Path) -> Iterator[Store]:
    """Take the writers' lock on a store, which is made if need be, and drop what a kill left."""
    check_folder(folder)
    try:
        _make_folder(folder.absolute())
        with locks.writing(folder):
            for path in folder.iterdir():
                if DRAFT.fullmatch(path.name):
                    path.unlink()
            if not is_store(folder):
                Manifest().write(folder)
            yield Store.read(folder)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise DataError(f"cannot write {error.filename or folder}: {cause}") from error


def append(store: Store, layout: Layout, batches: Iterable[pa.Table], rows: int) -> Store:
    """Commit an ingest."""
    segment = _commit(store, len(store.segments) + 1, layout, batches, rows)
    return replace(store, segments=[*store.segments, segment])


def record(store: Store, manifest: Manifest) -> Store:
    if manifest != store.manifest:
        manifest.write(store.folder)
    return replace(store, manifest=manifest)


def settle(database: Database, store: Store) -> None:
    """Erase what is forgotten, and bring every file to the store's zone and columns."""
    erased = {segment: _erased_users(database, store, segment) for segment in store.segments}
    if stale := [
        segment for segment in store.segments if erased[segment] or store.outdated(segment)
    ]:
        _rewrite(database, store, stale)
    for user in sorted(set(store.manifest.erasing).difference(*erased.values())):
        note(f"{store.folder} has no events of {user!r}, who will be kept out all the same")
    # A run that was killed may have renamed a file without making that last.
    sync(store.folder)
    record(store, replace(store.manifest, ingests=len(store.segments), erasing=[]))


def _erased_users(database: Database, store: Store, segment: Segment) -> set[str]:
    if not store.manifest.erasing:
        return set()
    check_pages(segment.path)
    events = select_segments([segment], segment.layout)
    users = f'select distinct "user" from ({events}) where {store.manifest.being_erased()}'
    return {user for (user,) in database.connection.sql(users).fetchall()}


def _rewrite(database: Database, store: Store, stale: Sequence[Segment]) -> None:
    layout, erased = store.layout, 0
    with locks.rewriting(store.folder), database.progress("Rewriting"):
        # The first file goes last, since other readers take their columns from it.
        for old in reversed(stale):
            events = f"select *, 0 as source from ({store.select([old], layout)})"
            with sorted_events(database, events, layout.keep, old.rows) as batches:
                erased += old.rows - _commit(store, old.number, layout, batches, old.rows).rows
    if erased:
        note(f"erased {erased:,} event{'s' * (erased > 1)} from {store.folder}")


def _commit(
    store: Store, number: int, layout: Layout, batches: Iterable[pa.Table], rows: int
) -> Segment:
    path = store.folder / file_name(number)
    with whole_file(path) as draft:
        write_segment(draft, number, layout, batches, rows)
    sync(store.folder)
    return Segment.at(path.absolute(), number)


def _make_folder(folder: Path) -> None:
    if not folder.exists():
        _make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        sync(folder.parent)
