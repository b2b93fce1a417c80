"""Cutting a `Dataset` into shards: straight from its store, or else from a sorted copy."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from appusage_cli.core.database import open_database
from appusage_cli.core.dataset.recorded import DailyCounts
from appusage_cli.core.dataset.shards import Shard, ShardPlanner
from appusage_cli.core.store.segment import Segment
from appusage_cli.core.util.errors import DataError
from appusage_cli.core.util.feedback import note
from appusage_cli.core.util.workers import Workers

if TYPE_CHECKING:
    from appusage_cli.core.dataset.dataset import Dataset


class ShardedLog(NamedTuple):
    shards: list[Shard]
    lacks_apps: bool
    lacks_time_of_day: bool


def cut_into_shards(dataset: Dataset, keep: Sequence[str]) -> ShardedLog:
    """This settles the dataset's recorded days, and leaves out the rows from a wrong clock."""
    planner = _plan(dataset, keep)
    shards, counts = _count_days(dataset, planner)
    recorded = dataset.settle_recorded(counts)
    if not counts.users.keys() <= recorded.users.keys():
        asked, credible = planner.clock, recorded.clock
        clock = range(max(asked.start, credible.start), min(asked.stop, credible.stop))
        planner = _count_users(dataset, list(planner.groups), clock, planner.keep)
        shards, _ = _count_days(dataset, planner)
    has_lengths = any({"duration_us", "use_end"} & {*shard.fields} for shard in shards)
    if dataset.min_duration and not has_lengths:
        note("the log does not tell how long uses last, so --min-duration leaves out none")
    shards = [replace(s, recorded=recorded, min_duration=dataset.min_duration) for s in shards]
    return ShardedLog(shards, planner.lacks_apps, planner.lacks_time_of_day)


def _plan(dataset: Dataset, keep: Sequence[str]) -> ShardPlanner:
    reading, clock = dataset.reading_with(keep), dataset.span.clock(dataset.zone)
    needs_lengths = dataset.needs_lengths or dataset.min_duration
    if needs_lengths:
        dataset.feeds.require_lengths(reading)
    if store := dataset.ready_store:
        dataset.check_age()
        planner = _count_users(dataset, store.within(clock, None), clock, reading.keep)
        if dataset.resources.scheduler or not planner.is_scattered():
            return planner
    folder = dataset.new_scratch_folder()
    with open_database(dataset.resources) as database:
        staged = dataset.stage(database, keep, needs_time_of_day=False)
        if needs_lengths and staged.raw.length_problem:
            raise DataError(staged.raw.length_problem)
        segments = staged.write_sorted(folder)
    return _count_users(dataset, segments, clock, reading.keep)


def _count_users(
    dataset: Dataset, segments: Sequence[Segment], clock: range, keep: tuple[str, ...]
) -> ShardPlanner:
    planner = ShardPlanner(clock, keep, dataset.context_alone)
    planner.count(segments, _cluster(dataset))
    return planner


def _count_days(dataset: Dataset, planner: ShardPlanner) -> tuple[list[Shard], DailyCounts]:
    """The planned shards that have rows outside `--outage`, and those rows' days."""
    cluster, left_out = _cluster(dataset), dataset.span.outage_days
    carries_rows = bool(dataset.resources.scheduler) and not cluster
    shards = [replace(s, left_out=left_out, carries_rows=carries_rows) for s in planner.shards]
    counts, kept = DailyCounts(), []
    parts = (cluster or Workers()).map(Shard.daily_counts, shards, "Counting days")
    for shard, part in zip(shards, parts, strict=True):
        counts.add(part)
        if part.rows or dataset.context_alone:
            kept.append(shard)
    return kept, counts


def _cluster(dataset: Dataset) -> Workers | None:
    """Its workers, if they can read the files themselves."""
    return dataset.workers if dataset.resources.scheduler and dataset.ready_store else None
