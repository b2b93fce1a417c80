"""A store as it stood at one moment."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from functools import cached_property, reduce
from pathlib import Path

from appusage_cli.core.base.errors import DataError
from appusage_cli.core.base.files import STANDARD_INPUT, PathLike
from appusage_cli.core.logs.span import midnight
from appusage_cli.core.logs.store import locks
from appusage_cli.core.logs.store.manifest import KIND, MANIFEST, Manifest
from appusage_cli.core.logs.store.seal import check_pages
from appusage_cli.core.logs.store.segment import (
    NAME,
    Layout,
    Segment,
    file_name,
    overlap,
    select_segments,
)
from appusage_cli.core.logs.store.settings import check_path


@dataclass(frozen=True)
class Store:
    folder: Path
    manifest: Manifest
    segments: list[Segment]

    @classmethod
    def read(cls, folder: Path) -> Store:
        check_path(folder)
        manifest = Manifest.read(folder)
        # Segments are numbered without gaps, so one that is lost cannot pass unnoticed.
        last = max([manifest.ingests, *map(_number, folder.glob("*.parquet"))])
        paths = (folder.absolute() / file_name(number) for number in range(1, last + 1))
        return cls(folder, manifest, [Segment.at(path, n) for n, path in enumerate(paths, 1)])

    @cached_property
    def layout(self) -> Layout:
        return reduce(Layout.widened, (segment.layout for segment in self.segments), Layout())

    @property
    def settled(self) -> bool:
        """Whether the files can be taken as they are, with no rewriting left to do."""
        return not self.manifest.erasing and not any(map(self.outdated, self.segments))

    def outdated(self, segment: Segment) -> bool:
        day = self.manifest.forget_before
        expired = day and segment.rows and segment.clock.start < midnight(date.fromisoformat(day))
        return bool(expired) or segment.layout != self.layout

    def within(self, clock: range, zone: str | None) -> list[Segment]:
        """The segments that may hold those local times, when read in `zone`."""
        return [s for s in self.segments if overlap(s.clock, clock) or self.moved(s, zone)]

    def moved(self, segment: Segment, zone: str | None) -> bool:
        """Whether reading it in `zone` changes its times."""
        return bool((self.layout.zone or zone) and not segment.layout.zone)

    def select(self, segments: Sequence[Segment], wanted: Layout) -> str:
        """Check some of the segments, and give SQL for their events, less the forgotten."""
        for segment in segments:
            check_pages(segment.path)
        events = select_segments(segments, self.layout.widened(wanted))
        return f"from ({events}) where not {self.manifest.unwanted()}"


def is_store(path: PathLike) -> bool:
    """Also one that has lost its manifest, which must not be read as a folder of exports."""
    if os.fspath(path) in ("", STANDARD_INPUT) or not Path(path).is_dir():
        return False
    manifest = Path(path, MANIFEST)
    return Path(path, file_name(1)).exists() or (
        manifest.is_file() and KIND.encode() in manifest.read_bytes()
    )


@contextmanager
def open_store(folder: PathLike) -> Iterator[Store]:
    """No file of the store changes while it is open."""
    with locks.reading(Path(folder)):
        yield Store.read(Path(folder))


def _number(path: Path) -> int:
    if name := NAME.fullmatch(path.name):
        return int(name[1])
    if path.name.startswith((".", "_")):
        return 0
    raise DataError(f"{path} was not written by ingest; move it out of the store")
