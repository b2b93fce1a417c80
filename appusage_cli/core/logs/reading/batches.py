"""The SQL that turns a batch of like files into events, and says why a row is not one."""

from collections.abc import Sequence
from dataclasses import dataclass

from appusage_cli.core.logs.database import identifier, literal
from appusage_cli.core.logs.reading.apps import Apps
from appusage_cli.core.logs.reading.condition import Column, Text, columns_of
from appusage_cli.core.logs.reading.fields import Fields
from appusage_cli.core.logs.reading.formats.table import NOT_AN_EVENT
from appusage_cli.core.logs.reading.plans import Plan, Recipe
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

    def outputs(self) -> dict[str, str]:
        """The public columns, each with its name in the queries."""
        kept = {name: f"k{place}" for place, name in enumerate(self.reading.keep)}
        return {name: name for name in EVENT} | kept

    def stamps(self, cells: str) -> str:
        return self._fields(thorough=True).query(cells).sql

    def checked(self, cells: str, date_order: str) -> Query:
        """Every row, with `ignored`, and for a bad one its `cause` and the `value` at fault."""
        query = self._events(cells, date_order, thorough=True)
        query.add(ignored=f"coalesce(flaw = '{NOT_AN_EVENT}', {self._unwanted()})")
        causes = " ".join(
            f"when ({test}) is not true then '{cause}'" for cause, test in self._tests(query)
        )
        query.add(
            cause=f"""case when ignored then null when flaw is not null then flaw
                when trim(coalesce(stamp::varchar, '')) = '' then 'no time'
                when clock is null then '{UNREADABLE_TIME}' {causes} end"""
        )
        query.add(
            value=f"""case when cause = 'unknown time zone' then coalesce(zone_text, offset_text)
                when cause in ('{UNREADABLE_TIME}', '{OUT_OF_RANGE}', 'no time of day')
                then stamp::varchar end"""
        )
        return query

    def trusted(self, cells: str, date_order: str = "null") -> Query:
        """Every row, with `ignored`; but the query fails at a row that needs a closer look.

        The failure hangs on `time`, which no query can do without, so it is never optimised away.
        """
        query = self._events(cells, date_order, thorough=False)
        query.add(ignored=self._unwanted())
        tests = [test for _, test in self._tests(query)]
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
            query.add(**{self.outputs()[name]: self._named(name)})
        add_clock(query, recipe.spelling, date_order, thorough)
        add_local_time(query, recipe.layout, recipe.spelling.zone or self.reading.tz)
        return query

    def _tests(self, query: Query) -> list[tuple[str, str]]:
        """What a good row passes, each test with the cause of its failure."""
        first, last = self.reading.min_year, self.reading.max_year
        tests = {
            "unknown time zone": "bad_zone" not in query.constants and "not bad_zone",
            OUT_OF_RANGE: f"\"time\" between '{first}-01-01' and '{last}-12-31 23:59:59.999999'",
            "no time of day": not (
                self.recipe.spelling.dates_only or "date_only" in query.constants
            )
            and "not date_only",
            "no user": "\"user\" <> ''",
            "no app": self.recipe.layout.app and "app <> ''",
        }
        return [(cause, test) for cause, test in tests.items() if isinstance(test, str)]

    def _unwanted(self) -> str:
        layout = self.recipe.layout
        tests = [self.apps.is_ignored(layout)]
        if layout.kind:
            launches = sql_list(kind.lower() for kind in layout.launches)
            tests.append(f"list_contains({launches}, kind) is not true")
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

    def _named(self, name: str) -> str:
        return self._fields(thorough=True).first((dict(self.recipe.named)[name],))

    def _is_time(self, name: str) -> bool:
        column = dict(self.recipe.named).get(name)
        return column in self.recipe.layout.time if column else name.lower() == "time"


def batches(plans: Sequence[Plan], reading: Reading, apps: Apps) -> list[Batch]:
    alike: dict[Recipe, list[Plan]] = {}
    for plan in plans:
        if plan.recipe:
            alike.setdefault(plan.recipe, []).append(plan)
    return [Batch(group, recipe, reading, apps) for recipe, group in alike.items()]


def _is_trimmed(name: str) -> str:
    return f"(not contains({name}, ' ') or not (prefix({name}, ' ') or suffix({name}, ' ')))"
