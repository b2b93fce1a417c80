"""From files to staged events: open each file, read and check its rows, and count them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from appusage_cli.core.database import Database
from appusage_cli.core.events.schema import no_events
from appusage_cli.core.readers import row_counts
from appusage_cli.core.readers.fields import Batch, batches
from appusage_cli.core.readers.filters import AppRules
from appusage_cli.core.readers.inputs import InputFile, open_files
from appusage_cli.core.readers.presets import GENERIC
from appusage_cli.core.readers.row_counts import FileResult, problem
from appusage_cli.core.readers.settings import DateOrder, Reading
from appusage_cli.core.readers.sources import expand
from appusage_cli.core.readers.staging import StagedBatch, newest_first, stage
from appusage_cli.core.storage import PathLike, storage_for
from appusage_cli.core.util.errors import DataError
from appusage_cli.core.util.feedback import note, progress
from appusage_cli.core.util.sql import identifier

ROWS_PER_SOURCE = 2**40
FIRST_ROWS = 5


@dataclass(frozen=True)
class FileRowCounts:
    """What became of one file's rows; the rest are good."""

    file: str
    rows: int
    ignored: int
    bad: int


@dataclass(frozen=True)
class Description:
    file: str
    format: str
    """Such as `TSV in utf-16`."""
    preset: str | None
    columns: dict[str, str]
    """By role (`user`, `app`, `time`, `zone`, a kept name), where its values come from."""
    time_format: str
    date_order: DateOrder | None
    """None where no date leaves room for doubt."""
    zone: str
    """Which clock the times are shown on, in words."""
    ignore_list: tuple[str, ...]
    rows: int
    ignored: int
    bad: int
    problem: str | None
    """The error with which its bad rows would stop a real run."""
    first_rows: list[tuple[str, str | None, datetime]]
    """User, app and local time."""


@dataclass(frozen=True)
class StagedFiles:
    database: Database
    stages: list[StagedBatch]
    results: list[FileResult]
    apps: AppRules

    @property
    def counts(self) -> list[FileRowCounts]:
        """By `source`."""
        return [FileRowCounts(r.file.name, r.rows, r.ignored, r.bad) for r in self.results]

    def select(self, *, ordered: bool = True) -> str:
        """SQL for the good rows as events, duplicates included. It is cheap to run again.

        If `ordered`, `position` grows in the order in which ties happened, across files too.
        """
        selects = [
            _events(each, _reversed(self.database, each, self.results) if ordered else [])
            for each in self.stages
        ]
        return _union(selects, self.apps)


def stage_files(database: Database, paths: Sequence[PathLike], reading: Reading) -> StagedFiles:
    """Read files, folders, globs or `-` into the database, checking every row."""
    apps = AppRules(reading)
    stages, results = _read(database, open_files(database, paths, reading), apps)
    _judge(database, results, reading)
    return StagedFiles(database, stages, results, apps)


def shared_columns(
    database: Database, paths: Sequence[PathLike], reading: Reading, names: Sequence[str]
) -> list[str]:
    """Those of the names that every file has a column for. A look at a pipe would use it up."""
    if not all(s.path and storage_for(s.path).is_file(s.path) for s in expand(paths)):
        return []
    tables = [file.table for file in open_files(database, paths, reading) if file.spec]
    return [name for name in names if all(table.find(name) for table in tables)]


def describe_files(
    database: Database, paths: Sequence[PathLike], reading: Reading
) -> list[Description]:
    """Read the files through, and say what was understood of each. Bad rows stop nothing."""
    apps = AppRules(reading)
    _, results = _read(database, open_files(database, paths, reading), apps)
    return [
        _describe(database, r, apps, _union([_events(r.stage, [])] if r.stage else [], apps))
        for r in results
    ]


def _read(
    database: Database, files: list[InputFile], apps: AppRules
) -> tuple[list[StagedBatch], list[FileResult]]:
    stages: list[StagedBatch] = []
    with progress("Reading") as report:
        for batch in batches(files, apps.reading, apps):
            stages += stage(database, batch)
            report(sum(len(each.batch.files) for each in stages) / len(files))
    return stages, row_counts.count_rows(database, files, stages)


def _judge(database: Database, results: list[FileResult], reading: Reading) -> None:
    """Stop at bad rows, or tell of them and of whatever else was assumed."""
    if reading.bad_rows:
        row_counts.write_bad_rows(database, results, reading.bad_rows)
    for result in results:
        if problem := row_counts.problem(database, result, reading):
            raise DataError(problem)
    if skipped := sum((result.causes for result in results), Counter[str]()):
        note(f"skipped bad rows: {row_counts.causes(skipped)}")
    if names := [r.file.name for r in results if r.ignored and not r.good and not reading.where]:
        note(f"every row of {_some(names)} was ignored; ingest --dry-run shows by which rules")
    if names := [result.file.name for result in results if result.in_utc]:
        note(f"the times in {_some(names)} carry no zone and are shown in UTC; see --tz")


def _some(names: list[str]) -> str:
    return f"{names[0]} and {len(names) - 1:,} more" if len(names) > 1 else names[0]


def _reversed(database: Database, stage: StagedBatch, results: list[FileResult]) -> list[int]:
    sizes = {file.source: results[file.source].rows for file in stage.batch.files}
    return newest_first(database, stage, sizes)


def _events(stage: StagedBatch, reversed_sources: list[int]) -> str:
    place = "ordinal"
    if reversed_sources:
        place = f"if(source in {reversed_sources}, {ROWS_PER_SOURCE - 1} - ordinal, ordinal)"
    return f"""select {_public(stage.batch)}, source,
                      source::bigint * {ROWS_PER_SOURCE} + {place} as position
               from ({stage.rows}) where not ignored and cause is null"""


def _public(batch: Batch) -> str:
    return ", ".join(f'"{inner}" as {identifier(name)}' for name, inner in batch.outputs().items())


def _union(selects: list[str], apps: AppRules) -> str:
    return apps.renamed(" union all ".join(selects) or no_events(apps.reading.keep))


def _describe(database: Database, result: FileResult, apps: AppRules, events: str) -> Description:
    """`events` selects the good rows of the result's stage."""
    file, reading = result.file, apps.reading
    spec = file.spec
    preset = spec.preset if spec else GENERIC
    first_rows = database.connection.sql(
        f"""select "user", app, "time", utc_offset, zone from ({events})
            where source = {file.source} order by position limit {FIRST_ROWS}"""
    ).fetchall()
    return Description(
        file=file.name,
        format=file.table.describe(),
        preset=None if preset.name == GENERIC.name else preset.name,
        columns=_columns(file),
        time_format=str(spec.time_format) if spec else "",
        date_order=result.stage.date_orders.get(file.source) if result.stage else None,
        zone=_zone(first_rows[0][3], first_rows[0][4], reading.tz) if first_rows else "",
        ignore_list=apps.ignored(preset),
        rows=result.rows,
        ignored=result.ignored,
        bad=result.bad,
        problem=problem(database, result, reading),
        first_rows=[row[:3] for row in first_rows],
    )


def _columns(file: InputFile) -> dict[str, str]:
    if not file.spec:
        return {}
    preset = file.spec.preset
    nameless = not preset.user or preset.user_optional
    columns = {
        "user": ", else ".join([*preset.user, *([f"the name {file.user!r}"] if nameless else [])]),
        "app": ", else ".join(preset.app) or "none",
        "time": " and ".join(preset.date + preset.time + preset.half_day),
        "zone": ", else ".join(preset.zone + preset.offset),
        "launches": preset.kind and f"{preset.kind[0]} is {' or '.join(preset.launches)}",
    }
    return {role: text for role, text in columns.items() if text} | dict(file.spec.named)


def _zone(utc_offset: int | None, zone: str | None, tz: str | None) -> str:
    if utc_offset is None:
        return "local times, as written"
    if zone is None:
        return "instants, shown in UTC for want of --tz"
    return f"instants, shown in {zone}" if zone == tz else f"each row's own, first {zone}"
