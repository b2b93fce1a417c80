"""Writing a large result, part by part, as Parquet or as CSV."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from appusage_cli.core.base.csv_text import write_csv
from appusage_cli.core.base.errors import require
from appusage_cli.core.base.files import PathLike, whole_file

if TYPE_CHECKING:
    import pyarrow as pa

CSV_BATCH_ROWS = 50_000
OTHER_FORMATS = {".json", ".jsonl", ".tsv", ".txt", ".xls", ".xlsx", ".html", ".gz", ".zip"}


def check_format(flag: str, path: PathLike | None, *, csv: bool = True) -> None:
    """Refuse a name that promises something other than what would be written."""
    if path is not None:
        suffix = Path(path).suffix.lower()
        require(
            str(path) != "-" and suffix not in OTHER_FORMATS and (csv or suffix != ".csv"),
            f"{flag} {path}: name a .parquet{' or .csv' if csv else ''} file",
        )


@contextmanager
def table_file(path: PathLike | None) -> Iterator[Callable[[pa.Table], None]]:
    """Yield a function that appends a part. The file is CSV if its name says so."""
    if path is None:
        yield lambda part: None
        return
    start = _start_csv if Path(path).suffix.lower() == ".csv" else _start_parquet
    with whole_file(path) as draft, ExitStack() as stack:
        started: list[Callable[[pa.Table], None]] = []

        def append(part: pa.Table) -> None:
            if not started:
                started.append(start(stack, draft, part.schema))
            started[0](part)

        yield append


def _start_parquet(stack: ExitStack, draft: Path, schema: pa.Schema) -> Callable[[pa.Table], None]:
    from pyarrow.parquet import ParquetWriter

    return stack.enter_context(ParquetWriter(draft, schema, compression="zstd")).write_table


def _start_csv(stack: ExitStack, draft: Path, schema: pa.Schema) -> Callable[[pa.Table], None]:
    stream = stack.enter_context(draft.open("w", encoding="utf-8", newline=""))
    write_csv(stream, [schema.names])

    def append(part: pa.Table) -> None:
        for batch in part.to_batches(CSV_BATCH_ROWS):
            write_csv(stream, zip(*(column.to_pylist() for column in batch.columns), strict=True))

    return append
