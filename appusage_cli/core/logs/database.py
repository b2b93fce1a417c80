"""A private DuckDB connection with its own scratch folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from appusage_cli.core.base.resources import Resources


@dataclass(frozen=True)
class Database:
    connection: duckdb.DuckDBPyConnection
    scratch: Path
    """A private folder, removed with the database."""


@contextmanager
def open_database(resources: Resources) -> Iterator[Database]:
    with TemporaryDirectory(prefix="appusage-") as scratch, duckdb.connect() as connection:
        connection.execute(f"set temp_directory = {literal(scratch)}; set enable_progress_bar = 0")
        yield Database(connection, Path(scratch))


def literal(text: object) -> str:
    """Text as an SQL string. Bound parameters make DuckDB import pandas."""
    return "'" + str(text).replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
