"""Events as Arrow tables, and the rule for duplicates that files and stores share."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from appusage_cli.core.base.arrays import Bools, Ints, as_numpy, run_starts
from appusage_cli.core.base.clock import SECOND
from appusage_cli.core.base.columns import numbers


def without_duplicates(batches: pa.RecordBatchReader) -> Iterator[pa.Table]:
    """The batches must be in order of user and instant. Of equal events, the first is kept."""
    # The last instant of one batch may go on in the next.
    open_tie = pa.Table.from_batches([], batches.schema)
    for batch in batches:
        events = pa.concat_tables([open_tie, pa.Table.from_batches([batch])])
        tie = _ties(events)
        fresh = ~_duplicates(events, tie)
        shown, last = len(open_tie), np.searchsorted(tie, tie[-1])
        open_tie = events.take(numbers(last + np.flatnonzero(fresh[last:])))
        yield where(events[shown:], fresh[shown:])


def wall_clock(events: pa.Table) -> Ints:
    return as_numpy(events["time"].combine_chunks().view(pa.int64()))


def instants(events: pa.Table) -> Ints:
    """UTC, or the local clock where the offset is not known."""
    offsets, seconds = events["utc_offset"], np.zeros(len(events), np.int64)
    if offsets.null_count < len(events):
        seconds[flags(offsets.is_valid())] = as_numpy(offsets.drop_null())
    return wall_clock(events) - seconds * SECOND


def flags(column: pa.ChunkedArray) -> Bools:
    return as_numpy(column.cast("uint8")).view(bool)


def codes(column: pa.ChunkedArray) -> Ints:
    """Equal numbers for equal values, null among them."""
    encoded = column.combine_chunks().dictionary_encode(null_encoding="encode")
    return as_numpy(encoded.indices).astype(np.int64)


def where(events: pa.Table, kept: Bools) -> pa.Table:
    return events if kept.all() else events.take(numbers(np.flatnonzero(kept)))


def within(events: pa.Table, clock: range) -> pa.Table:
    if not len(events):
        return events
    wall = wall_clock(events)
    return where(events, (wall >= clock.start) & (wall < clock.stop))


def _ties(events: pa.Table) -> Ints:
    """Per event, the number of its run of one user and one instant."""
    starts = run_starts(instants(events))
    tied = np.flatnonzero(~starts)
    if len(tied):
        users = codes(events["user"].take(numbers(np.concatenate([tied - 1, tied]))))
        starts[tied] = users[: len(tied)] != users[len(tied) :]
    return np.cumsum(starts)


def _duplicates(events: pa.Table, tie: Ints) -> Bools:
    """Which events have the user, app and instant of an earlier one.

    In two cases the instant is only nominal, and the clock must agree too: a naive time, and a
    time that daylight saving skipped, which shares its instant with another in the same zone.
    """
    duplicate = np.zeros(len(events), bool)
    rows = np.flatnonzero(np.bincount(tie)[tie] > 1)
    if len(rows):
        tied = events.select(["app", "time", "utc_offset", "zone"]).take(numbers(rows))
        first = _first_alike(tie[rows], codes(tied["app"]))
        same_clock = _first_alike(first, wall_clock(tied)) != np.arange(len(rows))
        zone, aware = codes(tied["zone"]), flags(tied["utc_offset"].is_valid())
        duplicate[rows] = same_clock | (aware & aware[first] & (zone != zone[first]))
    return duplicate


def _first_alike(major: Ints, minor: Ints) -> Ints:
    """Per row, the first row with the same two keys."""
    order = np.lexsort((minor, major))
    starts = run_starts(major[order], minor[order])
    first = np.empty_like(order)
    first[order] = order[starts][np.cumsum(starts) - 1]
    return first
