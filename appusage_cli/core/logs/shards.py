"""Ranges of users, small enough to send anywhere and read by whoever runs them."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import pyarrow as pa


class RowGroup(NamedTuple):
    number: int
    rows: int
    first_user: str
    last_user: str


@dataclass(frozen=True)
class Shard:
    """A range of users, read by whoever runs it."""

    size: int
    """How many events it holds; after `only`, at most."""
    first_user: str
    last_user: str
    groups: Mapping[Path, list[RowGroup]]
    """Where those users' events lie, in order of ingest."""
    clock: range
    keep: Mapping[str, str]
    """The kept columns to read: their names as asked for, and as stored."""
    chosen: tuple[str, ...] | None = None

    def only(self, users: Collection[str]) -> Shard:
        """The same shard, cut down to whichever of these users it holds."""
        wanted = set(users) if self.chosen is None else set(users).intersection(self.chosen)
        chosen = sorted(user for user in wanted if self.first_user <= user <= self.last_user)
        groups = {
            path: [
                group
                for group in groups
                if bisect_left(chosen, group.first_user) < bisect_right(chosen, group.last_user)
            ]
            for path, groups in self.groups.items()
        }
        return replace(self, groups=groups, chosen=tuple(chosen))

    def events(self) -> pa.Table:
        """The readers' columns, without duplicates, by user, instant and order of ties."""
        from appusage_cli.core.logs.shard_events import read_events

        return read_events(self)
