"""What a store was told to forget."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from hashlib import sha256

from appusage_cli.core.util.sql import literal


@dataclass(frozen=True)
class Forgotten:
    """What must stay out of a store."""

    before: str | None = None
    """The first day that is kept."""
    hashes: dict[str, list[str]] = field(default_factory=dict)
    """By salt, hashes that keep people out without naming them. Merged stores bring their own."""
    erasing: list[str] = field(default_factory=list)
    """Forgotten ids whose events are still on disk, because release 0.1.0 was killed meanwhile."""

    def with_users(self, users: Collection[str]) -> Forgotten:
        salt = next(iter(self.hashes), os.urandom(16).hex())
        hashes = {salt: [_hash(salt, user) for user in users]} if users else {}
        return self.joined(Forgotten(hashes=hashes))

    def joined(self, other: Forgotten) -> Forgotten:
        hashes = {s: sorted({*self.hashes.get(s, ()), *new}) for s, new in other.hashes.items()}
        before = max(self.before or "", other.before or "") or None
        return replace(self, before=before, hashes=self.hashes | hashes)

    def among(self, users: Collection[str]) -> set[str]:
        """Those of the ids that are forgotten."""
        listed = {salt: set(hashes) for salt, hashes in self.hashes.items()}
        return {user for user in users for salt in listed if _hash(salt, user) in listed[salt]}

    def redacted(self, files: Iterable[str]) -> tuple[str, ...]:
        """A file may be named after its user, as in `aw_ana.json`."""
        return tuple("(forgotten)" if self._is_named_in(file) else file for file in files)

    def _is_named_in(self, text: str) -> bool:
        words = re.findall(r"[^\W_]+|.", text) if self.hashes else []
        runs = ("".join(words[i:j]) for j in range(len(words) + 1) for i in range(j))
        return bool(self.among(set(runs)))

    def is_expired(self) -> str:
        """An SQL condition on rows, as are the next two."""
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


def _hash(salt: str, user: str) -> str:
    return sha256((salt + user).encode(errors="surrogateescape")).hexdigest()
