"""The file formats, each known by its content."""

from collections.abc import Callable

from appusage_cli.core.readers.formats import delimited, json_records, parquet, sqlite
from appusage_cli.core.readers.formats.table import Candidate, RawTable

FORMATS: tuple[Callable[[Candidate], list[RawTable]], ...] = (
    parquet.try_open,
    sqlite.try_open,
    json_records.try_open,
)
"""Each gives no tables for a file of another format. Binary formats must come first."""


def open_format(candidate: Candidate) -> list[RawTable]:
    """Text of no other format is taken for CSV, which has no mark of its own."""
    for try_open in FORMATS:
        if tables := try_open(candidate):
            return tables
    return [delimited.open_text(candidate)]
