"""The rows of the patterns file, one per user and app, and the way back to arrays."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from appusage_cli.core.events.launches import Launches
from appusage_cli.core.patterns.patterns import Patterns, SpecificTimes
from appusage_cli.core.util import arrow
from appusage_cli.core.util.arrays import Bools, Floats, Ints, group_index, offsets, run_starts
from appusage_cli.core.util.clock import SECOND


@dataclass(frozen=True)
class Mined:
    """What the file knows of a batch of users."""

    patterns: Patterns
    history: Launches
    """Each user's last launches."""
    mined_until: Ints
    """Per user, the instant of the last row, which may have been merged into an earlier launch."""
    naive: Bools
    """Per user, whether that row had a clock time but no instant."""

    @property
    def has_utc_clocks(self) -> bool:
        """Whether someone's instants were mined in UTC, for want of a zone."""
        return any(
            not (zone or naive) for zone, naive in zip(self.history.zones, self.naive, strict=True)
        )


def to_rows(mined: Mined) -> pa.Table:
    patterns, history, specific = mined.patterns, mined.history, mined.patterns.specific_times
    count, user = len(history.apps), history.series_user
    per_series, buckets = np.argsort(history.series, kind="stable"), patterns.temporal_frequency

    def optional(values: Floats) -> pa.Array:
        return arrow.numbers(values.astype(np.float64), ~np.isnan(values))

    def per_time(values: Ints | Floats, kind: type = np.float64) -> pa.Array:
        sizes = np.bincount(specific.series, minlength=count)
        return arrow.lists(sizes, arrow.numbers(values.astype(kind)))

    def per_launch(values: pa.Array) -> pa.Array:
        sizes = np.bincount(history.series, minlength=count)
        return arrow.lists(sizes, values.take(arrow.numbers(per_series)))

    utc_offset = (history.wall - history.instant) // SECOND
    named = {
        "user": arrow.texts(history.users, user),
        "app": arrow.texts(history.apps),
        "launches": arrow.numbers(patterns.launches.astype(np.int64)),
        "global_frequency": optional(patterns.global_frequency),
        "temporal_frequency": arrow.lists(
            np.full(count, buckets.shape[1]), optional(buckets.ravel())
        ),
        "period_hours": optional(patterns.period_hours),
        "specific_times": per_time(specific.minute),
        "period_p": optional(patterns.period_p),
        "period_strength": optional(patterns.period_strength),
        "specific_spreads": per_time(specific.spread),
        "specific_supports": per_time(specific.support),
        "specific_weekdays": per_time(specific.weekdays, np.int32),
        "zone": arrow.texts(history.zones, user),
        "mined_until": arrow.times(mined.mined_until[user]),
        "naive": arrow.booleans(mined.naive[user]),
        "last_times": per_launch(arrow.times(history.wall)),
        "last_utc_offsets": per_launch(arrow.numbers(utc_offset.astype(np.int32))),
        "last_positions": per_launch(arrow.numbers(history.position.astype(np.int32))),
    }
    return pa.Table.from_arrays(list(named.values()), list(named))


def from_rows(rows: pa.RecordBatch) -> Mined:
    def values(name: str) -> Floats:
        return arrow.flat(rows[name])[1]

    sizes, minute = arrow.flat(rows["specific_times"])
    patterns = Patterns(
        launches=arrow.plain(rows["launches"]),
        global_frequency=arrow.plain(rows["global_frequency"]),
        temporal_frequency=values("temporal_frequency").reshape(len(rows), -1),
        period_hours=arrow.plain(rows["period_hours"]),
        period_p=arrow.plain(rows["period_p"]),
        period_strength=arrow.plain(rows["period_strength"]),
        specific_times=SpecificTimes(
            series=group_index(offsets(sizes)),
            minute=minute,
            spread=values("specific_spreads"),
            support=values("specific_supports"),
            weekdays=values("specific_weekdays").astype(np.int64),
        ),
    )
    history = _history(rows)
    first, naive = history.first_series[:-1], np.array(rows["naive"].to_pylist(), bool)
    return Mined(patterns, history, arrow.plain(rows["mined_until"])[first], naive[first])


def _history(rows: pa.RecordBatch) -> Launches:
    users, zones = rows["user"].to_pylist(), rows["zone"].to_pylist()
    starts = np.flatnonzero(run_starts(np.array(users, object)))
    first_series = np.append(starts, len(rows))
    sizes, wall = arrow.flat(rows["last_times"])
    series = group_index(offsets(sizes))
    order = np.lexsort((arrow.flat(rows["last_positions"])[1], group_index(first_series)[series]))
    utc_offset = arrow.flat(rows["last_utc_offsets"])[1].astype(np.int64)
    return Launches(
        users=[users[row] for row in starts],
        zones=[zones[row] for row in starts],
        first_series=first_series,
        apps=rows["app"].to_pylist(),
        series=series[order],
        wall=wall[order],
        instant=(wall - utc_offset * SECOND)[order],
    )
