"""Changing a store. Each step is one rename, and leaves a store that reads right."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from appusage_cli.core.base.errors import DataError, require
from appusage_cli.core.base.feedback import progress
from appusage_cli.core.base.files import sync, whole_file
from appusage_cli.core.logs.database import Database
from appusage_cli.core.logs.sorting import sorted_events
from appusage_cli.core.logs.store import locks
from appusage_cli.core.logs.store.manifest import Manifest
from appusage_cli.core.logs.store.seal import check_pages
from appusage_cli.core.logs.store.segment import Layout, Segment, file_name, select_segments
from appusage_cli.core.logs.store.snapshot import Store, is_store
from appusage_cli.core.logs.store.writer import write_segment

DRAFT = re.compile(r"\.[0-9a-f]{16}\.tmp")


def check_folder(folder: Path) -> None:
    """Refuse to write into anything but a store, an empty folder or a new one."""
    if is_store(folder):
        Manifest.read(folder)
    elif folder.exists():
        require(folder.is_dir(), f"{folder} is not a folder; --store names a folder")
        names = [path.name for path in folder.iterdir()]
        empty = all(name in (locks.LOCK, "lost+found") or DRAFT.fullmatch(name) for name in names)
        # Another ingest may have made the store just now.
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
    stale = [s for s in store.segments if store.outdated(s) or _holds_erased(database, store, s)]
    if stale:
        with locks.rewriting(store.folder), progress("Rewriting") as report:
            # The first file goes last, since other readers take their columns from it.
            for done, segment in enumerate(reversed(stale), 1):
                events = f"select *, 0 as source from ({store.select([segment], store.layout)})"
                batches = sorted_events(database, events, store.layout.keep, segment.rows)
                _commit(store, segment.number, store.layout, batches, segment.rows)
                report(done / len(stale))
    # A run that was killed may have renamed a file without making that last.
    sync(store.folder)
    record(store, replace(store.manifest, ingests=len(store.segments), erasing=[]))


def _holds_erased(database: Database, store: Store, segment: Segment) -> bool:
    if not store.manifest.erasing:
        return False
    check_pages(segment.path)
    events = select_segments([segment], segment.layout)
    found = f"select 1 from ({events}) where {store.manifest.unwanted()} limit 1"
    return bool(database.connection.sql(found).fetchall())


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
