"""Checksums over every byte of a Parquet file.

Parquet's own checksums cover the pages, but not their headers or the footer, and DuckDB ignores
them. A seal lies between the pages and the footer, where no reader of Parquet looks:

    pages | facts (JSON) | their size | checksum of the facts, their size and the footer | footer

The facts hold the pages' checksum, so they can be trusted without reading the pages.
"""

import json
import os
import struct
import zlib
from pathlib import Path
from typing import Any, BinaryIO

from appusage_cli.core.base.errors import DataError

NUMBER = struct.Struct("<I")
BLOCK = 2**20


def damaged(path: Path, how: str = "is damaged") -> DataError:
    return DataError(f"{path} {how}; restore it from a backup, or ingest the logs into a new store")


def add_seal(path: Path, facts: dict[str, Any]) -> None:
    with path.open("r+b") as file:
        start, footer = _footer(file)
        text = json.dumps({**facts, "pages": [start, _checksum(file, start)]}).encode()
        text += NUMBER.pack(len(text))
        file.seek(start)
        file.write(text + NUMBER.pack(zlib.crc32(text + footer)) + footer)


def read_seal(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            start, footer = _footer(file)
            end = start - NUMBER.size
            size = _number(file, end - NUMBER.size) + NUMBER.size
            text = _read(file, end - size, size)
            if zlib.crc32(text + footer) != _number(file, end):
                raise damaged(path)
    except FileNotFoundError:
        raise damaged(path, "is missing") from None
    except EOFError:
        raise damaged(path) from None
    return json.loads(text[: -NUMBER.size])


def check_pages(path: Path) -> None:
    size, checksum = read_seal(path)["pages"]
    with path.open("rb") as file:
        if _checksum(file, size) != checksum:
            raise damaged(path)


def _footer(file: BinaryIO) -> tuple[int, bytes]:
    """Where the footer starts, and all from there on. A file ends in its size and `PAR1`."""
    end = os.fstat(file.fileno()).st_size
    start = end - 8 - _number(file, end - 8)
    return start, _read(file, start, end - start)


def _number(file: BinaryIO, start: int) -> int:
    return NUMBER.unpack(_read(file, start, NUMBER.size))[0]


def _read(file: BinaryIO, start: int, size: int) -> bytes:
    if start < 0:
        raise EOFError
    file.seek(start)
    return file.read(size)


def _checksum(file: BinaryIO, size: int) -> int:
    checksum = 0
    for start in range(0, size, BLOCK):
        checksum = zlib.crc32(_read(file, start, min(BLOCK, size - start)), checksum)
    return checksum
