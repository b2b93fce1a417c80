"""A result table that costs no import: building an Arrow table loads pandas, half a second."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pyarrow as pa

ARROW_TYPES = {
    str: "string",
    int: "int64",
    float: "float64",
    bool: "bool",
    date: "date32",
    datetime: "timestamp[us]",
}


@dataclass(frozen=True)
class Table:
    """Rows of plain Python values under typed columns. A missing value is None, never NaN."""

    columns: Mapping[str, type]
    rows: Sequence[tuple[Any, ...]]

    def column(self, name: str) -> list[Any]:
        index = list(self.columns).index(name)
        return [row[index] for row in self.rows]

    def records(self) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]

    def to_arrow(self) -> pa.Table:
        import pyarrow as pa

        schema = pa.schema({name: ARROW_TYPES[kind] for name, kind in self.columns.items()})
        return pa.table([self.column(name) for name in self.columns], schema=schema)
