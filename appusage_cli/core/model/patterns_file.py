"""The patterns file: Parquet with a row per user and app, sorted by user.

Its metadata holds the settings and the weights that all users share. Files of every version stay
readable and give their old answers, so `from_rows` does without any column that is new since 1.
"""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import timedelta
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from appusage_cli import __version__
from appusage_cli.core.events.launches import Launches
from appusage_cli.core.patterns.patterns import Patterns, SpecificTimes
from appusage_cli.core.patterns.settings import Mining
from appusage_cli.core.predictors.protocol import Weights
from appusage_cli.core.storage import PathLike, atomic_write, storage_for
from appusage_cli.core.util import arrow
from appusage_cli.core.util.arrays import Bools, Floats, Ints, group_index, offsets, run_starts
from appusage_cli.core.util.arrow import end_row, first_row, user_chunks
from appusage_cli.core.util.clock import SECOND
from appusage_cli.core.util.errors import DataError

FORMAT_VERSION = 2
METADATA_KEY = b"appusage"
# `predict` reads one whole group for one user, and the footer grows with the number of groups.
GROUP_ROWS = 8192


@dataclass(frozen=True)
class MinedUsers:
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


def to_rows(mined: MinedUsers) -> pa.Table:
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


def from_rows(rows: pa.RecordBatch) -> MinedUsers:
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
    return MinedUsers(patterns, history, arrow.plain(rows["mined_until"])[first], naive[first])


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


def write_patterns(
    path: PathLike,
    mining: Mining,
    zone: str | None,
    weights: Mapping[str, Weights],
    parts: Iterator[pa.Table],
) -> None:
    about = {
        "kind": "patterns",
        "format_version": FORMAT_VERSION,
        "written_by": __version__,
        "settings": asdict(mining),
        "zone": zone,
        "weights": weights,
    }
    first = next(parts)
    schema = first.schema.with_metadata({METADATA_KEY: json.dumps(about, default=_encode)})
    options = {
        "compression": "zstd",
        "use_dictionary": ["user", "app", "zone", "temporal_frequency.list.element"],
        "write_statistics": ["user"],
        "write_page_checksum": True,
    }
    with atomic_write(path) as draft, pq.ParquetWriter(draft, schema, **options) as writer:
        for part in chain([first], parts):
            for group in user_chunks(part, GROUP_ROWS):
                writer.write_table(group, row_group_size=len(group))


class PatternsFile:
    def __init__(self, path: PathLike) -> None:
        self.path = path
        storage = storage_for(path)
        if not storage.is_file(path):
            raise DataError(f"{path}: no such patterns file; `appusage mine --out` writes one")
        with self._reading("is not a patterns file, or is damaged"):
            self._file = storage.open_parquet(path, page_checksum_verification=True)
            about = json.loads(self._file.metadata.metadata[METADATA_KEY], object_hook=_decode)
            self.version: int = about["format_version"]
            if self.version > FORMAT_VERSION:
                raise DataError(
                    f"{path} has format version {self.version}, and this appusage "
                    f"reads up to {FORMAT_VERSION}; upgrade appusage"
                )
            self.mining = Mining(**about["settings"])
            self.zone: str | None = about["zone"]
            self.weights: Mapping[str, Weights] = about["weights"]

    def groups(self, users: Collection[str] = ()) -> Iterator[pa.Table]:
        """The rows of some users, or of all, in pieces of whole users."""
        with self._reading("is damaged"):
            for group in range(self._file.num_row_groups):
                if not users:
                    yield self._file.read_row_group(group)
                elif inside := self._within(group, users):
                    rows = self._file.read_row_group(group, use_threads=False)
                    yield pa.concat_tables(
                        rows[first_row(rows, user) : end_row(rows, user)] for user in inside
                    )

    def mined(self, rows: pa.Table) -> MinedUsers:
        """Some of the rows that `groups` gave, as arrays."""
        with self._reading("is damaged"):
            return from_rows(rows.combine_chunks().to_batches()[0])

    def users(self) -> set[str]:
        with self._reading("is damaged"):
            return set(self._file.read(["user"])["user"].unique().to_pylist())

    def _within(self, group: int, users: Iterable[str]) -> list[str]:
        bounds = self._file.metadata.row_group(group).column(0).statistics
        # Parquet keeps no bounds for very long texts.
        if bounds is None or not bounds.has_min_max:
            return sorted(users)
        first, last = bounds.min_raw.decode(), bounds.max_raw.decode()
        return sorted(user for user in users if first <= user <= last)

    @contextmanager
    def _reading(self, fault: str) -> Iterator[None]:
        try:
            yield
        except PermissionError:
            raise
        except (pa.ArrowException, OSError, KeyError, TypeError, ValueError) as error:
            raise DataError(f"{self.path} {fault}; `appusage mine --out` writes one") from error


def _encode(duration: timedelta) -> dict[str, float]:
    return {"duration_seconds": duration.total_seconds()}


def _decode(value: dict[str, Any]) -> Any:
    return timedelta(seconds=value["duration_seconds"]) if "duration_seconds" in value else value
