"""`ingest`: adding logs to a store, and forgetting."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path

from appusage_cli.core.base.errors import require
from appusage_cli.core.base.feedback import note
from appusage_cli.core.base.files import PathLike, check_outputs
from appusage_cli.core.base.resources import Resources
from appusage_cli.core.base.table import Table
from appusage_cli.core.logs.database import Database, open_database
from appusage_cli.core.logs.inputs import Inputs, open_inputs
from appusage_cli.core.logs.reading.description import Description
from appusage_cli.core.logs.reading.plans import plan_files
from appusage_cli.core.logs.reading.reader import describe_files
from appusage_cli.core.logs.reading.settings import Reading
from appusage_cli.core.logs.store import changes
from appusage_cli.core.logs.store.adding import add_new
from appusage_cli.core.logs.store.segment import (
    TIE_ORDER,
    Layout,
    converted,
)
from appusage_cli.core.logs.store.settings import Forgetting
from appusage_cli.core.logs.store.snapshot import Store, is_store

COLUMNS = {"file": str, "rows": int, "added": int, "duplicate": int, "ignored": int, "bad": int}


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
        inputs = _keeping_columns(database, inputs, folder)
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
            current, added, barred = add_new(database, current, rows, layout)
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


def _keeping_columns(database: Database, inputs: Inputs, folder: Path) -> Inputs:
    """Keep the columns that the store does, where the files have them, without being asked."""
    stored = Store.read(folder).layout.keep if is_store(folder) and inputs.files else ()
    unasked = [name for name in stored if inputs.layout.stored_name(name) is None]
    # Standard input cannot be looked at twice.
    if unasked and "-" not in inputs.files:
        tables = [p.table for p in plan_files(database, inputs.files, inputs.reading) if p.recipe]
        found = [name for name in unasked if all(table.find(name) for table in tables)]
        keep = (*inputs.reading.keep, *found)
        inputs = replace(inputs, reading=replace(inputs.reading, keep=keep))
    for name in unasked:
        if name not in inputs.reading.keep:
            note(f"these events have no {name!r}, which the store keeps; see --keep")
    return inputs


def _require_zone(store: Store, zone: str | None) -> None:
    """In a second zone, the naive times of an overlapping export would all look new."""
    own = store.layout.zone
    require(
        not own or zone in (None, own),
        f"{store.folder} keeps the zone {own}, not {zone}; drop --tz, or use a store for each zone",
    )
