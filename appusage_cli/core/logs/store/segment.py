"""One file of a store: an ingest's events, by user, instant and order of ties."""

from __future__ import annotations

import glob
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from appusage_cli.core.logs.database import identifier, literal
from appusage_cli.core.logs.reading.times.zones import offset_seconds
from appusage_cli.core.logs.store.seal import damaged, read_seal

COLUMNS = {
    "user": "varchar",
    "app": "varchar",
    "time": "timestamp",
    "utc_offset": "integer",
    "zone": "varchar",
    "date_only": "boolean",
}
TIE_ORDER = "tie_order"
INSTANT = '(epoch_us("time") - coalesce(utc_offset, 0) * 1000000::bigint)'
NAME = re.compile(r"ingest-(\d{7})\.parquet")


@dataclass(frozen=True)
class Layout:
    """What all the files of a store agree on."""

    zone: str | None = None
    keep: tuple[str, ...] = ()

    def widened(self, other: Layout) -> Layout:
        """With the other's zone if there is none yet, and with its columns too."""
        added = {name.lower(): name for name in other.keep if self.stored_name(name) is None}
        return Layout(self.zone or other.zone, (*self.keep, *added.values()))

    def stored_name(self, name: str) -> str | None:
        """As in files, a column's name matches in any letter case."""
        return next((kept for kept in self.keep if kept.lower() == name.lower()), None)


@dataclass(frozen=True)
class Segment:
    path: Path
    number: int
    layout: Layout
    rows: int
    clock: range
    """From its earliest to its latest local time."""
    instants: range

    @classmethod
    def at(cls, path: Path, number: int) -> Segment:
        facts = read_seal(path)
        if facts["number"] != number:
            raise damaged(path, f"is a copy of {file_name(facts['number'])}")
        layout = Layout(facts["zone"], tuple(facts["keep"]))
        clock, instants = range(*facts["clock"]), range(*facts["instants"])
        return cls(path, number, layout, facts["rows"], clock, instants)


def file_name(number: int) -> str:
    return f"ingest-{number:07}.parquet"


def overlap(one: range, other: range) -> bool:
    return max(one.start, other.start) < min(one.stop, other.stop)


def during(clock: range) -> str:
    """An SQL condition for local times, in the form that lets DuckDB skip row groups."""
    return f'"time" >= make_timestamp({clock.start}) and "time" < make_timestamp({clock.stop})'


def select_segments(segments: Iterable[Segment], layout: Layout) -> str:
    """Their events in `layout`, with `position`. The caller has checked their pages."""
    paths = defaultdict(list)
    for segment in segments:
        paths[segment.layout].append(literal(glob.escape(str(segment.path))))
    parts = [
        converted(
            f"""select * exclude ({TIE_ORDER}), {TIE_ORDER} as position
                from read_parquet([{", ".join(files)}], hive_partitioning = false)""",
            written,
            layout,
        )
        for written, files in paths.items()
    ]
    return union(parts or [no_events(layout)])


def no_events(layout: Layout) -> str:
    kinds = {**COLUMNS, **dict.fromkeys(layout.keep, "varchar"), "position": "bigint"}
    columns = ", ".join(f"null::{kind} as {identifier(name)}" for name, kind in kinds.items())
    return f"select {columns} where false"


def union(selects: Sequence[str]) -> str:
    return " union all by name ".join(f"({select})" for select in selects)


def converted(select: str, written: Layout, wanted: Layout) -> str:
    """Events as if they had been read with the zone and the kept columns of `wanted`."""
    if wanted.zone and not written.zone:
        select = in_zone(select, wanted.zone)
    missing = written.widened(wanted).keep[len(written.keep) :]
    nulls = "".join(f", null::varchar as {identifier(name)}" for name in missing)
    return f"select * {nulls} from ({select})"


def in_zone(select: str, zone: str) -> str:
    """A row's own zone wins, an instant is shown in `zone`, and a naive time gains its instant."""
    name, micros = literal(zone), 'epoch_us("time")'
    at_instant = f"(epoch_us(timezone({name}, make_timestamptz({micros}))) - {micros}) // 1000000"
    at_wall = f'({micros} - epoch_us(timezone({name}, "time"))) // 1000000'
    if (fixed := offset_seconds(zone)) is not None:
        at_instant = at_wall = str(fixed)
    return f"""
        select * replace (
            "time" + to_seconds(if(zone is null and utc_offset = 0, {at_instant}, 0)) as "time",
            case when utc_offset is null then {at_wall} when zone is null then {at_instant}
                 else utc_offset end::integer as utc_offset,
            coalesce(zone, {name}) as zone)
        from ({select})"""
