"""From a log's rows to its uses: which launches count, and what time belongs to each.

`Timeline` tells where each use ends. Here idle time is cut out, glances are left out, and time
during which uses overlap is given to one of them.
"""

from __future__ import annotations

from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

import numpy as np
import pyarrow as pa

from appusage_cli.core.events import schema
from appusage_cli.core.events.intervals import FOREVER, Intervals
from appusage_cli.core.events.launches import UNKNOWN, after_pause, wall_clock
from appusage_cli.core.events.timeline import JITTER, MAX_STATED, Timeline, has_values
from appusage_cli.core.util.arrays import Bools, Ints, run_starts
from appusage_cli.core.util.arrow import numbers, times
from appusage_cli.core.util.clock import DAY, MICROSECOND, MINUTE

TELLING_FIELDS = ("row_kind", "duration_us", "use_end", "source_app")
"""A log that sets none of these has only plain launches."""
FEWEST_ROWS_OF_MINUTES = 20


@dataclass(frozen=True)
class Uses:
    """The launch rows of a timeline that count, unmerged. Times are on the timeline's axis."""

    timeline: Timeline
    row: Ints
    start: Ints
    """The row's time or, if nobody was there then, the moment at which they came back."""
    length: Ints
    """From the start to the last attended moment, or `UNKNOWN`."""
    attended: Intervals
    """Each use's own time, without idle time. Owners index `row`."""

    @classmethod
    def of(cls, timeline: Timeline, min_duration: timedelta | None = None) -> Uses:
        start, length = timeline.time, timeline.use_lengths
        kept = timeline.is_launch
        attended = Intervals.of(start, start + length).where(length > 0)
        if timeline.is_kind(schema.IDLE, schema.ACTIVE).any():
            kept, start, length, attended = _without_idle_time(timeline, length, attended)
        uses = cls(timeline, np.arange(len(timeline)), start, length, attended).where(kept)
        return uses.where(~uses._is_glance(min_duration)) if min_duration else uses

    def __len__(self) -> int:
        return len(self.row)

    @cached_property
    def counted(self) -> Intervals:
        """`attended` in order of time, with each moment given to the use that started last."""
        parts = self.attended
        if not len(parts.owner):
            return parts
        coarse = _has_clock_of_minutes(self.timeline)[self.timeline.user[self.row[parts.owner]]]
        if coarse.any():
            parts = parts.where(~coarse).join(_in_turn(parts.where(coarse)))
        return parts.without_overlaps()

    @cached_property
    def end(self) -> Ints:
        """The start, where the length is unknown."""
        return self.start + np.maximum(self.length, 0)

    @cached_property
    def separate(self) -> Bools:
        """Which rows name another app than the one before, or follow a screen-off."""
        keys = self.timeline.user, self.timeline.app, np.cumsum(self.timeline.sleeps)
        return run_starts(*(key[self.row] for key in keys))

    def fresh(self, gap: timedelta) -> Bools:
        """Which rows are launches, and no repeats of the row before, as in `Launches.fresh`."""
        return self.separate | after_pause(self.start, self.end, gap)

    def where(self, kept: Bools) -> Uses:
        attended = self.attended.where(kept[self.attended.owner])
        attended = attended._replace(owner=(np.cumsum(kept) - 1)[attended.owner])
        return Uses(self.timeline, self.row[kept], self.start[kept], self.length[kept], attended)

    def events(self) -> pa.Table:
        """The rows, with the columns from which `Launches` takes its optional fields."""
        events = self.timeline.rows.take(numbers(self.row))
        delay = self.start - self.timeline.time[self.row]
        if delay.any():
            at = events.column_names.index("time")
            events = events.set_column(at, "time", times(wall_clock(events) + delay))
        columns: dict[str, Ints] = {"separate": self.separate.view(np.uint8)}
        if (self.length != UNKNOWN).any():
            columns |= {"length": self.length, "spent": self.counted.total(len(self))}
        for name, values in columns.items():
            events = events.append_column(name, numbers(values))
        return events

    def _is_glance(self, min_duration: timedelta) -> Bools:
        """Rows that follow each other without a break, as when a title changes, count together."""
        stay = np.cumsum(self.fresh(JITTER * MICROSECOND)) - 1
        is_short = np.bincount(stay, self.attended.total(len(self))) < min_duration // MICROSECOND
        return (is_short & (np.bincount(stay, self.length == UNKNOWN) == 0))[stay]


def launch_events(rows: pa.Table, min_duration: timedelta | None = None) -> pa.Table:
    """The launches among the rows of `Shard.rows()`, with what the other rows tell of them."""
    if not any(has_values(rows, name) for name in TELLING_FIELDS):
        return rows
    return Uses.of(Timeline(rows), min_duration).events()


def _has_clock_of_minutes(timeline: Timeline) -> Bools:
    """Per user, whether their rows have lost their seconds, as a spreadsheet saves them."""
    users = len(timeline.users)
    rows = np.bincount(timeline.user, minlength=users)
    with_seconds = np.bincount(timeline.user, timeline.wall % MINUTE != 0, users)
    return (rows >= FEWEST_ROWS_OF_MINUTES) & (with_seconds == 0)


def _in_turn(uses: Intervals) -> Intervals:
    """Start each use when the one before ends, if that is within the minute that its row gives."""
    starts, free = [], -FOREVER
    for start, length in zip(uses.start.tolist(), (uses.stop - uses.start).tolist(), strict=True):
        starts.append(free if start < free < start + MINUTE else start)
        free = starts[-1] + length
    delay = np.array(starts) - uses.start
    return Intervals(uses.start + delay, uses.stop + delay, uses.owner)


def _without_idle_time(
    timeline: Timeline, length: Ints, whole: Intervals
) -> tuple[Bools, Ints, Ints, Intervals]:
    """Per row whether it counts, its start and its length; and the attended parts of `whole`.

    Where a watcher reports activity, only that time is attended. Elsewhere all but idle time is.
    """
    idle, active = (_stated(timeline, kind) for kind in (schema.IDLE, schema.ACTIVE))
    watched = Intervals.of(active.start - DAY, active.stop + DAY)
    present = idle.join(watched).union().complement().join(active).union()
    # A laptop's idle time says nothing of the same person's phone.
    can_idle = timeline.ends_by(schema.IDLE)
    attended = whole.where(can_idle[whole.owner]).within(present)
    attended = attended.join(whole.where(~can_idle[whole.owner]))
    attended = attended.where(np.argsort(attended.owner, kind="stable"))

    first = run_starts(attended.owner)
    rows, start = attended.owner[first], timeline.time.copy()
    was_there = present.contains(start) | ~can_idle
    was_there[rows] = True
    kept = timeline.is_launch & (was_there | ~idle.contains(start))
    start[rows] = attended.start[first]
    # Of overlapping uses, an earlier one must not come to start after a later one.
    start[kept] = np.minimum.accumulate(start[kept][::-1])[::-1]
    length = np.where(was_there, length, UNKNOWN)
    length[rows] = attended.stop[np.roll(first, -1)] - start[rows]
    return kept, start, length, attended


def _stated(timeline: Timeline, kind: str) -> Intervals:
    """The time that rows of this kind cover."""
    lengths = np.minimum(timeline.stated_lengths, MAX_STATED)
    rows = timeline.is_kind(kind) & (lengths > 0)
    return Intervals.of(timeline.time, timeline.time + lengths).where(rows).union()
