"""`ingest`: adding to a store the events that it does not hold yet, and forgetting."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa

from appusage_cli.core.database import Database, open_database
from appusage_cli.core.dataset.dataset import Dataset
from appusage_cli.core.events.duplicates import without_duplicates
from appusage_cli.core.events.schema import INSTANT, in_zone, no_events
from appusage_cli.core.events.sorting import sorted_rows
from appusage_cli.core.readers.pipeline import Description, describe_files, shared_columns
from appusage_cli.core.readers.settings import Reading
from appusage_cli.core.readers.sources import may_be_log
from appusage_cli.core.storage import PathLike, storage_for
from appusage_cli.core.store.segment import Part, StoreSchema, overlap
from appusage_cli.core.store.settings import Forgetting
from appusage_cli.core.store.store import Store, is_store
from appusage_cli.core.store.writer import StoreWriter, check_store_folder, open_writer
from appusage_cli.core.tables import Table
from appusage_cli.core.util.arrays import as_numpy
from appusage_cli.core.util.arrow import filter_rows
from appusage_cli.core.util.errors import require
from appusage_cli.core.util.feedback import note
from appusage_cli.core.util.sql import union_all
from appusage_cli.core.util.workers import Resources

COLUMNS = {"file": str, "rows": int, "added": int, "duplicate": int, "ignored": int, "bad": int}
# The `source` of events that the store holds already.
STORED = -1
DUPLICATE_KEY = f'hash("user", {INSTANT})'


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
    files, reading = list(_without_store(files, folder)), _in_store_zone(folder, reading)
    with open_database(resources) as database, Dataset(files, reading) as dataset:
        # Files are read before the lock is taken, so a bad one leaves no trace and holds up no one.
        staged = dataset.stage(database, _columns_to_keep(database, dataset, folder))
        events, row_counts = staged.select(), staged.counts
        with open_writer(folder) as writer:
            _require_zone(writer.store, reading.tz)
            schema = _new_schema(writer.store, dataset, staged.schema)
            if schema.zone and not staged.schema.zone:
                events = in_zone(events, schema.zone)
            _record_forgetting(writer, dataset, forgetting, schema.zone)
            events, barred = _without_forgotten(database, writer.store, events)
            added = _add_new(database, writer, events, schema)
            writer.settle(database)
    rows = []
    for source, counts in enumerate(row_counts):
        ignored = counts.ignored + barred[source]
        duplicate = counts.rows - added[source] - ignored - counts.bad
        rows.append((counts.file, counts.rows, added[source], duplicate, ignored, counts.bad))
    return Table(COLUMNS, rows)


def preview(
    files: Sequence[PathLike], store: PathLike | None, reading: Reading, resources: Resources
) -> list[Description]:
    """Say what an ingest would understand of each file, and write nothing."""
    require(files, "name at least one file")
    if store:
        folder = Path(store)
        check_store_folder(folder)
        files, reading = list(_without_store(files, folder)), _in_store_zone(folder, reading)
    for file in files:
        require(not is_store(file), f"{file} is a store, and --dry-run shows how files are read")
    with open_database(resources) as database:
        return describe_files(database, files, replace(reading, bad_rows=None))


def _check_call(files: Sequence[PathLike], folder: Path, reading: Reading) -> None:
    require(files or is_store(folder), f"there is no store at {folder}; name a file to ingest")
    check_store_folder(folder)
    reading.check_paths([*files, folder])
    given = {storage_for(file).resolve(file) for file in files}
    require(given != {storage_for(folder).resolve(folder)}, f"{folder} is the store itself")


def _without_store(files: Iterable[PathLike], folder: Path) -> Iterator[PathLike]:
    """`ingest .` or `ingest *` would meet the store from the second night on."""
    store = storage_for(folder).resolve(folder)
    for file in files:
        storage = storage_for(file)
        place = storage.resolve(file)
        if file and place in store.parents and storage.exists(store):
            entries = (entry for entry in storage.entries(file) if may_be_log(str(entry)))
            yield from _without_store(entries, folder)
        elif place != store:
            yield file


def _in_store_zone(folder: Path, reading: Reading) -> Reading:
    if not is_store(folder):
        return reading
    store = Store.read(folder)
    _require_zone(store, reading.tz)
    return replace(reading, tz=store.schema.zone or reading.tz)


def _require_zone(store: Store, zone: str | None) -> None:
    """In a second zone, the naive times of an overlapping export would all look new."""
    own = store.schema.zone
    require(
        not own or zone in (None, own),
        f"{store.folder} keeps the zone {own}, not {zone}; drop --tz, or use a store for each zone",
    )


def _columns_to_keep(database: Database, dataset: Dataset, folder: Path) -> list[str]:
    """The store's kept columns that the files have, and that `--keep` does not name."""
    if not (dataset.files and is_store(folder)):
        return []
    asked = StoreSchema(keep=dataset.reading.keep)
    unasked = [name for name in Store.read(folder).schema.keep if not asked.keeps(name)]
    found = shared_columns(database, dataset.files, dataset.reading, unasked) if unasked else []
    for name in unasked:
        if name not in found:
            note(f"these events have no {name!r}, which the store keeps; see --keep")
    return found


def _new_schema(store: Store, dataset: Dataset, read_as: StoreSchema) -> StoreSchema:
    schema = store.schema.widened(read_as.of_part(Part.LAUNCHES))
    for merged in dataset.stores:
        schema = schema.widened(StoreSchema(keep=merged.schema.keep))
    if schema.zone != store.schema.zone and any(segment.rows for segment in store.segments):
        note(f"{store.folder} had no zone; its earlier events are now in {schema.zone} too")
    return schema


def _record_forgetting(
    writer: StoreWriter, dataset: Dataset, forgetting: Forgetting, zone: str | None
) -> None:
    forgotten = writer.store.forgotten
    for merged in dataset.stores:
        forgotten = forgotten.with_hashes(merged.forgotten.hashes)
    forgotten = forgotten.with_users(forgetting.users)
    writer.forget(forgotten.with_days_before(forgetting.first_day_kept(zone)))


def _without_forgotten(database: Database, store: Store, events: str) -> tuple[str, Counter[int]]:
    """The events that may go in, and how many of each source may not."""
    barred = store.forgotten.is_barred(events)
    counts = f"select source, count(*) from ({events}) where {barred} group by source"
    kept_out = Counter(dict(database.connection.sql(counts).fetchall()))
    if kept_out:
        note(f"ignored {kept_out.total():,} of the rows, which the store was told to forget")
    return f"from ({events}) where not {barred}", kept_out


def _add_new(
    database: Database, writer: StoreWriter, events: str, schema: StoreSchema
) -> Counter[int]:
    """Commit the events that are no duplicates, and count them by source."""
    store, added = writer.store, Counter[int]()
    bounds = f"select count(*), coalesce(min({INSTANT}), 0), coalesce(max({INSTANT}), -1) + 1"
    rows, start, stop = database.connection.sql(f"{bounds} from ({events})").fetchall()[0]
    stored = _stored_candidates(database, store, events, range(start, stop), schema)
    columns = [*schema.columns, "source"]
    with sorted_rows(database, union_all([events, stored]), columns, rows) as batches:
        new = _not_stored(without_duplicates(batches), added)
        first = list(islice(new, 1))
        if first or schema != store.schema or not store.segments:
            writer.append(schema, chain(first, new), rows)
    return added


def _stored_candidates(
    database: Database, store: Store, events: str, instants: range, schema: StoreSchema
) -> str:
    """SQL for the stored events that new ones may repeat. Files of other days are not opened."""
    segments = [
        segment
        for segment in store.segments
        if overlap(segment.instants, instants) or store.is_shifted(segment, schema.zone)
    ]
    if not segments:
        return no_events(schema.keep)
    database.connection.execute(
        f"""create temp table candidates as
            select * replace ({STORED} as source) from ({store.select(segments, schema)})
            where {INSTANT} >= {instants.start} and {INSTANT} < {instants.stop}
              and {DUPLICATE_KEY} in (select {DUPLICATE_KEY} from ({events}))"""
    )
    return "from candidates"


def _not_stored(batches: Iterator[pa.Table], added: Counter[int]) -> Iterator[pa.Table]:
    for events in batches:
        sources = as_numpy(events["source"])
        new = sources != STORED
        if new.any():
            counts = np.bincount(sources[new])
            added.update({int(source): int(counts[source]) for source in np.flatnonzero(counts)})
            yield filter_rows(events, new)
