"""The two ways to a batch's cells, as SQL for `file_index`, `line`, `flaw`, `c0`, `c1`, ..."""

import csv
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO

from appusage_cli.core.database import Database
from appusage_cli.core.readers import limits
from appusage_cli.core.readers.batches import Batch
from appusage_cli.core.readers.failures import reading_errors
from appusage_cli.core.readers.formats.table import path_list
from appusage_cli.core.util.errors import DataError
from appusage_cli.core.util.sql import literal


def in_place(database: Database, batch: Batch) -> str:
    """DuckDB reads the files themselves, and fails on anything irregular."""
    assert batch.recipe.scan
    paths = path_list([plan.table.file for plan in batch.plans], database.scratch)
    select = batch.recipe.scan.select(paths, batch.recipe.columns)
    return f"select *, null::varchar as flaw from ({select})"


@contextmanager
def transcribed(database: Database, batch: Batch) -> Iterator[str]:
    """Python reads them row by row, into one regular file that has each row's line and flaw."""
    if batch.plans[0].table.scan_only:
        yield in_place(database, batch)
        return
    with NamedTemporaryFile("w", encoding="utf-8", newline="", dir=database.scratch) as copy:
        try:
            _transcribe(batch, copy.file)
            copy.flush()
        except OSError as error:
            folder = Path(copy.name).parent.parent
            raise DataError(f"cannot copy the rows to {folder}: {error.strerror}") from error
        cells = "".join(f", c{place}: 'varchar'" for place in range(len(batch.recipe.columns)))
        yield f"""from read_csv({literal(copy.name)}, auto_detect = false, header = false,
            columns = {{file_index: 'bigint', line: 'bigint', flaw: 'varchar'{cells}}},
            delim = ',', quote = '"', escape = '"', new_line = '\\r\\n', hive_partitioning = false,
            max_line_size = {4 * limits.LINE_LENGTH}, buffer_size = {8 * limits.LINE_LENGTH})"""


def _transcribe(batch: Batch, copy: IO[str]) -> None:
    columns, layout = batch.recipe.columns, batch.recipe.layout
    write, blank = csv.writer(copy).writerow, [None] * len(columns)
    for index, plan in enumerate(batch.plans):
        with reading_errors(plan.name):
            for line, flaw, cells in plan.table.records(columns, layout):
                try:
                    write((index, line, flaw, *(cells or blank)))
                except UnicodeEncodeError:
                    write((index, line, "bytes that are not text", *blank))
