"""Apple's Screen Time database, `knowledgeC.db`: its objects, each with its source's device."""

import shutil
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from appusage_cli.core.readers.formats.table import Candidate, Dialect, RawTable, Record
from appusage_cli.core.readers.sources import File
from appusage_cli.core.util.errors import DataError
from appusage_cli.core.util.sql import identifier


def try_open(candidate: Candidate) -> list[RawTable]:
    is_sqlite = candidate.magic == b"SQLite format 3\0"
    return [ScreenTime(candidate.file, candidate.database.scratch)] if is_sqlite else []


class ScreenTime(RawTable):
    def __init__(self, file: File, scratch: Path) -> None:
        super().__init__(file, "SQLite", [], unit="Z_PK")
        # The newest rows are in the write-ahead log, and even reading that writes beside it.
        self.copy = Path(mkdtemp(dir=scratch)) / "copy"
        shutil.copyfile(file.path, self.copy)
        if log := file.companion("-wal", scratch):
            shutil.copyfile(log, f"{self.copy}-wal")
        self.values = {name: f"ZOBJECT.{identifier(name)}" for name in self._columns("ZOBJECT")}
        if "Z_PK" not in self.values:
            raise DataError(f"{file.name} is SQLite, but not from Screen Time; export it as CSV")
        self.tables = "ZOBJECT"
        if "ZSOURCE" in self.values and (joined := self._columns("ZSOURCE")):
            self.values |= {f"ZSOURCE.{name}": f"ZSOURCE.{identifier(name)}" for name in joined}
            self.tables += " left join ZSOURCE on ZOBJECT.ZSOURCE = ZSOURCE.Z_PK"
        self.columns = list(self.values)

    def sample(self, column: str) -> list[str]:
        return []

    def records(self, columns: Sequence[str], dialect: Dialect) -> Iterator[Record]:
        values = ", ".join(self.values[column] for column in columns)
        select = f"select ZOBJECT.Z_PK, {values} from {self.tables} order by 1"
        for key, *cells in self._query(select):
            yield key, None, [None if cell is None else _text(cell) for cell in cells]

    def _columns(self, table: str) -> list[str]:
        return [name for (name,) in self._query(f"select name from pragma_table_info('{table}')")]

    def _query(self, select: str) -> Iterator[Any]:
        try:
            with closing(sqlite3.connect(self.copy)) as connection:
                connection.text_factory = _text
                yield from connection.execute(select)
        except sqlite3.Error as error:
            raise DataError(f"{self.file.name} is damaged or cut short: {error}") from error


def _text(value: object) -> str:
    return value.decode(errors="surrogateescape") if isinstance(value, bytes) else str(value)
