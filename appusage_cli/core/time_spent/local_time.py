"""From stretches of elapsed time to the local clock, across changes of daylight saving."""

from bisect import bisect_left
from datetime import UTC, timedelta
from functools import cache

import numpy as np

from appusage_cli.core.events.intervals import FOREVER, Intervals
from appusage_cli.core.events.timeline import Timeline
from appusage_cli.core.util.arrays import Ints
from appusage_cli.core.util.clock import DAY, MICROSECOND, SECOND, from_micros
from appusage_cli.core.util.zones import zone_named

# Changes of offset are looked for in blocks of this length, which all shards share.
BLOCK = 128 * DAY


def on_local_clock(timeline: Timeline, parts: Intervals, rows: Ints) -> Intervals:
    """The same time on the clock of each owner's row, in any order.

    A part during which its zone's clocks change is cut there, so it keeps its true length.
    """
    if not len(parts.owner):
        return parts
    row = rows[parts.owner]
    to_instant = timeline.instant[row] - timeline.time[row]
    parts = Intervals(parts.start + to_instant, parts.stop + to_instant, parts.owner)
    offset = timeline.wall - timeline.instant
    zone, zones = timeline.categories("zone")
    local = []
    order = np.argsort(zone[row], kind="stable")
    for chosen in np.split(order, np.flatnonzero(np.diff(zone[row][order])) + 1):
        own = parts.where(chosen)
        name = zones[zone[row[chosen[0]]]]
        if name is None or name[0] in "+-":
            local.append(_shifted(own, offset[rows[own.owner]]))
            continue
        began = timeline.instant[rows[own.owner]].min()
        changes, steps = _changes(name, int(began), int(own.stop.max()))
        own = own.within(Intervals.of(np.append(-FOREVER, changes), np.append(changes, FOREVER)))
        then, now = (
            steps[np.searchsorted(changes, moments, "right")]
            for moments in (timeline.instant[rows[own.owner]], own.start)
        )
        local.append(_shifted(own, offset[rows[own.owner]] + now - then))
    return Intervals(*map(np.concatenate, zip(*local, strict=True)))


def local_times(timeline: Timeline, times: Ints, rows: Ints) -> Ints:
    """What the clock of each row shows at a later time on the timeline."""
    moments = on_local_clock(timeline, Intervals.of(times, times + 1), rows)
    return moments.start[np.argsort(moments.owner)]


def _shifted(parts: Intervals, by: Ints) -> Intervals:
    return Intervals(parts.start + by, parts.stop + by, parts.owner)


def _changes(zone: str, first: int, last: int) -> tuple[Ints, Ints]:
    """The instants at which a zone's offset changes, and the offsets before and after each."""
    blocks = range(first // BLOCK, last // BLOCK + 1)
    changes = [change for block in blocks for change in _changes_in(zone, block)]
    offsets = [_offset(zone, instant) for instant in (blocks[0] * BLOCK, *changes)]
    return np.array(changes, np.int64), np.array(offsets, np.int64)


@cache
def _changes_in(zone: str, block: int) -> list[int]:
    changes = []
    for day in range(block * BLOCK, (block + 1) * BLOCK, DAY):
        if (after := _offset(zone, day + DAY)) != _offset(zone, day):
            seconds = range(day, day + DAY + 1, SECOND)
            index = bisect_left(seconds, True, key=lambda at: _offset(zone, at) == after)
            changes.append(seconds[index])
    return changes


def _offset(zone: str, instant: int) -> int:
    local = from_micros(instant).replace(tzinfo=UTC).astimezone(zone_named(zone))
    return (local.utcoffset() or timedelta(0)) // MICROSECOND
