"""The file that makes a folder a store: its format, and what it has been told to forget."""

from __future__ import annotations

import json
import os
import zlib
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field, replace
from hashlib import sha256
from pathlib import Path

from appusage_cli.core.base.errors import DataError
from appusage_cli.core.base.files import sync, whole_file
from appusage_cli.core.logs.database import literal
from appusage_cli.core.logs.store.seal import damaged

KIND = "appusage store"
FORMAT = 1
# Readers of Parquet skip names that start with `_` or `.`.
MANIFEST = "_meta.json"


@dataclass(frozen=True)
class Manifest:
    kind: str = KIND
    format: int = FORMAT
    ingests: int = 0
    """At least this many segments exist, so that the loss of the newest is noticed too."""
    forget_before: str | None = None
    forgotten: dict[str, list[str]] = field(default_factory=dict)
    """By salt, hashes that keep people out without naming them. Merged stores bring their own."""
    erasing: list[str] = field(default_factory=list)
    """The ids of forgotten users, for as long as their events are on disk."""

    @classmethod
    def read(cls, folder: Path) -> Manifest:
        path = folder / MANIFEST
        try:
            text = path.read_bytes()
            facts = json.loads(text)
            if facts["format"] > FORMAT:
                raise DataError(
                    f"{path} has store format version {facts['format']}, and this program knows "
                    f"only up to {FORMAT}; upgrade appusage"
                )
            del facts["checksum"]
            manifest = cls(**facts)
        except FileNotFoundError:
            raise damaged(path, "is missing") from None
        except (ValueError, KeyError, TypeError):
            raise damaged(path) from None
        if manifest._text() != text:
            raise damaged(path)
        return manifest

    def write(self, folder: Path) -> None:
        with whole_file(folder / MANIFEST) as draft:
            draft.write_bytes(self._text())
        sync(folder)

    def forgetting(self, users: Collection[str], before: str | None) -> Manifest:
        salt = next(iter(self.forgotten), os.urandom(16).hex())
        hashes = [sha256((salt + user).encode()).hexdigest() for user in users]
        return replace(
            self.barring({salt: hashes} if users else {}),
            forget_before=max(self.forget_before or "", before or "") or None,
            erasing=sorted({*self.erasing, *users}),
        )

    def barring(self, forgotten: Mapping[str, list[str]]) -> Manifest:
        joined = {
            salt: sorted({*self.forgotten.get(salt, ()), *new}) for salt, new in forgotten.items()
        }
        return replace(self, forgotten=self.forgotten | joined)

    def unwanted(self) -> str:
        """An SQL condition for the stored events that are forgotten but may be on disk."""
        return f"({self.being_erased()} or {self._expired()})"

    def being_erased(self) -> str:
        return f'"user" in ({", ".join(map(literal, self.erasing))})' if self.erasing else "false"

    def barred(self, select: str) -> str:
        """An SQL condition for the rows of `select` that must stay out of the store."""
        if not self.forgotten:
            return self._expired()
        listed = " or ".join(
            f"""sha256({literal(salt)} || "user")
                in (select unnest(string_split({literal(" ".join(hashes))}, ' ')))"""
            for salt, hashes in self.forgotten.items()
        )
        users = f'from (select distinct "user" from ({select})) where {listed}'
        return f'({self._expired()} or "user" in ({users}))'

    def _expired(self) -> str:
        day = self.forget_before
        return f'("time" < {literal(day)}::timestamp)' if day else "false"

    def _text(self) -> bytes:
        facts = asdict(self)
        checksum = zlib.crc32(json.dumps(facts).encode())
        return json.dumps({**facts, "checksum": checksum}, indent=2).encode() + b"\n"
