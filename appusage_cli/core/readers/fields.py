"""SQL from a file's cells to the `source`, `user`, `app` and `stamp` of each row."""

from collections.abc import Sequence
from dataclasses import dataclass

from appusage_cli.core.readers.plans import InputFile, ReadSpec
from appusage_cli.core.readers.presets import Columns
from appusage_cli.core.util.sql import Query, literal, sql_list

MIDNIGHT = r"[ T]0?0:00(:00(\.0+)?)?$"


@dataclass(frozen=True)
class Fields:
    plans: Sequence[InputFile]
    recipe: ReadSpec
    trim_names: bool

    def query(self, cells: str) -> Query:
        query, layout = Query(cells), self.recipe.layout
        sources = [plan.source for plan in self.plans]
        if len(sources) == 1:
            query.fix(source=str(sources[0]))
        elif sources[-1] - sources[0] == len(sources) - 1:
            query.add(source=f"file_index::integer + {sources[0]}")
        else:
            query.add(source=f"{sources}[file_index::bigint + 1]")
        query.add(kind_text=self.first(layout.kind))
        query.add(kind="lower(trim(kind_text))")
        query.add(
            user=self._user(),
            app=self._app(),
            stamp=self._stamp(),
            zone_text=self.first(layout.zone),
            offset_text=self.first(layout.offset),
        )
        return query

    def first(self, columns: Columns) -> str:
        """The first of the columns that is not empty, as text."""
        values = [f"nullif({self._text(column, self.recipe.trim)}, '')" for column in columns]
        return f"coalesce({', '.join(values)})" if values else "null::varchar"

    def _cell(self, column: str) -> str:
        return f"c{self.recipe.columns.index(column)}"

    def _text(self, column: str, trim: bool) -> str:
        text = f"{self._cell(column)}::varchar"
        return f"if(contains({text}, ' '), trim({text}, ' '), {text})" if trim else text

    def _name(self, columns: Columns) -> str:
        """A lone column is passed on as it is, with no copy: an empty name is a fault anyway."""
        return self._text(columns[0], self.trim_names) if len(columns) == 1 else self.first(columns)

    def _user(self) -> str:
        layout, names = self.recipe.layout, [plan.user for plan in self.plans]
        if layout.user and not layout.user_optional:
            return self._name(layout.user)
        by_file = f"{sql_list(names)}[file_index::bigint + 1]"
        name = literal(names[0]) if len(set(names)) == 1 else by_file
        return f"coalesce({self.first(layout.user)}, {name})" if layout.user else name

    def _app(self) -> str:
        layout = self.recipe.layout
        if not layout.app_by_kind:
            return self._name(layout.app)
        cases = (f"when {literal(kind)} then {self.first(c)}" for kind, c in layout.app_by_kind)
        usual = self._name(layout.app)
        return f"case kind {' '.join(cases)} else {usual} end"

    def _stamp(self) -> str:
        layout = self.recipe.layout
        if layout.date:
            date = f"regexp_replace({self.first(layout.date)}, '{MIDNIGHT}', '')"
            parts = date, self.first(layout.time), self.first(layout.half_day)
            return f"nullif(concat_ws(' ', {', '.join(parts)}), '')"
        if self.recipe.spelling.kind in ("typed", "iso", "iso with offset"):
            return self._cell(layout.time[0])
        return self._text(layout.time[0], self.trim_names)
