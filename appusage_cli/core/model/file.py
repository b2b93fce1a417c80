"""The patterns file: Parquet sorted by user, with settings and shared weights in its metadata."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from datetime import timedelta
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from appusage_cli import __version__
from appusage_cli.core.model.layout import Mined, from_rows
from appusage_cli.core.patterns.settings import Mining
from appusage_cli.core.predictors.protocol import Weights
from appusage_cli.core.storage import PathLike, atomic_write
from appusage_cli.core.util.arrow import end_row, first_row, user_chunks
from appusage_cli.core.util.errors import DataError

FORMAT_VERSION = 1
METADATA_KEY = b"appusage"
# `predict` reads one whole group for one user, and the footer grows with the number of groups.
GROUP_ROWS = 8192


def write_patterns(
    path: PathLike,
    mining: Mining,
    zone: str | None,
    weights: Mapping[str, Weights],
    parts: Iterator[pa.Table],
) -> None:
    about = {
        "kind": "patterns",
        "format_version": FORMAT_VERSION,
        "written_by": __version__,
        "settings": asdict(mining),
        "zone": zone,
        "weights": weights,
    }
    first = next(parts)
    schema = first.schema.with_metadata({METADATA_KEY: json.dumps(about, default=_encode)})
    options = {
        "compression": "zstd",
        "use_dictionary": ["user", "app", "zone", "temporal_frequency.list.element"],
        "write_statistics": ["user"],
        "write_page_checksum": True,
    }
    with atomic_write(path) as draft, pq.ParquetWriter(draft, schema, **options) as writer:
        for part in chain([first], parts):
            for group in user_chunks(part, GROUP_ROWS):
                writer.write_table(group, row_group_size=len(group))


class PatternsFile:
    def __init__(self, path: PathLike) -> None:
        self.path = path
        if not Path(path).is_file():
            raise DataError(f"{path}: no such patterns file; `appusage mine --out` writes one")
        with self._reading("is not a patterns file, or is damaged"):
            self._file = pq.ParquetFile(pa.OSFile(str(path)), page_checksum_verification=True)
            about = json.loads(self._file.metadata.metadata[METADATA_KEY], object_hook=_decode)
            if about["format_version"] > FORMAT_VERSION:
                raise DataError(
                    f"{path} has format version {about['format_version']}, and this appusage "
                    f"reads up to {FORMAT_VERSION}; upgrade appusage"
                )
            self.mining = Mining(**about["settings"])
            self.zone: str | None = about["zone"]
            self.weights: Mapping[str, Weights] = about["weights"]

    def groups(self, users: Collection[str] = ()) -> Iterator[pa.Table]:
        """The rows of some users, or of all, in pieces of whole users."""
        with self._reading("is damaged"):
            for group in range(self._file.num_row_groups):
                if not users:
                    yield self._file.read_row_group(group)
                elif inside := self._within(group, users):
                    rows = self._file.read_row_group(group, use_threads=False)
                    yield pa.concat_tables(
                        rows[first_row(rows, user) : end_row(rows, user)] for user in inside
                    )

    def mined(self, rows: pa.Table) -> Mined:
        """Some of the rows that `groups` gave, as arrays."""
        with self._reading("is damaged"):
            return from_rows(rows.combine_chunks().to_batches()[0])

    def users(self) -> set[str]:
        with self._reading("is damaged"):
            return set(self._file.read(["user"])["user"].unique().to_pylist())

    def _within(self, group: int, users: Iterable[str]) -> list[str]:
        bounds = self._file.metadata.row_group(group).column(0).statistics
        # Parquet keeps no bounds for very long texts.
        if bounds is None or not bounds.has_min_max:
            return sorted(users)
        first, last = bounds.min_raw.decode(), bounds.max_raw.decode()
        return sorted(user for user in users if first <= user <= last)

    @contextmanager
    def _reading(self, fault: str) -> Iterator[None]:
        try:
            yield
        except PermissionError:
            raise
        except (pa.ArrowException, OSError, KeyError, TypeError, ValueError) as error:
            raise DataError(f"{self.path} {fault}; `appusage mine --out` writes one") from error


def _encode(duration: timedelta) -> dict[str, float]:
    return {"duration_seconds": duration.total_seconds()}


def _decode(value: dict[str, Any]) -> Any:
    return timedelta(seconds=value["duration_seconds"]) if "duration_seconds" in value else value
