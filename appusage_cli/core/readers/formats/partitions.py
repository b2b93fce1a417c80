"""Folders such as `country=FR/`, in which Hive, Spark and Arrow keep a column's value."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path

from appusage_cli.core.readers.formats.table import Dialect, RawTable, Record, Scan
from appusage_cli.core.readers.names import plain
from appusage_cli.core.readers.sources import File
from appusage_cli.core.util.sql import literal


def with_partitions(table: RawTable) -> RawTable:
    """The table, with a column for each such folder above it. Its own columns win."""
    added = {key: value for key, value in table.file.partitions if not table.find(key)}
    return Partitioned(table, added) if added and table.columns else table


class Partitioned(RawTable):
    def __init__(self, inner: RawTable, partitions: dict[str, str | None]) -> None:
        super().__init__(**{field.name: getattr(inner, field.name) for field in fields(RawTable)})
        self.inner, self.partitions = inner, partitions
        self.columns = [*inner.columns, *partitions]
        if inner.scan:
            self.scan = PartitionedScan(inner.scan, tuple(partitions))

    def records(self, columns: Sequence[str], dialect: Dialect) -> Iterator[Record]:
        own = [column for column in columns if column not in self.partitions]
        dated = tuple(column for column in dialect.dated if column not in self.partitions)
        inner_dialect = replace(dialect, dated=dated or tuple(self.inner.columns[:1]))
        for number, flaw, cells in self.inner.records(own, inner_dialect):
            if flaw:
                yield number, flaw, cells
            else:
                row = self.partitions | dict(zip(own, cells, strict=True))
                yield number, None, [row[column] for column in columns]

    def sample(self, column: str) -> list[str]:
        if column not in self.partitions:
            return self.inner.sample(column)
        value = self.partitions[column]
        return [value] if value else []

    def find(self, name: str) -> str | None:
        folders = (key for key in self.partitions if plain(key) == plain(name))
        return self.inner.find(name) or next(folders, None)

    def look_further(self, names: Collection[str]) -> None:
        self.inner.look_further(names)
        self.columns = list(dict.fromkeys([*self.inner.columns, *self.partitions]))

    def quote(self, lines: set[int]) -> dict[int, str]:
        return self.inner.quote(lines)

    def describe(self) -> str:
        return self.inner.describe()


@dataclass(frozen=True)
class PartitionedScan:
    inner: Scan
    keys: tuple[str, ...]

    def select(self, files: Sequence[File], columns: Sequence[str], scratch: Path) -> str:
        own = [column for column in columns if column not in self.keys]
        cells = (
            f"{_per_file(files, name) if name in self.keys else f'c{own.index(name)}'} as c{n}"
            for n, name in enumerate(columns)
        )
        inner = self.inner.select(files, own, scratch)
        return f"select file_index, line, {', '.join(cells)} from ({inner})"


def _per_file(files: Sequence[File], key: str) -> str:
    values = (dict(file.partitions)[key] for file in files)
    listed = ", ".join("null" if value is None else literal(value) for value in values)
    return f"([{listed}]::varchar[])[file_index::bigint + 1]"
