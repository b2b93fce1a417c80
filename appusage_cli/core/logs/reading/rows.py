"""The SQL that turns a file's cells into events, and says why a row is not one."""

from collections.abc import Sequence
from dataclasses import dataclass

from appusage_cli.core.logs.database import identifier, literal
from appusage_cli.core.logs.reading.apps import Apps
from appusage_cli.core.logs.reading.condition import Column, Text, columns_of
from appusage_cli.core.logs.reading.formats.table import NOT_AN_EVENT
from appusage_cli.core.logs.reading.plans import Plan, Recipe
from appusage_cli.core.logs.reading.presets import Columns
from appusage_cli.core.logs.reading.query import Query, sql_list
from appusage_cli.core.logs.reading.settings import Reading
from appusage_cli.core.logs.reading.times.clock import add_clock
from appusage_cli.core.logs.reading.times.local import add_local_time

UNREADABLE_TIME = "unreadable time"
OUT_OF_RANGE = "time out of range"
EVENT = ("user", "app", "time", "utc_offset", "zone", "date_only")


@dataclass(frozen=True)
class Batch:
    """Files that one query reads."""

    plans: Sequence[Plan]
    recipe: Recipe
    reading: Reading
    apps: Apps

    def stamps(self, cells: str) -> str:
        """`source` and `stamp` alone."""
        return self._fields(cells).sql

    def checked(self, cells: str, date_order: str) -> Query:
        """Every row, with `ignored`, and for a bad one its `cause` and the `value` at fault."""
        query = self._events(cells, date_order, thorough=True)
        faults = self._faults()
        causes = " ".join(f"when {test} then '{cause}'" for cause, test, _ in faults)
        values = " ".join(f"when '{cause}' then {value}" for cause, _, value in faults)
        query.add(ignored=f"coalesce(flaw = '{NOT_AN_EVENT}', {self._unwanted()})")
        query.add(cause=f"case when ignored then null when flaw is not null then flaw {causes} end")
        query.add(value=f"case cause {values} end")
        return query

    def trusted(self, cells: str, date_order: str = "null") -> Query:
        """Every row, with `ignored`; but the query fails at a row that needs a closer look."""
        query = self._events(cells, date_order, thorough=False)
        query.add(ignored=self._unwanted())
        faulty = " or ".join(f"({test})" for _, test, _ in self._faults())
        query.sql = f"""select * replace (
            case when {faulty} then case when ignored and clock is not null then "time"
                                         else error('a row needs a closer look') end
            else "time" end as "time") from ({query.sql})"""
        return query

    def outputs(self) -> dict[str, str]:
        """The public columns, each with its name in the queries."""
        kept = {name: f"k{place}" for place, name in enumerate(self.reading.keep)}
        return {name: name for name in EVENT} | kept

    def _events(self, cells: str, date_order: str, thorough: bool) -> Query:
        query, recipe = self._fields(cells), self.recipe
        add_clock(query, recipe.spelling, date_order, thorough)
        add_local_time(query, recipe.layout, recipe.spelling.zone or self.reading.tz)
        return query

    def _fields(self, cells: str) -> Query:
        query, layout = Query(cells), self.recipe.layout
        sources = [plan.source for plan in self.plans]
        if len(sources) == 1:
            query.fix(source=str(sources[0]))
        else:
            query.add(source=f"{sources}[file_index::bigint + 1]")
        kept = {f"k{n}": self._named(name) for n, name in enumerate(self.reading.keep)}
        query.add(
            user=self._user(),
            app=self._app(),
            stamp=self._stamp(),
            zone_text=self._first(layout.zone),
            offset_text=self._first(layout.offset),
            **kept,
        )
        return query

    def _cell(self, column: str) -> str:
        text = f"c{self.recipe.columns.index(column)}::varchar"
        return f"trim({text})" if self.recipe.trim else text

    def _first(self, columns: Columns) -> str:
        values = [f"nullif({self._cell(column)}, '')" for column in columns]
        return f"coalesce({', '.join(values)})" if values else "null::varchar"

    def _named(self, name: str) -> str:
        return self._first((dict(self.recipe.named)[name],))

    def _name(self, columns: Columns) -> str:
        """As `_first`, but a lone column is not copied: an empty name is caught as a fault."""
        return self._cell(columns[0]) if len(columns) == 1 else self._first(columns)

    def _user(self) -> str:
        layout, names = self.recipe.layout, [plan.user for plan in self.plans]
        if layout.user and not layout.user_optional:
            return self._name(layout.user)
        return f"coalesce({self._first(layout.user)}, {sql_list(names)}[file_index::bigint + 1])"

    def _app(self) -> str:
        layout = self.recipe.layout
        cases = " ".join(
            f"when {literal(kind)} then {self._first(columns)}"
            for kind, columns in layout.app_by_kind
        )
        usual = self._name(layout.app)
        return (
            f"case lower({self._first(layout.kind)}) {cases} else {usual} end" if cases else usual
        )

    def _stamp(self) -> str:
        layout, kind = self.recipe.layout, self.recipe.spelling.kind
        if layout.date:
            midnight = r"'[ T]0?0:00(:00(\.0+)?)?$'"
            date = f"regexp_replace({self._first(layout.date)}, {midnight}, '')"
            return f"nullif(concat_ws(' ', {date}, {self._first(layout.time)}), '')"
        if kind in ("typed", "iso"):
            return f"c{self.recipe.columns.index(layout.time[0])}"
        return self._cell(layout.time[0])

    def _faults(self) -> list[tuple[str, str, str]]:
        """Each cause of a bad row, its test, and the value to show."""
        years = f"'{self.reading.min_year}-01-01'", f"'{self.reading.max_year + 1}-01-01'"
        typed, stamp = self.recipe.spelling.kind == "typed", "stamp::varchar"
        faults = [
            ("no time", "stamp is null" if typed else "stamp is null or stamp = ''", "null"),
            (UNREADABLE_TIME, "clock is null", stamp),
            ("unknown time zone", "bad_zone", "coalesce(zone_text, offset_text)"),
            (OUT_OF_RANGE, '"time" is null or "time" < {} or "time" >= {}'.format(*years), stamp),
            ("no user", '"user" is null or "user" = \'\'', "null"),
        ]
        if not self.recipe.spelling.dates_only:
            faults.append(("no time of day", "date_only", stamp))
        if self.recipe.layout.app:
            faults.append(("no app", "app is null or app = ''", "null"))
        return faults

    def _unwanted(self) -> str:
        layout = self.recipe.layout
        tests = [f"coalesce({self.apps.is_ignored(layout)}, false)"]
        if layout.kind:
            launches = sql_list(kind.lower() for kind in layout.launches)
            tests.append(
                f"list_contains({launches}, lower({self._first(layout.kind)})) is not true"
            )
        if condition := self.reading.condition:
            sql = "".join(map(self._piece, condition))
            # A test of the time must not hide the rows whose time cannot be read.
            on_time = any(self._is_time(name) for name in columns_of(condition))
            tests.append(f"{sql} is not true" + (' and "time" is not null' if on_time else ""))
        return " or ".join(f"({test})" for test in tests)

    def _piece(self, piece: str | Column | Text) -> str:
        if isinstance(piece, str):
            return piece
        if isinstance(piece, Text):
            return literal(piece.value)
        if self._is_time(piece.name):
            return '"time"::varchar'
        is_column = piece.name in dict(self.recipe.named)
        return self._named(piece.name) if is_column else identifier(piece.name.lower())

    def _is_time(self, name: str) -> bool:
        column = dict(self.recipe.named).get(name)
        return column in self.recipe.layout.time if column else name.lower() == "time"


def batches(plans: Sequence[Plan], reading: Reading, apps: Apps) -> list[Batch]:
    alike: dict[Recipe, list[Plan]] = {}
    for plan in plans:
        if plan.recipe:
            alike.setdefault(plan.recipe, []).append(plan)
    return [Batch(group, recipe, reading, apps) for recipe, group in alike.items()]
