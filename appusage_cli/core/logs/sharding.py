"""From a log to its shards: straight from a store if possible, else from a sorted copy."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from appusage_cli.core.base.errors import DataError, SettingError, require
from appusage_cli.core.base.feedback import note
from appusage_cli.core.base.resources import Resources
from appusage_cli.core.base.workers import Workers
from appusage_cli.core.logs.census import Census, count_file, total
from appusage_cli.core.logs.database import open_database
from appusage_cli.core.logs.inputs import Inputs
from appusage_cli.core.logs.shards import Shard
from appusage_cli.core.logs.sorting import sorted_events
from appusage_cli.core.logs.span import Span
from appusage_cli.core.logs.store.filters import kept_column
from appusage_cli.core.logs.store.segment import Segment
from appusage_cli.core.logs.store.snapshot import Store
from appusage_cli.core.logs.store.writer import write_segment

# Costs, in the time that it takes to decode a row.
OPENING_A_FILE = 8_000
SORTING_A_ROW = 10
STARTING_A_SORT = 1_000_000


def plan_shards(
    inputs: Inputs, span: Span, resources: Resources, scratch: Path
) -> tuple[Census, list[Shard]]:
    clock, keep = span.clock(inputs.reading.tz), inputs.layout.keep
    if store := _lone_store(inputs, resources):
        if span.max_age:
            with open_database(resources) as database:
                inputs.check_age(database, span)
        segments = store.within(clock, None)
        census = total(_count_store(store, segments, clock, resources))
        shards = census.shards(clock, {name: kept_column(store, name) for name in keep})
        if not _scattered(shards, segments):
            return census, shards
        if resources.scheduler:
            note(
                f"{store.folder} is spread over {len(segments):,} files; a cluster reads it "
                f"faster after: appusage ingest {store.folder} --store NEW"
            )
            return census, shards
    copy = scratch / "events.parquet"
    with open_database(resources) as database:
        staged = inputs.stage(database, clock)
        inputs.check_age(database, span, staged.select if inputs.files else None)
        rows = sum(tally.rows for tally in staged.tallies)
        with sorted_events(database, staged.select, keep, rows) as batches:
            write_segment(copy, 0, inputs.layout, batches, rows)
    census = count_file(clock, copy)
    return census, census.shards(clock, {name: name for name in keep})


def _lone_store(inputs: Inputs, resources: Resources) -> Store | None:
    """The store whose files hold the log just as it is to be read. A cluster needs one."""
    store = inputs.stores[0] if len(inputs.stores) == 1 and not inputs.files else None
    if store and inputs.takes_as_stored(store):
        return store
    if not resources.scheduler:
        return None
    if store is None:
        raise SettingError("--scheduler needs one store as the log; make it with appusage ingest")
    require(
        not store.settled,
        "--scheduler reads a store as it is; give --tz and the options that choose or rename "
        f"rows to: appusage ingest {store.folder} --store NEW",
    )
    raise DataError(
        f"a change to {store.folder} was cut short; finish it with: "
        f"appusage ingest --store {store.folder}"
    )


def _count_store(
    store: Store, segments: Sequence[Segment], clock: range, resources: Resources
) -> Iterable[Census]:
    work, paths = partial(count_file, clock), [segment.path for segment in segments]
    if not resources.scheduler:
        yield from Workers().map(work, paths, "Checking")
        return
    from appusage_cli.core.base.cluster import connect

    with connect(resources.scheduler) as cluster:
        if segments:
            cluster.on_every_worker(partial(_require_visible, segments[-1]))
        yield from Workers(cluster.run).map(work, paths, "Checking")


def _require_visible(segment: Segment) -> None:
    try:
        visible = Segment.at(segment.path, segment.number) == segment
    except (DataError, OSError):
        visible = False
    if not visible:
        raise DataError(
            f"cannot see the store {segment.path.parent}; every worker needs it at that same path"
        )


def _scattered(shards: Sequence[Shard], segments: Sequence[Segment]) -> bool:
    """Whether picking each shard out of many small files costs more than sorting them all."""
    picking = sum(
        OPENING_A_FILE + sum(group.rows for group in groups)
        for shard in shards
        for groups in shard.groups.values()
    )
    return picking > STARTING_A_SORT + SORTING_A_ROW * sum(segment.rows for segment in segments)
