"""`ingest`: adding logs to a store, and forgetting."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa

from appusage_cli.core.base.arrays import as_numpy
from appusage_cli.core.base.errors import require
from appusage_cli.core.base.feedback import note
from appusage_cli.core.base.files import PathLike, check_outputs
from appusage_cli.core.base.resources import Resources
from appusage_cli.core.base.table import Table
from appusage_cli.core.logs.database import Database, open_database
from appusage_cli.core.logs.events import where
from appusage_cli.core.logs.inputs import open_inputs
from appusage_cli.core.logs.reading.description import Description
from appusage_cli.core.logs.reading.reader import describe_files
from appusage_cli.core.logs.reading.settings import Reading
from appusage_cli.core.logs.sorting import sorted_events
from appusage_cli.core.logs.store import changes
from appusage_cli.core.logs.store.segment import (
    INSTANT,
    TIE_ORDER,
    Layout,
    converted,
    overlap,
    union,
)
from appusage_cli.core.logs.store.settings import Forgetting
from appusage_cli.core.logs.store.snapshot import Store, is_store

COLUMNS = {"file": str, "rows": int, "added": int, "duplicate": int, "ignored": int, "bad": int}
# The `source` of events that the store holds already.
HELD = -1


def ingest(
    files: Sequence[PathLike],
    store: PathLike,
    reading: Reading,
    forgetting: Forgetting,
    resources: Resources,
) -> Table:
    """Add the files' new events, all or none, and say what became of each file's rows."""
    folder = Path(store)
    _check_call(files, folder, reading)
    reading = _in_store_zone(folder, reading)
    with open_database(resources) as database, open_inputs(files, reading) as inputs:
        # Files are read before the lock is taken, so a bad one leaves no trace and holds up no one.
        staged = inputs.stage(database)
        read_as = reduce(Layout.widened, (s.layout for s in inputs.stores), inputs.layout)
        with changes.changing(folder) as current:
            _require_zone(current, reading.tz)
            layout = current.layout.widened(read_as)
            if layout.zone != current.layout.zone and any(s.rows for s in current.segments):
                note(f"{folder} had no zone; its earlier events are now in {layout.zone} too")
            day = forgetting.first_day_kept(layout.zone)
            current = changes.record(current, current.manifest.forgetting(forgetting.users, day))
            rows = converted(staged.select, read_as, layout)
            current, added, barred = _add(database, current, rows, layout)
            changes.settle(database, current)
    results = []
    for source, tally in enumerate(staged.tallies):
        ignored = tally.ignored + barred[source]
        duplicate = tally.rows - added[source] - ignored - tally.bad
        results.append((tally.file, tally.rows, added[source], duplicate, ignored, tally.bad))
    return Table(COLUMNS, results)


def preview(
    files: Sequence[PathLike], store: PathLike | None, reading: Reading, resources: Resources
) -> list[Description]:
    """Say what an ingest would understand of each file, and write nothing."""
    require(files, "name at least one file")
    if store:
        changes.check_folder(Path(store))
        reading = _in_store_zone(Path(store), reading)
    with open_database(resources) as database:
        return describe_files(database, files, replace(reading, bad_rows=None))


def _check_call(files: Sequence[PathLike], folder: Path, reading: Reading) -> None:
    require(files or is_store(folder), f"there is no store at {folder}; name a file to ingest")
    require(TIE_ORDER not in map(str.lower, reading.keep), f"--keep {TIE_ORDER}: the name is taken")
    changes.check_folder(folder)
    check_outputs([reading.bad_rows], [*files, folder])
    for file in files:
        require(Path(file).resolve() != folder.resolve(), f"{file} is the store itself")


def _in_store_zone(folder: Path, reading: Reading) -> Reading:
    if not is_store(folder):
        return reading
    store = Store.read(folder)
    _require_zone(store, reading.tz)
    return replace(reading, tz=store.layout.zone or reading.tz)


def _require_zone(store: Store, zone: str | None) -> None:
    """In a second zone, the naive times of an overlapping export would all look new."""
    own = store.layout.zone
    require(
        not own or zone in (None, own),
        f"{store.folder} keeps the zone {own}, not {zone}; drop --tz, or use a store for each zone",
    )


def _add(
    database: Database, store: Store, rows: str, layout: Layout
) -> tuple[Store, Counter[int], Counter[int]]:
    """Commit the new rows. Count, per source, those added and those barred as forgotten."""
    barred = store.manifest.barred(rows)
    refused = f"select source, count(*) from ({rows}) where {barred} group by source"
    kept_out = Counter(dict(database.connection.sql(refused).fetchall()))
    if kept_out:
        note(f"ignored {kept_out.total():,} of the rows, which the store was told to forget")
    rows = f"from ({rows}) where not {barred}"
    bounds = f"select count(*), coalesce(min({INSTANT}), 0), coalesce(max({INSTANT}), -1) + 1"
    size, start, stop = database.connection.sql(f"{bounds} from ({rows})").fetchall()[0]
    with_held = union([rows, *_held(database, store, rows, range(start, stop), layout)])
    added: Counter[int] = Counter()
    batches = _new(sorted_events(database, with_held, layout.keep, size), added)
    first = next(batches, None)
    if first is not None or layout != store.layout or not store.segments:
        store = changes.append(store, layout, chain([first] if first else [], batches), size)
    return store, added, kept_out


def _held(database: Database, store: Store, rows: str, moments: range, layout: Layout) -> list[str]:
    """SQL for the stored events that the rows may repeat. Files of other days are not opened."""
    segments = [
        s for s in store.segments if overlap(s.instants, moments) or store.moved(s, layout.zone)
    ]
    if not segments:
        return []
    key = f'hash("user", app, {INSTANT})'
    database.connection.execute(
        f"""create temp table held as
            from ({store.select(segments, layout)})
            where {INSTANT} >= {moments.start} and {INSTANT} < {moments.stop}
              and {key} in (select {key} from ({rows}))"""
    )
    return [f"select *, {HELD} as source from held"]


def _new(batches: Iterator[pa.Table], added: Counter[int]) -> Iterator[pa.Table]:
    for events in filter(len, batches):
        sources = as_numpy(events["source"])
        new = sources != HELD
        if new.any():
            counts = np.bincount(sources[new])
            added.update({int(source): int(counts[source]) for source in np.flatnonzero(counts)})
            yield where(events, new)
