"""The SQL that turns a batch of like files into events, and says why a row is not one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from appusage_cli.core.events.schema import FIELD_NAMES, kept_column
from appusage_cli.core.readers.fields import Fields
from appusage_cli.core.readers.filters import Apps
from appusage_cli.core.readers.formats.table import NOT_AN_EVENT
from appusage_cli.core.readers.plans import InputFile, ReadSpec
from appusage_cli.core.readers.settings import Reading
from appusage_cli.core.readers.times.clock import add_clock
from appusage_cli.core.readers.times.local import add_local_time
from appusage_cli.core.readers.where import Column, Value, columns_of
from appusage_cli.core.util.sql import Query, identifier, literal, sql_list

UNREADABLE_TIME = "unreadable time"
OUT_OF_RANGE = "time out of range"
STAMP = "stamp::varchar"
LAST_TICK = "23:59:59.999999"


class Check(NamedTuple):
    cause: str
    test: str
    """SQL that is true of a good row."""
    value: str = "null::varchar"


HAS_STAMP = Check("no time", f"trim({STAMP}) <> ''")
HAS_CLOCK = Check(UNREADABLE_TIME, "clock is not null", STAMP)


@dataclass(frozen=True)
class Batch:
    """Files that one query reads."""

    plans: Sequence[InputFile]
    recipe: ReadSpec
    reading: Reading
    apps: Apps

    def outputs(self) -> dict[str, str]:
        """The public columns, each with its name in the queries."""
        kept = {kept_column(name): f"k{place}" for place, name in enumerate(self.reading.keep)}
        return {name: name for name in FIELD_NAMES} | kept

    def stamps(self, cells: str) -> str:
        return self._fields(thorough=True).query(cells).sql

    def checked(self, cells: str, date_order: str) -> Query:
        """Every row, with `ignored`, and for a bad one its `cause` and the `value` at fault."""
        query = self._events(cells, date_order, thorough=True)
        checks = [HAS_STAMP, HAS_CLOCK, *self._checks(query)]
        causes = " ".join(f"when ({c.test}) is not true then '{c.cause}'" for c in checks)
        values = " ".join(f"when '{check.cause}' then {check.value}" for check in checks)
        query.add(ignored=f"coalesce(flaw = '{NOT_AN_EVENT}', {self._unwanted()})")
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
        if self.recipe.trim and not self._fields(thorough=False).trim_names:
            tests += [_is_trimmed('"user"'), *[_is_trimmed("app")] * bool(self.recipe.layout.app)]
        query.sql = f"""select * replace (
            case when {" and ".join(tests)} then "time"
                 when ignored and clock is not null then "time"
                 else error('a row needs a closer look') end as "time") from ({query.sql})"""
        return query

    def _fields(self, thorough: bool) -> Fields:
        # Trimming every name would add a third to a clean scan, so that only looks for padding.
        # But a row that is filtered out is never looked at.
        filtered = self.reading.where or self.reading.ignore or self.reading.ignore_list
        return Fields(self.plans, self.recipe, self.recipe.trim and bool(thorough or filtered))

    def _events(self, cells: str, date_order: str, thorough: bool) -> Query:
        query, recipe = self._fields(thorough).query(cells), self.recipe
        for name in self.reading.keep:
            query.add(**{self.outputs()[kept_column(name)]: self._named(name)})
        add_clock(query, recipe.spelling, date_order, thorough)
        add_local_time(query, recipe.layout, recipe.spelling.zone or self.reading.tz)
        return query

    def _checks(self, query: Query) -> Iterator[Check]:
        """What a row with a readable time must pass, short of what every row here will."""
        layout = self.recipe.layout
        if layout.other_kinds:
            known = f"list_contains({sql_list(layout.known_kinds)}, kind)"
            yield Check("unknown kind of event", known, "kind_text")
        if "bad_zone" not in query.constants:
            yield Check("unknown time zone", "not bad_zone", "coalesce(zone_text, offset_text)")
        span = f"'{self.reading.min_year}-01-01' and '{self.reading.max_year}-12-31 {LAST_TICK}'"
        yield Check(OUT_OF_RANGE, f'"time" between {span}', STAMP)
        if not (self.recipe.spelling.dates_only or "date_only" in query.constants):
            yield Check("no time of day", "not date_only", STAMP)
        yield Check("no user", "\"user\" <> ''")
        if layout.app:
            yield Check("no app", "app <> ''")

    def _unwanted(self) -> str:
        layout = self.recipe.layout
        tests = [self.apps.is_ignored(layout)]
        if layout.other_kinds:
            others = sql_list(kind.lower() for kind in layout.other_kinds)
            tests.append(f"list_contains({others}, kind) is true")
        elif layout.kind:
            tests.append(f"list_contains({sql_list(layout.known_kinds)}, kind) is not true")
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
        is_column = piece.name in dict(self.recipe.named)
        return self._named(piece.name) if is_column else identifier(piece.name.lower())

    def _named(self, name: str) -> str:
        return self._fields(thorough=True).first((dict(self.recipe.named)[name],))

    def _is_time(self, name: str) -> bool:
        column = dict(self.recipe.named).get(name)
        return column in self.recipe.layout.time if column else name.lower() == "time"


def batches(plans: Sequence[InputFile], reading: Reading, apps: Apps) -> list[Batch]:
    alike: dict[ReadSpec, list[InputFile]] = {}
    for plan in plans:
        if plan.recipe:
            alike.setdefault(plan.recipe, []).append(plan)
    return [Batch(group, recipe, reading, apps) for recipe, group in alike.items()]


def _is_trimmed(name: str) -> str:
    return f"if(contains({name}, ' '), not (prefix({name}, ' ') or suffix({name}, ' ')), true)"
