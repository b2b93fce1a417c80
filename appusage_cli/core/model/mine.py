"""`mine`: learn what users share, then map over the shards and write their rows."""

from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from operator import call, methodcaller
from typing import Any

import pyarrow as pa

from appusage_cli.core.dataset.dataset import Dataset
from appusage_cli.core.dataset.shards import Shard, launches_of
from appusage_cli.core.events.launches import Launches
from appusage_cli.core.model.patterns_file import MinedUsers, to_rows, write_patterns
from appusage_cli.core.model.replay import read_rows
from appusage_cli.core.model.summary import (
    USER_COLUMNS,
    CohortUsage,
    UserPatterns,
    habits,
    statistics,
)
from appusage_cli.core.patterns.discovery import discover
from appusage_cli.core.patterns.settings import Mining
from appusage_cli.core.predictors.learning import draw_sample, fits, sample_shards
from appusage_cli.core.predictors.population import Population
from appusage_cli.core.predictors.protocol import Weights, context_of
from appusage_cli.core.predictors.registry import METHODS
from appusage_cli.core.predictors.settings import History
from appusage_cli.core.storage import PathLike
from appusage_cli.core.tables import Table, check_format
from appusage_cli.core.util.errors import SettingError, unknown
from appusage_cli.core.util.workers import Workers


@dataclass(frozen=True)
class MineResult:
    statistics: Table
    """A row per user; only the named users, if there are any."""
    shown: UserPatterns | None
    """Of the named users."""
    cohort: CohortUsage | None = None
    busiest: UserPatterns | None = None
    """When no user is named: for pictures, and the habits of a log's only user."""


def mine(
    dataset: Dataset,
    out: PathLike | None,
    users: Sequence[str],
    mining: Mining,
    history: History,
    *,
    pictured: bool = False,
    app: str | None = None,
) -> MineResult:
    """Write every user's patterns to `out`, if it is given.

    A result that will be `pictured` always has someone to show, who has launched `app`.
    """
    dataset.check_outputs([out])
    check_format("--out", out, csv=False)
    cohort = CohortUsage() if pictured and not users else None
    shards = dataset.launch_shards()
    shown = _patterns_of(shards, users, mining) if users else None
    if shown:
        _require_app(app, set(shown.launches.apps))
    if out or not shown:
        write = partial(write_patterns, out, mining, dataset.zone) if out else None
        table = _mine_all(dataset.workers, shards, write, mining, history, cohort, app)
    busiest = _patterns_of(shards, [cohort.busiest], mining) if cohort else None
    if not (out or shown or cohort) and len(table.rows) == 1:
        busiest = _patterns_of(shards, table.column("user"), mining)
    if shown:
        table = statistics(shown.launches, shown.patterns)
    return MineResult(table, shown, cohort, busiest)


def _patterns_of(shards: Sequence[Shard], users: Sequence[str], mining: Mining) -> UserPatterns:
    launches = launches_of(shards, users).merged(mining.merge_gap)
    return UserPatterns(launches, discover(launches, mining))


def _require_app(app: str | None, known: Collection[str]) -> None:
    if app is not None and app not in known:
        raise SettingError(unknown("app", app, known))


def _mine_all(
    workers: Workers,
    shards: Sequence[Shard],
    write: Callable[[Population, Mapping[str, Weights], Iterator[pa.Table]], None] | None,
    mining: Mining,
    history: History,
    cohort: CohortUsage | None,
    app: str | None,
) -> Table:
    """Every shard is also added to `cohort`, if there is one."""
    learning = {}
    if write:
        merged = methodcaller("merged", mining.merge_gap)
        sample = draw_sample(sample_shards(shards, mining.seed), workers, merged, mining.seed)
        learning = fits(METHODS, [False, True], sample, mining)
    gather = partial(CohortUsage.of, app=app) if cohort else None
    # One queue for both, so that no core waits for the slowest fit.
    tasks: list[partial[Any]] = list(learning.values())
    tasks += [partial(_mine_shard, shard, mining, history, gather) for shard in shards]
    results = workers.map(call, tasks, "Mining")
    weights = {name: next(results) for name in learning}
    users: list[tuple[Any, ...]] = []

    def parts() -> Iterator[pa.Table]:
        for table, rows, gathered in results:
            users.extend(table.rows)
            if cohort:
                cohort.add(gathered)
            yield rows
        # Here, a wrong name still leaves the old file as it was.
        if cohort:
            _require_app(app, cohort.launches)

    if write:
        write(sample.population, weights, parts())
    else:
        deque(parts(), maxlen=0)
    return Table(USER_COLUMNS, users)


def _mine_shard(
    shard: Shard, mining: Mining, history: History, gather: Callable[[Launches], CohortUsage] | None
) -> tuple[Table, pa.Table, CohortUsage | None]:
    rows, context, naive = read_rows(shard.rows(), shard.min_duration)
    launches = rows.merged(mining.merge_gap)
    patterns = discover(launches, mining)
    last = launches.last(history.launches)
    mined = MinedUsers(patterns, last, rows.last(1).instant, naive, context_of(last, context))
    return statistics(launches, patterns), to_rows(mined), gather(launches) if gather else None


def with_habits(result: MineResult) -> Table:
    """The statistics and, for named users, a line of habits per app in one more column."""
    table = result.statistics
    if not result.shown:
        return table
    lines: dict[str, list[str]] = {user: [] for user in table.column("user")}
    for user, app, *_, habit in habits(result.shown).rows:
        lines[user] += [f"{app}: {habit}"] if habit else []
    rows = [(*row, "\n".join(lines[row[0]])) for row in table.rows]
    return Table({**table.columns, "habits": str}, rows)
