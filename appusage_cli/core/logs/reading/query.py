"""Building SQL in steps, so that each value is named and worked out once."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from appusage_cli.core.logs.database import literal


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


def sql_list(texts: Iterable[object]) -> str:
    return f"[{', '.join(map(literal, texts))}]"


def matches(value: str, pattern: str) -> str:
    return f"regexp_full_match({value}, {literal(pattern)})"
