"""Writing a segment."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from appusage_cli.core.base.arrays import Ints
from appusage_cli.core.base.columns import numbers
from appusage_cli.core.logs.events import instants, wall_clock
from appusage_cli.core.logs.store.manifest import FORMAT
from appusage_cli.core.logs.store.seal import add_seal
from appusage_cli.core.logs.store.segment import TIE_ORDER, Layout

# `tie_order` is the segment's number, followed by this many bits for the row's.
ROW_BITS = 36
# A shard reads whole row groups, so a file is cut into about this many, within limits.
ROW_GROUPS = 32
FEWEST_GROUP_ROWS = 2**13
TYPES = {
    "user": pa.string(),
    "app": pa.string(),
    "time": pa.timestamp("us"),
    "utc_offset": pa.int32(),
    "zone": pa.string(),
    "date_only": pa.bool_(),
}


def write_segment(
    path: Path, number: int, layout: Layout, batches: Iterable[pa.Table], expected_rows: int
) -> None:
    """Write and seal events that are in order already."""
    schema = pa.schema({**TYPES, TIE_ORDER: pa.int64(), **dict.fromkeys(layout.keep, pa.string())})
    group_rows = max(expected_rows // ROW_GROUPS, FEWEST_GROUP_ROWS)
    rows, clock, moments = 0, range(0), range(0)
    # One batch is encoded while the next is fetched.
    with path.open("wb") as file, _writer(file, schema) as writer, ThreadPoolExecutor(1) as thread:
        written = thread.submit(lambda: None)
        for events in filter(len, batches):
            order = numbers((number << ROW_BITS) + rows + np.arange(len(events)))
            stored = events.append_column(TIE_ORDER, order).select(schema.names)
            groups = max(round(len(events) / group_rows), 1)
            written.result()
            written = thread.submit(writer.write_table, stored, -(-len(events) // groups))
            rows += len(events)
            clock, moments = _spread(clock, wall_clock(events)), _spread(moments, instants(events))
        written.result()
    facts = {"number": number, "zone": layout.zone, "keep": layout.keep, "rows": rows}
    bounds = {"clock": [clock.start, clock.stop], "instants": [moments.start, moments.stop]}
    add_seal(path, facts | bounds)


def _writer(file: object, schema: pa.Schema) -> pq.ParquetWriter:
    deltas = ["time", TIE_ORDER]
    return pq.ParquetWriter(
        file,
        schema.with_metadata({"appusage.store.format": str(FORMAT)}),
        use_dictionary=[name for name in schema.names if name not in deltas],
        column_encoding=dict.fromkeys(deltas, "DELTA_BINARY_PACKED"),
        write_statistics=["user", "time", "date_only"],
        write_page_checksum=True,
    )


def _spread(bounds: range, values: Ints) -> range:
    start, stop = int(values.min()), int(values.max()) + 1
    return range(min(bounds.start, start), max(bounds.stop, stop)) if bounds else range(start, stop)
