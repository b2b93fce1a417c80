"""`_meta.json`: a store's segments, their checksums, and what it was told to forget.

Replacing this file is the one commit point of every change to a store.
"""

from __future__ import annotations

import json
import os
import zlib
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from hashlib import sha256
from pathlib import Path
from typing import Any

from appusage_cli.core.store import migrate
from appusage_cli.core.store.segment import (
    DamagedStoreError,
    Part,
    Segment,
    StoreSchema,
    segment_name,
)
from appusage_cli.core.util.errors import DataError
from appusage_cli.core.util.sql import literal

KIND = "appusage store"
VERSION = 2
# Readers of Parquet skip names that start with `_` or `.`.
MANIFEST = "_meta.json"


@dataclass(frozen=True)
class Forgotten:
    """What must stay out of a store."""

    before: str | None = None
    """The first day that is kept."""
    hashes: dict[str, list[str]] = field(default_factory=dict)
    """By salt, hashes that keep people out without naming them. Merged stores bring their own."""
    erasing: list[str] = field(default_factory=list)
    """The ids of forgotten users, for as long as their events are on disk."""

    def with_users(self, users: Collection[str]) -> Forgotten:
        if not users:
            return self
        salt = next(iter(self.hashes), os.urandom(16).hex())
        hashes = [sha256((salt + user).encode()).hexdigest() for user in users]
        return replace(self.with_hashes({salt: hashes}), erasing=sorted({*self.erasing, *users}))

    def with_hashes(self, hashes: Mapping[str, list[str]]) -> Forgotten:
        joined = {salt: sorted({*self.hashes.get(salt, ()), *new}) for salt, new in hashes.items()}
        return replace(self, hashes=self.hashes | joined)

    def with_days_before(self, day: str | None) -> Forgotten:
        return replace(self, before=max(self.before or "", day or "") or None)

    def is_expired(self) -> str:
        """An SQL condition on events, as are the next two."""
        return f'("time" < {literal(self.before)}::timestamp)' if self.before else "false"

    def is_being_erased(self) -> str:
        return f'"user" in ({", ".join(map(literal, self.erasing))})' if self.erasing else "false"

    def is_barred(self, select: str) -> str:
        """For the rows of `select` that must stay out."""
        if not self.hashes:
            return self.is_expired()
        listed = " or ".join(
            f"""sha256({literal(salt)} || "user")
                in (select unnest(string_split({literal(" ".join(hashes))}, ' ')))"""
            for salt, hashes in self.hashes.items()
        )
        users = f'from (select distinct "user" from ({select})) where {listed}'
        return f'({self.is_expired()} or "user" in ({users}))'


@dataclass(frozen=True)
class Manifest:
    segments: tuple[Segment, ...] = ()
    forgotten: Forgotten = field(default_factory=Forgotten)

    @classmethod
    def parse(cls, text: bytes, folder: Path, names: Collection[str]) -> Manifest:
        """Read any released version, given the names in the folder.

        A field that is absent has its default, and one that is unknown is passed over. A change
        that an older release must not pass over raises `VERSION`, and adds a step to `migrate`.
        """
        path = folder / MANIFEST
        try:
            content = json.loads(text)
            if content["format"] > VERSION:
                raise DataError(
                    f"{path} has store format version {content['format']}, and this program knows "
                    f"only up to {VERSION}; upgrade appusage"
                )
            del content["checksum"]
            if _with_checksum(content) != text:
                raise DamagedStoreError(path)
            content = migrate.upgrade(content, folder, names)
            segments = (_parse_segment(entry, folder, names) for entry in content["segments"])
            return cls(tuple(segments), _known_fields(Forgotten, content["forgotten"]))
        except (ValueError, KeyError, TypeError):
            raise DamagedStoreError(path) from None

    def with_segment(self, segment: Segment) -> Manifest:
        """With a new segment, or with this one in place of the one of its number."""
        segments = {each.number: each for each in (*self.segments, segment)}
        return replace(self, segments=tuple(segments.values()))

    def to_bytes(self) -> bytes:
        return _with_checksum(
            {
                "kind": KIND,
                "format": VERSION,
                "forgotten": asdict(self.forgotten),
                "segments": [_segment_entry(segment) for segment in self.segments],
            }
        )


def _with_checksum(content: dict[str, Any]) -> bytes:
    checksum = zlib.crc32(json.dumps(content).encode())
    # Indenting is ten times slower, which a store of a thousand segments would feel.
    indent = 2 if content["format"] == 1 else None
    return json.dumps({**content, "checksum": checksum}, indent=indent).encode() + b"\n"


def _known_fields(kind: Any, content: Mapping[str, Any]) -> Any:
    return kind(**{f.name: content[f.name] for f in fields(kind) if f.name in content})


def _parse_segment(entry: Mapping[str, Any], folder: Path, names: Collection[str]) -> Segment:
    name = entry["written_as"] if entry["written_as"] in names else segment_name(entry["number"])
    return Segment(
        path=folder.absolute() / name,
        number=entry["number"],
        part=Part.LAUNCHES,
        schema=StoreSchema(entry["zone"], tuple(entry["keep"]), tuple(entry["fields"])),
        rows=entry["rows"],
        clock=range(*entry["clock"]),
        instants=range(*entry["instants"]),
        size=entry["size"],
        crc32=entry["crc32"],
    )


def _segment_entry(segment: Segment) -> dict[str, Any]:
    return {
        "number": segment.number,
        "written_as": segment.path.name,
        **vars(segment.schema),
        "rows": segment.rows,
        "clock": [segment.clock.start, segment.clock.stop],
        "instants": [segment.instants.start, segment.instants.stop],
        "size": segment.size,
        "crc32": segment.crc32,
    }
