"""The file formats, each known by its content."""

from collections.abc import Callable

from appusage_cli.core.readers.formats import (
    access_log,
    delimited,
    json_records,
    parquet,
    sqlite,
    workbook,
)
from appusage_cli.core.readers.formats.partitions import with_partitions
from appusage_cli.core.readers.formats.table import Candidate, RawTable

FORMATS: tuple[Callable[[Candidate], list[RawTable]], ...] = (
    parquet.try_open,
    sqlite.try_open,
    workbook.try_open,
    json_records.try_open,
    access_log.try_open,
)
"""Each gives no tables for a file of another format. Binary formats must come first."""


def open_format(candidate: Candidate) -> list[RawTable]:
    """Text of no other format is taken for CSV, which has no mark of its own."""
    attempts = (try_open(candidate) for try_open in FORMATS)
    tables = next(filter(None, attempts), None) or [delimited.open_text(candidate)]
    return [with_partitions(table) for table in tables]
