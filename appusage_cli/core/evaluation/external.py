"""Rankings from someone else's model, scored on the same queries."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from appusage_cli.core.dataset.shards import Shard
from appusage_cli.core.evaluation.metrics import Outcomes
from appusage_cli.core.evaluation.plan import MethodRun, ResultRow
from appusage_cli.core.evaluation.split import TrainTestSplit
from appusage_cli.core.patterns.settings import Mining
from appusage_cli.core.predictors.settings import Rounds
from appusage_cli.core.util import arrow
from appusage_cli.core.util.arrays import Ints
from appusage_cli.core.util.arrow import end_row, first_row


@dataclass(frozen=True)
class ExternalRankings:
    rows: pa.Table | None
    """`user`, `launch`, `rank`, `app` and `method`, sorted by user."""

    @classmethod
    def read(cls, paths: Sequence[Path]) -> ExternalRankings:
        if not paths:
            return cls(None)
        from appusage_cli.core.evaluation.rankings_file import read_rankings

        return cls(read_rankings(paths))

    def entries(self, mining: Mining, rounds: Rounds) -> list[ResultRow]:
        names = sorted(self.rows["method"].unique().to_pylist()) if self.rows else []
        return [ResultRow(MethodRun(name, mining, rounds, external=True), None) for name in names]

    def of_shard(self, shard: Shard) -> pa.Table | None:
        if not (rows := self.rows):
            return None
        own = np.arange(first_row(rows, shard.first_user), end_row(rows, shard.last_user))
        # A slice would carry the whole table to a worker.
        return rows.take(arrow.numbers(own))


def external_outcomes(
    rankings: pa.Table, method: str, divided: TrainTestSplit, k: int
) -> tuple[Outcomes, Ints, int]:
    """The outcomes, the queries that have a ranking, and how many rows belong to no query."""
    launches = divided.launches
    user, launch = _places(rankings["user"], launches.users), arrow.plain(rankings["launch"])
    names = sorted(set(launches.apps))
    app, series_app = _places(rankings["app"], names), _places(arrow.texts(launches.apps), names)
    query_of = np.full(len(launches), -1)
    query_of[divided.asked] = np.arange(len(divided.asked))
    own = _places(rankings["method"], [method]) == 0
    usable = own & (user >= 0) & (launch <= np.diff(launches.first_launch)[user])
    query = np.where(
        usable, query_of.take(launches.first_launch[user] + launch - 1, mode="clip"), -1
    )
    query, app, place = (
        query[query >= 0],
        app[query >= 0],
        arrow.plain(rankings["rank"])[query >= 0],
    )

    def rank_of(series: Ints) -> Ints:
        rank, found = np.zeros(len(series), np.int64), app == series_app[series[query]]
        rank[query[found]] = place[found]
        return rank

    open_app = rank_of(launches.series[divided.asked - 1]) * (launches.position[divided.asked] > 0)
    strays = int(own.sum()) - len(query)
    return Outcomes.of(rank_of(divided.answer), open_app, k), np.unique(query), strays


def _places(texts: pa.Array | pa.ChunkedArray, among: list[str]) -> Ints:
    """Each text's index, or -1."""
    from pyarrow.compute import index_in

    return arrow.plain(index_in(texts, arrow.texts(among)).fill_null(-1))
