"""TFP(app) = its temporal frequency in the query's bucket / that of all the user's apps."""

from datetime import timedelta

import numpy as np

from appusage_cli.core.predictors.lists import Lists, tie_order, top_shares
from appusage_cli.core.predictors.protocol import KnownUsage, Predictor, Queries
from appusage_cli.core.predictors.reasons import each_listed
from appusage_cli.core.predictors.thesis.feature import Lookup, scorer
from appusage_cli.core.util.arrays import Ints
from appusage_cli.core.util.clock import DAY


def temporal_shares(past: KnownUsage, depth: int) -> Lookup:
    order = tie_order(past)
    frequency = past.patterns.temporal_frequency
    buckets = frequency.shape[1]
    place, bucket = np.nonzero((frequency > 0)[order])
    series = order[place]
    cells, cell = np.unique(
        past.launches.series_user[series] * buckets + bucket, return_inverse=True
    )
    # One more row, which stays empty, answers for the buckets in which a user launched nothing.
    lists = top_shares(cell, series, frequency[series, bucket], len(cells) + 1, depth)
    cells = np.append(cells, np.iinfo(np.int64).max)

    def lookup(queries: Queries) -> Lists:
        wanted = queries.user * buckets + _bucket(past, queries.wall)
        found = np.searchsorted(cells, wanted)
        return lists.rows(np.where(cells[found] == wanted, found, -1))

    return lookup


def temporal_reason(past: KnownUsage, queries: Queries, query: int, series: int) -> str:
    frequency = past.patterns.temporal_frequency[series, _bucket(past, queries.wall[query])]
    return f"opened {frequency:.3g} times a day at this time of day"


def _bucket(past: KnownUsage, wall: Ints) -> Ints:
    return wall % DAY // (past.mining.bucket // timedelta(microseconds=1))


TFP = Predictor(
    "tfp",
    "time",
    scorer(temporal_shares),
    needs_buckets=True,
    explain=each_listed(temporal_reason),
)
