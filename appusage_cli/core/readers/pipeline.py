"""From files to staged events: open each file, read and check its rows, and count them."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import TypeVar

import duckdb

from appusage_cli.core.database import Database
from appusage_cli.core.events.schema import no_events, optional_fields, select_list
from appusage_cli.core.readers import row_counts
from appusage_cli.core.readers.fields import Batch, batches
from appusage_cli.core.readers.filters import AppRules
from appusage_cli.core.readers.inputs import InputFile, blames_the_file, open_files
from appusage_cli.core.readers.presets import GENERIC
from appusage_cli.core.readers.row_counts import FileResult, problem
from appusage_cli.core.readers.settings import DateOrder, Reading
from appusage_cli.core.readers.sources import expand
from appusage_cli.core.readers.staging import StagedBatch, in_place, newest_first, stage
from appusage_cli.core.storage import PathLike, storage_for
from appusage_cli.core.util.errors import DataError
from appusage_cli.core.util.feedback import note, progress
from appusage_cli.core.util.sql import identifier

T = TypeVar("T")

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


class StagedFiles:
    """Files, folders, globs or `-` as SQL. Every row is checked when it is first asked for."""

    def __init__(self, database: Database, paths: Sequence[PathLike], reading: Reading) -> None:
        self.database, self.apps = database, AppRules(reading)
        self.files = open_files(database, paths, reading)

    @property
    def counts(self) -> list[FileRowCounts]:
        """By `source`."""
        _, results = self._copy
        return [FileRowCounts(r.file.name, r.rows, r.ignored, r.bad) for r in results]

    @cached_property
    def fields(self) -> tuple[str, ...]:
        """The optional fields that may be set. The others are null in every row."""
        groups = batches(self.files, self.apps.reading, self.apps)
        return optional_fields(*(batch.optional_fields for batch in groups))

    @property
    def has_dates_only(self) -> bool:
        """Elsewhere a row with no time of day is a bad row."""
        return any(file.spec.time_format.dates_only for file in self.files if file.spec)

    def select(self, *, ordered: bool = True) -> str:
        """SQL for the good rows as events, duplicates included. It is cheap to run again.

        If `ordered`, `position` grows in the order in which ties happened, across files too.
        """
        stages, results = self._copy
        selects = [
            _events(each, _reversed(self.database, each, results) if ordered else [])
            for each in stages
        ]
        return _union(selects, self.apps)

    def scan(self, query: Callable[[str], T]) -> T:
        """Hand `query` the unordered `select`, to run once.

        A copy of the rows would double the time and memory of a single pass, so files that look
        clean are read in place. If a row proves otherwise, `query` starts again on the copy.
        """
        groups = batches(self.files, self.apps.reading, self.apps)
        if "_copy" not in vars(self) and groups and all(map(_needs_no_copy, groups)):
            try:
                selects = [_events(_uncopied(self.database, batch), []) for batch in groups]
                result = query(_union(selects, self.apps))
            except duckdb.Error as error:
                if not blames_the_file(error):
                    raise
            else:
                results = [FileResult(f, in_utc=_is_in_utc(b)) for b in groups for f in b.files]
                _judge(self.database, results, self.apps.reading)
                return result
        return query(self.select(ordered=False))

    @cached_property
    def _copy(self) -> tuple[list[StagedBatch], list[FileResult]]:
        with self.database.progress("Reading"):
            stages, results = _read(self.database, self.files, self.apps)
        _judge(self.database, results, self.apps.reading)
        return stages, results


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


def _needs_no_copy(batch: Batch) -> bool:
    """Whether all that must be known or told of a batch is known before its rows are read."""
    preset, kind = batch.spec.preset, batch.spec.time_format.kind
    zoned = preset.zone or preset.offset or preset.clock == "local"
    zoned = zoned or kind in ("iso with offset", "pattern")
    return bool(batch.spec.scan and kind != "text" and (batch.reading.tz or not zoned))


def _is_in_utc(batch: Batch) -> bool:
    time_format = batch.spec.time_format
    instants = time_format.utc or batch.spec.preset.clock == "utc"
    return instants and not (time_format.zone or batch.reading.tz)


def _uncopied(database: Database, batch: Batch) -> StagedBatch:
    rows = batch.trusted(in_place(database, batch)).sql
    return StagedBatch(batch, f"select *, 0 as ordinal, null as cause from ({rows})", {})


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
    columns = {name: identifier(inner) for name, inner in batch.outputs().items()}
    return select_list(columns, batch.reading.keep)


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
