"""`mine`: learn what users share, then map over the shards and write their rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from operator import call
from typing import Any

import pyarrow as pa

from appusage_cli.core.base.errors import require
from appusage_cli.core.base.files import PathLike, check_outputs
from appusage_cli.core.base.resources import Resources
from appusage_cli.core.base.table import Table
from appusage_cli.core.base.workers import Workers, start_workers
from appusage_cli.core.logs.launches import Launches
from appusage_cli.core.logs.log import Shard, open_log
from appusage_cli.core.logs.people import launches_of, read_launches, require_events
from appusage_cli.core.logs.reading.settings import Reading
from appusage_cli.core.logs.span import Span
from appusage_cli.core.model.file import write_patterns
from appusage_cli.core.model.layout import Mined, to_rows
from appusage_cli.core.model.statistics import COLUMNS, statistics
from appusage_cli.core.patterns.discovery import discover
from appusage_cli.core.patterns.patterns import Patterns
from appusage_cli.core.patterns.settings import Mining
from appusage_cli.core.prediction.learning import learn, sample_shards, with_weights
from appusage_cli.core.prediction.registry import METHODS
from appusage_cli.core.prediction.settings import History


@dataclass(frozen=True)
class Portraits:
    """All launches and patterns of the users who were asked for by name."""

    launches: Launches
    patterns: Patterns


@dataclass(frozen=True)
class MineResult:
    statistics: Table
    """A row per user; only the named users, if there are any."""
    portraits: Portraits | None


def mine(
    logs: Sequence[PathLike],
    out: PathLike | None,
    users: Sequence[str],
    mining: Mining,
    history: History,
    reading: Reading,
    span: Span,
    resources: Resources,
) -> MineResult:
    """Write every user's patterns to `out`, if it is given."""
    require(logs, "name at least one log")
    check_outputs([out], logs)
    with open_log(logs, reading, span, resources) as shards:
        require_events(shards, logs)
        portraits = _portraits(shards, users, mining) if users else None
        if out or not portraits:
            with start_workers(resources) as workers:
                table = _mine_all(workers, shards, out, mining, history)
    if portraits:
        table = statistics(portraits.launches, portraits.patterns)
    return MineResult(table, portraits)


def _portraits(shards: Sequence[Shard], users: Sequence[str], mining: Mining) -> Portraits:
    launches = launches_of(shards, users).merged(mining.merge_gap)
    return Portraits(launches, discover(launches, mining))


def _mine_all(
    workers: Workers,
    shards: Sequence[Shard],
    out: PathLike | None,
    mining: Mining,
    history: History,
) -> Table:
    names = with_weights(METHODS) if out else []
    sample, merged = sample_shards(shards, mining.seed), partial(read_launches, mining.merge_gap)
    # One queue for both, so that no core waits for the slowest fit.
    tasks: list[partial[Any]] = [partial(learn, name, sample, merged, mining) for name in names]
    tasks += [partial(_mine_shard, shard, mining, history) for shard in shards]
    results = workers.map(call, tasks, "Mining")
    weights = {name: next(results) for name in names}
    users: list[tuple[Any, ...]] = []

    def parts() -> Iterator[pa.Table]:
        for table, rows in results:
            users.extend(table.rows)
            yield rows

    if out:
        write_patterns(out, parts(), mining, weights)
    else:
        users.extend(row for table, _ in results for row in table.rows)
    return Table(COLUMNS, users)


def _mine_shard(shard: Shard, mining: Mining, history: History) -> tuple[Table, pa.Table]:
    rows = Launches.from_events(shard.events())
    launches = rows.merged(mining.merge_gap)
    patterns = discover(launches, mining)
    mined = Mined(patterns, launches.last(history.launches), rows.last(1).instant)
    return statistics(launches, patterns), to_rows(mined)
