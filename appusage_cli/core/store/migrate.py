"""Stores of earlier releases: reading their manifests as today's, and mending their rows.

An upgrade happens in memory, so reading a store never changes it. The store's next commit writes
today's manifest, and leaves the Parquet files as they are.
"""

import json
import os
import re
import struct
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import Any, BinaryIO

from appusage_cli.core.events.schema import INSTANT, kept_column
from appusage_cli.core.storage import storage_for
from appusage_cli.core.store.segment import DamagedStoreError
from appusage_cli.core.util.sql import identifier

V1_SEGMENT = re.compile(r"ingest-(\d{7})\.parquet")
# In version 1, `tie_order` is the file's number, followed by this many bits for the row's.
V1_ROW_BITS = 36
UINT32 = struct.Struct("<I")


def upgrade(content: dict[str, Any], folder: Path, names: Collection[str]) -> dict[str, Any]:
    """A manifest's JSON in today's version, given the names in its folder."""
    if content["format"] == 1:
        content = _from_v1(content, folder, names)
    return content


def misread_rows(stored: str, delivered: str, keep: Collection[str]) -> str:
    """SQL for the rows that release 0.1.0 stored, and that a new reading of them replaces.

    That release kept only the mapped name of an app, took pauses and notifications for launches,
    and dropped repeats on a coarse clock, so that only the new rows know the order of such a tie.
    Each row has its `id`, its `tie`, and the `position` of its `successor` if that is a launch.
    """
    columns = map(identifier, map(kept_column, keep))
    loses = " or ".join(f"(old.{c} is not null and new.{c} is null)" for c in columns) or "false"
    return f"""
        select id, tie, successor from (
            select old.position as id, old.tie, count(new.position) > 0 as met,
                   min(new.position) filter (new.row_kind is null) as successor,
                   bool_or(new.row_kind is null and new."user" = old."user"
                           and coalesce(new.source_app, new.app) = old.app) as confirmed,
                   max(new.rank) as rank, bool_or({loses}) as loses
            from (select *, {INSTANT} as instant from ({stored}) where app is not null) as old
            left join (select *, {INSTANT} as instant from ({delivered})) as new
            on new.instant = old.instant and new."user" = old."user"
               and (new.app = old.app or new.source_app = old.app)
            group by old.position, old.tie)
        window tied as (partition by tie)
        qualify met and (not confirmed
                         or bool_and(met and not loses) over tied and max(rank) over tied > 0)"""


def _from_v1(content: dict[str, Any], folder: Path, names: Collection[str]) -> dict[str, Any]:
    # A version 1 ingest committed by renaming its file, which the manifest counted only later.
    numbers = [int(match[1]) for match in map(V1_SEGMENT.fullmatch, names) if match]
    last = max([content["ingests"], *numbers])
    segments = [_v1_segment(folder / _v1_name(n), n) for n in range(1, last + 1)]
    return {
        "format": 2,
        "next_ingest": last + 1,
        "next_id": last + 1 << V1_ROW_BITS,
        "forgotten": {
            "before": content["forget_before"],
            "hashes": content["forgotten"],
            "erasing": content["erasing"],
        },
        "segments": segments,
        "ingests": [entry | {"added": entry["rows"], "store_version": 1} for entry in segments],
    }


def _v1_name(number: int) -> str:
    return f"ingest-{number:07}.parquet"


def _v1_segment(path: Path, number: int) -> dict[str, Any]:
    """A version 1 file describes itself, in a seal between its pages and its footer:

    pages | JSON | its size | CRC-32 of the JSON, its size and the footer | footer | its size | PAR1
    """
    try:
        with storage_for(path).open(path) as file:
            size = file.seek(0, os.SEEK_END)
            footer = size - 8 - _uint32(file, size - 8)
            seal = footer - 8 - _uint32(file, footer - 8)
            tail = _read(file, seal, size - seal)
    except FileNotFoundError:
        raise DamagedStoreError(path, "is missing") from None
    except EOFError:
        raise DamagedStoreError(path) from None
    checksum_at = footer - seal - 4
    if (
        zlib.crc32(tail[:checksum_at] + tail[checksum_at + 4 :])
        != UINT32.unpack_from(tail, checksum_at)[0]
    ):
        raise DamagedStoreError(path)
    entry = json.loads(tail[: checksum_at - 4])
    if entry["number"] != number:
        raise DamagedStoreError(path, f"is a copy of {_v1_name(entry['number'])}")
    # Going on from the pages' sealed checksum spares reading them, and seals no damage in.
    crc32 = zlib.crc32(tail, entry["pages"][1])
    ids = [number << V1_ROW_BITS, (number << V1_ROW_BITS) + entry["rows"]]
    names = {"path": path.name, "name": path.name, "part": "launches"}
    return entry | names | {"ids": ids, "size": size, "crc32": crc32}


def _uint32(file: BinaryIO, start: int) -> int:
    return UINT32.unpack(_read(file, start, UINT32.size))[0]


def _read(file: BinaryIO, start: int, size: int) -> bytes:
    if start < 0:
        raise EOFError
    file.seek(start)
    return file.read(size)
