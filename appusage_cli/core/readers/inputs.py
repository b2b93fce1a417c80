"""Opening each input file, and settling from its first rows how it will be read."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import duckdb

from appusage_cli.core.database import Database, is_failed_write
from appusage_cli.core.events.schema import ROLES
from appusage_cli.core.readers import names
from appusage_cli.core.readers.columns import column_for, match_columns, missing_column
from appusage_cli.core.readers.formats.table import RawTable, Scan
from appusage_cli.core.readers.opening import open_tables
from appusage_cli.core.readers.presets import GENERIC, Preset
from appusage_cli.core.readers.settings import Reading
from appusage_cli.core.readers.sources import expand, stem, unpack
from appusage_cli.core.readers.times.detect import TimeFormat, detect_time_format, parse_time_format
from appusage_cli.core.readers.where import columns_of
from appusage_cli.core.storage import STANDARD_INPUT, PathLike
from appusage_cli.core.util.errors import DataError, require
from appusage_cli.core.util.feedback import note

SOLE_USER = "me"
USER_KEYS = ("user", "user_id", "userId", "uid", "username")


@dataclass(frozen=True)
class ReadSpec:
    """All that the SQL for a file depends on. Files with equal specs are read together."""

    preset: Preset
    time_format: TimeFormat
    named: tuple[tuple[str, str], ...]
    """The names that `--keep` and `--where` use, each with its column."""
    trim: bool
    scan: Scan | None

    @property
    def columns(self) -> list[str]:
        preset = self.preset
        roles = preset.user, preset.app, preset.time, preset.date, preset.zone, preset.offset
        groups = *roles, preset.half_day, preset.kind, *(apps for _, apps in preset.app_by_kind)
        used = [column for group in groups for column in group]
        return list(dict.fromkeys(used + [column for _, column in self.named]))


@dataclass(frozen=True)
class InputFile:
    source: int
    table: RawTable
    spec: ReadSpec | None
    """None if the file has no rows."""
    user: str
    """For rows that name none."""

    @property
    def name(self) -> str:
        return self.table.file.name


def open_files(database: Database, paths: Sequence[PathLike], reading: Reading) -> list[InputFile]:
    sources = expand(paths)
    if reading.bad_rows:
        # A link in a folder may lead anywhere.
        reading.check_paths(source.path for source in sources)
    inputs: list[InputFile] = []
    for file in (file for source in sources for file in unpack(source, database.scratch)):
        with reading_errors(file.name):
            for table in open_tables(file, database, reading):
                spec = None if _has_no_rows(table) else _read_spec(table, reading)
                user = _user_name(table.file.name, reading)
                inputs.append(InputFile(len(inputs), table, spec, user))
                table.forget_head()
    _check_users(inputs, reading)
    _check_sparse_names(inputs, reading)
    return inputs


def _has_no_rows(table: RawTable) -> bool:
    """A lone line that names no time is not a header, but perhaps a server's complaint."""
    timed = [column for column in table.columns if names.is_time_like(column)]
    return table.empty and (not table.columns or (bool(timed) and len(table.columns) > 1))


def _read_spec(table: RawTable, reading: Reading) -> ReadSpec:
    preset = match_columns(table, reading)
    named = {name: column_for(table, name, "--keep") for name in reading.keep}
    for name in columns_of(reading.condition):
        if table.find(name) or name.lower() not in ROLES:
            named[name] = column_for(table, name, "--where")
    time_format = _time_format(table, preset, reading.time_format or preset.time_format)
    trim = table.padded is not None and (table.padded or preset.name == GENERIC.name)
    return ReadSpec(preset, time_format, tuple(named.items()), trim, table.scan)


def _time_format(table: RawTable, preset: Preset, time_format: str | None) -> TimeFormat:
    column = preset.time[0]
    if column in table.typed_times and not preset.date:
        zone = table.typed_times[column]
        return TimeFormat("typed", utc=bool(zone), zone=None if zone == "UTC" else zone)
    if time_format:
        return parse_time_format(time_format)
    return TimeFormat("text") if preset.date else detect_time_format(table.sample(column))


def _user_name(file: str, reading: Reading) -> str:
    template = reading.user_name or SOLE_USER
    if "{" not in template:
        return template
    require(
        file != STANDARD_INPUT, "standard input has no name; give --user-name the user's own name"
    )
    path = Path(file).absolute()
    parts = {"{file}": stem(path), "{folder}": stem(path.parent.resolve()) or "/"}
    return re.sub(r"\{file\}|\{folder\}", lambda match: parts[match[0]], template)


def _check_users(inputs: list[InputFile], reading: Reading) -> None:
    presets = {file: file.spec.preset for file in inputs if file.spec}
    nameless = [file for file, preset in presets.items() if not preset.user or preset.user_optional]
    if reading.user_name:
        if presets and not nameless:
            note("--user-name has no effect, as every file names its users")
    elif len(nameless) > 1:
        raise DataError(
            f"{nameless[0].name} and {nameless[1].name} name no user, and may be one person or two"
            "\nPass --user-name NAME for one, or --user-name '{file}' or '{folder}' for one each."
        )
    elif nameless and presets[nameless[0]].name == GENERIC.name:
        _check_sole_user(nameless[0].table, presets[nameless[0]])


def _check_sole_user(table: RawTable, preset: Preset) -> None:
    """Many people must not pass for one, as where a JSON file starts before anyone signs in."""
    for line, _, users in table.records(USER_KEYS, preset.dialect) if table.sparse else ():
        if key := next(compress(USER_KEYS, users), None):
            raise DataError(
                f"{table.file.name}, {table.unit} {line} has a user, unlike the first rows; "
                f"pass --user-col {key}"
            )
    used = {"", *preset.app, *preset.time, *preset.date, *preset.half_day, *preset.zone}
    if not used.issuperset(table.columns):
        note(
            f"{table.file.name} has no column known to hold users, so all its rows are "
            f"{SOLE_USER!r}; pass --user-col if it has one"
        )


def _check_sparse_names(inputs: list[InputFile], reading: Reading) -> None:
    """A key may be missing from any one JSON file, but one missing from all is a slip."""
    read = [(file.table, file.spec) for file in inputs if file.spec]
    if not read or not all(table.sparse for table, _ in read):
        return
    wanted = {name: f"--{role}-col" for role, name in reading.chosen_columns.items()}
    wanted |= {
        name: "--keep" if name in reading.keep else "--where" for name, _ in read[0][1].named
    }
    for name, flag in wanted.items():
        rows = (row for table, spec in read for row in table.records([name], spec.preset.dialect))
        if not any(table.find(name) for table, _ in read) and not any(any(r[2]) for r in rows):
            raise missing_column(read[0][0], name, flag)


def blames_the_file(error: BaseException | None) -> bool:
    others = duckdb.OutOfMemoryException, duckdb.InterruptException, duckdb.FatalException
    if not isinstance(error, duckdb.Error):
        return False
    return not (isinstance(error, others) or is_failed_write(error))


@contextmanager
def reading_errors(name: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise DataError(f"{name} is cut short or in another encoding; pass --encoding") from error
    except duckdb.Error as error:
        if not blames_the_file(error):
            raise
        cause = str(error).partition("\n")[0].rpartition("Error: ")[2]
        raise DataError(f"cannot read {name}, which may be damaged: {cause[:200]}") from error
