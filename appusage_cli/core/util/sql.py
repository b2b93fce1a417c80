"""Writing SQL: quoting, and queries built in steps so that each value is worked out once."""

from collections.abc import Iterable
from dataclasses import dataclass, field


@dataclass
class Query:
    sql: str
    constants: dict[str, str] = field(default_factory=dict)
    """The columns that are the same in every row, and need not be stored."""

    def add(self, **columns: str) -> None:
        """Add columns, which may use those of earlier steps."""
        added = ", ".join(f'{value} as "{name}"' for name, value in columns.items())
        self.sql = f"select *, {added}\nfrom ({self.sql})"

    def fix(self, **constants: str) -> None:
        self.add(**constants)
        self.constants |= constants


def literal(text: object) -> str:
    """Text as an SQL string. Bound parameters make DuckDB import pandas."""
    return "'" + str(text).replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def union_all(selects: Iterable[str]) -> str:
    return " union all by name ".join(f"({select})" for select in selects)


def sql_list(texts: Iterable[object]) -> str:
    return f"[{', '.join(map(literal, texts))}]"


def matches(value: str, pattern: str) -> str:
    return f"regexp_full_match({value}, {literal(pattern)})"
