"""The SQL that makes each field of an event from a file's cells, and says why a row is bad."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from appusage_cli.core.events.schema import FIELD_NAMES, kept_column
from appusage_cli.core.readers.filters import AppRules
from appusage_cli.core.readers.formats.table import NOT_DATA
from appusage_cli.core.readers.inputs import InputFile, ReadSpec
from appusage_cli.core.readers.presets import Columns
from appusage_cli.core.readers.settings import Reading
from appusage_cli.core.readers.times.clock import add_clock
from appusage_cli.core.readers.times.local import add_local_time
from appusage_cli.core.readers.where import Column, Value, columns_of
from appusage_cli.core.util.sql import Query, identifier, literal, sql_list

UNREADABLE_TIME = "unreadable time"
OUT_OF_RANGE = "time out of range"
STAMP = "stamp::varchar"
LAST_TICK = "23:59:59.999999"
MIDNIGHT = r"[ T]0?0:00(:00(\.0+)?)?$"


class Check(NamedTuple):
    cause: str
    test: str
    """SQL that is true of a good row."""
    value: str = "null::varchar"


HAS_STAMP = Check("no time", f"trim({STAMP}) <> ''")
HAS_CLOCK = Check(UNREADABLE_TIME, "clock is not null", STAMP)


@dataclass(frozen=True)
class CellReader:
    """SQL from the cells `c0`, `c1`, ... to the `source`, `user`, `app` and `stamp` of each row."""

    files: Sequence[InputFile]
    spec: ReadSpec
    trim_names: bool

    def query(self, cells: str) -> Query:
        query, preset = Query(cells), self.spec.preset
        sources = [file.source for file in self.files]
        if len(sources) == 1:
            query.fix(source=str(sources[0]))
        elif sources[-1] - sources[0] == len(sources) - 1:
            query.add(source=f"file_index::integer + {sources[0]}")
        else:
            query.add(source=f"{sources}[file_index::bigint + 1]")
        query.add(kind_text=self.first(preset.kind))
        query.add(kind="lower(trim(kind_text))")
        query.add(
            user=self._user(),
            app=self._app(),
            stamp=self._stamp(),
            zone_text=self.first(preset.zone),
            offset_text=self.first(preset.offset),
        )
        return query

    def first(self, columns: Columns) -> str:
        """The first of the columns that is not empty, as text."""
        values = [f"nullif({self._text(column, self.spec.trim)}, '')" for column in columns]
        return f"coalesce({', '.join(values)})" if values else "null::varchar"

    def _cell(self, column: str) -> str:
        return f"c{self.spec.columns.index(column)}"

    def _text(self, column: str, trim: bool) -> str:
        text = f"{self._cell(column)}::varchar"
        return f"if(contains({text}, ' '), trim({text}, ' '), {text})" if trim else text

    def _name(self, columns: Columns) -> str:
        """A lone column is passed on as it is, with no copy: an empty name is a fault anyway."""
        return self._text(columns[0], self.trim_names) if len(columns) == 1 else self.first(columns)

    def _user(self) -> str:
        preset, names = self.spec.preset, [file.user for file in self.files]
        if preset.user and not preset.user_optional:
            return self._name(preset.user)
        by_file = f"{sql_list(names)}[file_index::bigint + 1]"
        name = literal(names[0]) if len(set(names)) == 1 else by_file
        return f"coalesce({self.first(preset.user)}, {name})" if preset.user else name

    def _app(self) -> str:
        preset = self.spec.preset
        if not preset.app_by_kind:
            return self._name(preset.app)
        cases = (f"when {literal(kind)} then {self.first(c)}" for kind, c in preset.app_by_kind)
        usual = self._name(preset.app)
        return f"case kind {' '.join(cases)} else {usual} end"

    def _stamp(self) -> str:
        preset = self.spec.preset
        if preset.date:
            date = f"regexp_replace({self.first(preset.date)}, '{MIDNIGHT}', '')"
            parts = date, self.first(preset.time), self.first(preset.half_day)
            return f"nullif(concat_ws(' ', {', '.join(parts)}), '')"
        if self.spec.time_format.kind in ("typed", "iso", "iso with offset"):
            return self._cell(preset.time[0])
        return self._text(preset.time[0], self.trim_names)


@dataclass(frozen=True)
class Batch:
    """Files that one query reads."""

    files: Sequence[InputFile]
    spec: ReadSpec
    reading: Reading
    apps: AppRules

    @property
    def optional_fields(self) -> tuple[str, ...]:
        """Those that its rows may set. Its queries have a column for each."""
        return ()

    def outputs(self) -> dict[str, str]:
        """The public columns, each with its name in the queries."""
        kept = {kept_column(name): f"k{place}" for place, name in enumerate(self.reading.keep)}
        return {name: name for name in (*FIELD_NAMES, *self.optional_fields)} | kept

    def stamps(self, cells: str) -> str:
        return self._cells(thorough=True).query(cells).sql

    def checked(self, cells: str, date_order: str) -> Query:
        """Every row, with `ignored`, and for a bad one its `cause` and the `value` at fault."""
        query = self._events(cells, date_order, thorough=True)
        checks = [HAS_STAMP, HAS_CLOCK, *self._checks(query)]
        causes = " ".join(f"when ({c.test}) is not true then '{c.cause}'" for c in checks)
        values = " ".join(f"when '{check.cause}' then {check.value}" for check in checks)
        query.add(ignored=f"coalesce(flaw = '{NOT_DATA}', {self._unwanted()})")
        query.add(cause=f"case when ignored then null when flaw is not null then flaw {causes} end")
        query.add(value=f"case cause {values} end")
        return query

    def trusted(self, cells: str, date_order: str = "null") -> Query:
        """Every row, with `ignored`; but the query fails at a row that needs a closer look.

        The failure hangs on `time`, which no query can do without, so it is never optimised away.
        """
        query = self._events(cells, date_order, thorough=False)
        query.add(ignored=self._unwanted())
        tests = [check.test for check in self._checks(query)]
        if self.spec.trim and not self._cells(thorough=False).trim_names:
            tests.append(_is_trimmed('"user"'))
            if self.spec.preset.app:
                tests.append(_is_trimmed("app"))
        query.sql = f"""select * replace (
            case when {" and ".join(tests)} then "time"
                 when ignored and clock is not null then "time"
                 else error('a row needs a closer look') end as "time") from ({query.sql})"""
        return query

    def _cells(self, thorough: bool) -> CellReader:
        # Trimming every name would add a third to a clean scan, so that only looks for padding.
        # But a row that is filtered out is never looked at.
        filtered = self.reading.where or self.reading.ignore or self.reading.ignore_list
        return CellReader(self.files, self.spec, self.spec.trim and bool(thorough or filtered))

    def _events(self, cells: str, date_order: str, thorough: bool) -> Query:
        query, spec = self._cells(thorough).query(cells), self.spec
        for name in self.reading.keep:
            query.add(**{self.outputs()[kept_column(name)]: self._named(name)})
        add_clock(query, spec.time_format, date_order, thorough)
        add_local_time(query, spec.preset, spec.time_format.zone or self.reading.tz)
        return query

    def _checks(self, query: Query) -> Iterator[Check]:
        """What a row with a readable time must pass, short of what every row here will."""
        preset = self.spec.preset
        if preset.other_kinds:
            known = f"list_contains({sql_list(preset.known_kinds)}, kind)"
            yield Check("unknown kind of event", known, "kind_text")
        if "bad_zone" not in query.constants:
            yield Check("unknown time zone", "not bad_zone", "coalesce(zone_text, offset_text)")
        span = f"'{self.reading.min_year}-01-01' and '{self.reading.max_year}-12-31 {LAST_TICK}'"
        yield Check(OUT_OF_RANGE, f'"time" between {span}', STAMP)
        if not (self.spec.time_format.dates_only or "date_only" in query.constants):
            yield Check("no time of day", "not date_only", STAMP)
        yield Check("no user", "\"user\" <> ''")
        if preset.app:
            yield Check("no app", "app <> ''")

    def _unwanted(self) -> str:
        preset = self.spec.preset
        tests = [self.apps.is_ignored(preset)]
        if preset.other_kinds:
            others = sql_list(kind.lower() for kind in preset.other_kinds)
            tests.append(f"list_contains({others}, kind) is true")
        elif preset.kind:
            tests.append(f"list_contains({sql_list(preset.known_kinds)}, kind) is not true")
        if condition := self.reading.condition:
            sql = "".join(map(self._piece, condition))
            # A test of the time must not hide the rows whose time cannot be read.
            on_time = any(self._is_time(name) for name in columns_of(condition))
            tests.append(f"{sql} is not true" + (' and "time" is not null' if on_time else ""))
        return " or ".join(f"({test})" for test in tests)

    def _piece(self, piece: str | Column | Value) -> str:
        if isinstance(piece, str):
            return piece
        if isinstance(piece, Value):
            return literal(piece.value)
        if self._is_time(piece.name):
            return '"time"::varchar'
        is_column = piece.name in dict(self.spec.named)
        return self._named(piece.name) if is_column else identifier(piece.name.lower())

    def _named(self, name: str) -> str:
        return self._cells(thorough=True).first((dict(self.spec.named)[name],))

    def _is_time(self, name: str) -> bool:
        column = dict(self.spec.named).get(name)
        return column in self.spec.preset.time if column else name.lower() == "time"


def batches(files: Sequence[InputFile], reading: Reading, apps: AppRules) -> list[Batch]:
    alike: dict[ReadSpec, list[InputFile]] = {}
    for file in files:
        if file.spec:
            alike.setdefault(file.spec, []).append(file)
    return [Batch(group, spec, reading, apps) for spec, group in alike.items()]


def _is_trimmed(name: str) -> str:
    return f"if(contains({name}, ' '), not (prefix({name}, ' ') or suffix({name}, ' ')), true)"
