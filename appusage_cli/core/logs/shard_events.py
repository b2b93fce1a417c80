"""Reading a shard's events from the files of a store."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from appusage_cli.core.base.arrays import as_numpy
from appusage_cli.core.base.columns import numbers
from appusage_cli.core.logs.events import instants, within
from appusage_cli.core.logs.shards import Shard
from appusage_cli.core.logs.store.segment import COLUMNS


def read_events(shard: Shard) -> pa.Table:
    parts = [_read(shard, path) for path in shard.groups]
    events = within(pa.concat_tables(parts).combine_chunks(), shard.clock)
    if len(events) and (len(parts) > 1 or shard.chosen is not None):
        events = _merged(events, shard.chosen)
    return events.rename_columns([*COLUMNS, *shard.keep])


def _read(shard: Shard, path: Path) -> pa.Table:
    groups = [group.number for group in shard.groups[path]]
    with pq.ParquetFile(path, page_checksum_verification=True) as file:
        events = file.read_row_groups(groups, [*COLUMNS, *shard.keep.values()], use_threads=False)
    start = bisect_left(events["user"], shard.first_user, key=str)
    stop = bisect_right(events["user"], shard.last_user, key=str)
    # A copy, so that the rest of the row groups can be freed.
    return events.take(numbers(np.arange(start, stop)))


def _merged(events: pa.Table, chosen: Sequence[str] | None) -> pa.Table:
    """The chosen users' events in order. The sort is stable, so earlier ingests win ties."""
    encoded = events["user"].combine_chunks().dictionary_encode()
    names = encoded.dictionary.to_pylist()
    ranks = {name: rank for rank, name in enumerate(sorted(names) if chosen is None else chosen)}
    user = np.array([ranks.get(name, -1) for name in names])[as_numpy(encoded.indices)]
    order = np.lexsort((instants(events), user))
    return events.take(numbers(order[user[order] >= 0]))
