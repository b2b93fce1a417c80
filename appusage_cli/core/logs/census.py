"""Counting each user's events, and cutting the users into shards by those counts alone."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from appusage_cli.core.base.arrays import Ints, as_numpy, offsets
from appusage_cli.core.base.columns import numbers, texts
from appusage_cli.core.logs.events import flags, within
from appusage_cli.core.logs.shards import RowGroup, Shard
from appusage_cli.core.logs.store.seal import check_pages

MOST_EVENTS = 250_000
MOST_USERS = 20_000
# A small log is still cut, to keep several cores busy, but not into crumbs.
FEWEST_SHARDS = 8
FEWEST_EVENTS = 16_000


@dataclass
class Census:
    """Who has how many events within a span, and in which row groups."""

    users: list[pa.Array] = field(default_factory=list)
    counts: list[Ints] = field(default_factory=list)
    groups: dict[Path, list[RowGroup]] = field(default_factory=dict)
    lacks_apps: bool = False
    lacks_time_of_day: bool = False

    def add(self, other: Census) -> None:
        self.users += other.users
        self.counts += other.counts
        self.groups |= other.groups
        self.lacks_apps |= other.lacks_apps
        self.lacks_time_of_day |= other.lacks_time_of_day
        # Adding up whenever the list has doubled keeps memory in step with the number of users.
        if self.users and sum(map(len, self.users)) > 2 * len(self.users[0]) + MOST_EVENTS:
            self.add_up()

    def add_up(self) -> None:
        """Leave one sorted list of users."""
        encoded = pa.concat_arrays([texts([]), *self.users]).dictionary_encode()
        counts = np.zeros(len(encoded.dictionary), np.int64)
        np.add.at(counts, as_numpy(encoded.indices), np.concatenate([counts[:0], *self.counts]))
        order = pc.sort_indices(encoded.dictionary)
        self.users, self.counts = [encoded.dictionary.take(order)], [counts[as_numpy(order)]]

    def shards(self, clock: range, keep: Mapping[str, str]) -> list[Shard]:
        self.add_up()
        users, before = self.users[0], offsets(self.counts[0])
        shards = []
        for start, stop in _cuts(before):
            first, last = str(users[start]), str(users[stop - 1])
            size = int(before[stop] - before[start])
            shards.append(Shard(size, first, last, self._groups(first, last), clock, keep))
        return shards

    def _groups(self, first: str, last: str) -> dict[Path, list[RowGroup]]:
        found = {path: _between(groups, first, last) for path, groups in self.groups.items()}
        return {path: groups for path, groups in found.items() if groups}


def count_file(clock: range, path: Path) -> Census:
    """Check a segment and count its events. Only the counts leave the worker that does so."""
    check_pages(path)
    census = Census(groups={path: []})
    with pq.ParquetFile(path, read_dictionary=["user", "app"]) as file:
        for number in range(file.num_row_groups):
            group = file.read_row_group(number, ["user", "app", "time", "date_only"], False)
            events = within(group, clock)
            if len(events):
                census.add(_count(events))
                users = str(events["user"][0]), str(events["user"][-1])
                census.groups[path].append(RowGroup(number, len(group), *users))
    return census


def total(parts: Iterable[Census]) -> Census:
    census = Census()
    for part in parts:
        census.add(part)
    return census


def _count(events: pa.Table) -> Census:
    users = events["user"].combine_chunks()
    counts = np.bincount(as_numpy(users.indices))
    present = np.flatnonzero(counts)
    return Census(
        users=[users.dictionary.take(numbers(present))],
        counts=[counts[present]],
        lacks_apps=events["app"].null_count > 0,
        lacks_time_of_day=bool(flags(events["date_only"]).any()),
    )


def _cuts(before: Ints) -> Iterator[tuple[int, int]]:
    """Ranges of users, given how many events come before each user and after the last."""
    target = min(max(-(-before[-1] // FEWEST_SHARDS), FEWEST_EVENTS), MOST_EVENTS)
    start, users = 0, len(before) - 1
    while start < users:
        stop = min(int(np.searchsorted(before, before[start] + target)), start + MOST_USERS, users)
        # A user who would overfill the shard starts the next one.
        if stop - start > 1 and before[stop] - before[start] > 1.25 * target:
            stop -= 1
        yield start, stop
        start = stop


def _between(groups: Sequence[RowGroup], first: str, last: str) -> list[RowGroup]:
    start = bisect_left(groups, first, key=attrgetter("last_user"))
    return list(groups[start : bisect_right(groups, last, key=attrgetter("first_user"))])
