"""Adding to a store the rows that it does not hold yet."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice

import numpy as np
import pyarrow as pa

from appusage_cli.core.base.arrays import as_numpy
from appusage_cli.core.base.feedback import note
from appusage_cli.core.logs.database import Database
from appusage_cli.core.logs.events import where
from appusage_cli.core.logs.sorting import sorted_events
from appusage_cli.core.logs.store import changes
from appusage_cli.core.logs.store.segment import INSTANT, Layout, overlap, union
from appusage_cli.core.logs.store.snapshot import Store

# The `source` of events that the store holds already.
HELD = -1


def add_new(
    database: Database, store: Store, rows: str, layout: Layout
) -> tuple[Store, Counter[int], Counter[int]]:
    """Commit the new rows. Count, per source, those added and those barred as forgotten."""
    barred = store.manifest.barred(rows)
    refused = f"select source, count(*) from ({rows}) where {barred} group by source"
    kept_out = Counter(dict(database.connection.sql(refused).fetchall()))
    if kept_out:
        note(f"ignored {kept_out.total():,} of the rows, which the store was told to forget")
    rows = f"from ({rows}) where not {barred}"
    bounds = f"select count(*), coalesce(min({INSTANT}), 0), coalesce(max({INSTANT}), -1) + 1"
    size, start, stop = database.connection.sql(f"{bounds} from ({rows})").fetchall()[0]
    with_held = union([rows, *_held(database, store, rows, range(start, stop), layout)])
    added: Counter[int] = Counter()
    with sorted_events(database, with_held, layout.keep, size) as events:
        batches = _new(events, added)
        first = list(islice(batches, 1))
        if first or layout != store.layout or not store.segments:
            store = changes.append(store, layout, chain(first, batches), size)
    return store, added, kept_out


def _held(database: Database, store: Store, rows: str, moments: range, layout: Layout) -> list[str]:
    """SQL for the stored events that the rows may repeat. Files of other days are not opened."""
    segments = [
        s for s in store.segments if overlap(s.instants, moments) or store.moved(s, layout.zone)
    ]
    if not segments:
        return []
    key = f'hash("user", app, {INSTANT})'
    database.connection.execute(
        f"""create temp table held as
            from ({store.select(segments, layout)})
            where {INSTANT} >= {moments.start} and {INSTANT} < {moments.stop}
              and {key} in (select {key} from ({rows}))"""
    )
    return [f"select *, {HELD} as source from held"]


def _new(batches: Iterator[pa.Table], added: Counter[int]) -> Iterator[pa.Table]:
    for events in batches:
        sources = as_numpy(events["source"])
        new = sources != HELD
        if new.any():
            counts = np.bincount(sources[new])
            added.update({int(source): int(counts[source]) for source in np.flatnonzero(counts)})
            yield where(events, new)
