"""`ingest`: adding logs to a store, and forgetting."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from appusage_cli.core.base.errors import require
from appusage_cli.core.base.feedback import note
from appusage_cli.core.base.files import PathLike
from appusage_cli.core.base.resources import Resources
from appusage_cli.core.base.table import Table
from appusage_cli.core.logs.database import Database, open_database
from appusage_cli.core.logs.inputs import Inputs, open_inputs
from appusage_cli.core.logs.reading.description import Description
from appusage_cli.core.logs.reading.plans import plan_files
from appusage_cli.core.logs.reading.reader import describe_files
from appusage_cli.core.logs.reading.settings import Reading
from appusage_cli.core.logs.reading.sources import expand, may_be_log
from appusage_cli.core.logs.store import changes
from appusage_cli.core.logs.store.adding import add_new
from appusage_cli.core.logs.store.segment import TIE_ORDER, Layout, converted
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
    files, reading = list(_around(files, folder)), _in_store_zone(folder, reading)
    with open_database(resources) as database, open_inputs(files, reading) as inputs:
        inputs = _keeping_columns(database, inputs, folder)
        # Files are read before the lock is taken, so a bad one leaves no trace and holds up no one.
        staged = inputs.stage(database)
        with changes.changing(folder) as current:
            _require_zone(current, reading.tz)
            added, barred = _change(database, current, inputs, staged.select, forgetting)
    results = []
    for source, tally in enumerate(staged.tallies):
        ignored = tally.ignored + barred[source]
        duplicate = tally.rows - added[source] - ignored - tally.bad
        results.append((tally.file, tally.rows, added[source], duplicate, ignored, tally.bad))
    return Table(COLUMNS, results)


def _change(
    database: Database, store: Store, inputs: Inputs, select: str, forgetting: Forgetting
) -> tuple[Counter[int], Counter[int]]:
    read_as, manifest = inputs.layout, store.manifest
    for merged in inputs.stores:
        read_as = read_as.widened(Layout(keep=merged.layout.keep))
        manifest = manifest.barring(merged.manifest.forgotten)
    layout = store.layout.widened(read_as)
    if layout.zone != store.layout.zone and any(segment.rows for segment in store.segments):
        note(f"{store.folder} had no zone; its earlier events are now in {layout.zone} too")
    day = forgetting.first_day_kept(layout.zone)
    store = changes.record(store, manifest.forgetting(forgetting.users, day))
    store, added, barred = add_new(database, store, converted(select, read_as, layout), layout)
    changes.settle(database, store)
    return added, barred


def preview(
    files: Sequence[PathLike], store: PathLike | None, reading: Reading, resources: Resources
) -> list[Description]:
    """Say what an ingest would understand of each file, and write nothing."""
    require(files, "name at least one file")
    if store:
        changes.check_folder(Path(store))
        files, reading = list(_around(files, Path(store))), _in_store_zone(Path(store), reading)
    for file in files:
        require(not is_store(file), f"{file} is a store, and --dry-run shows how files are read")
    with open_database(resources) as database:
        return describe_files(database, files, replace(reading, bad_rows=None))


def _check_call(files: Sequence[PathLike], folder: Path, reading: Reading) -> None:
    require(files or is_store(folder), f"there is no store at {folder}; name a file to ingest")
    require(TIE_ORDER not in map(str.lower, reading.keep), f"--keep {TIE_ORDER}: the name is taken")
    changes.check_folder(folder)
    reading.check_paths([*files, folder])
    given = {Path(file).resolve() for file in files}
    require(given != {folder.resolve()}, f"{folder} is the store itself")


def _around(files: Iterable[PathLike], folder: Path) -> Iterator[PathLike]:
    """Without the store, which `ingest .` or `ingest *` would meet from the second night on."""
    store = folder.resolve()
    for file in files:
        place = Path(file).resolve()
        if file and place in store.parents and store.exists():
            entries = (entry for entry in sorted(Path(file).iterdir()) if may_be_log(str(entry)))
            yield from _around(entries, folder)
        elif place != store:
            yield file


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
    # A look at a pipe would use up its rows.
    if unasked and all(source.path and source.path.is_file() for source in expand(inputs.files)):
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
