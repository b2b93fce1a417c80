"""Naive prediction (Algorithm 1): the features take turns, in a random order each round."""

from itertools import permutations

import numpy as np

from appusage_cli.core.predictors.lists import Lists, by_rank
from appusage_cli.core.predictors.protocol import KnownUsage, Predictor, Queries
from appusage_cli.core.predictors.thesis.combined import all_shares, strongest_reasons
from appusage_cli.core.predictors.thesis.feature import Lookup, scorer
from appusage_cli.core.util import seeds

ORDERS = np.array(list(permutations(range(3))))


def round_robin(past: KnownUsage, depth: int) -> Lookup:
    shares = all_shares(past, depth)
    user_keys = np.array(
        [seeds.key(past.mining.seed, "aup-np", user) for user in past.launches.users], np.uint64
    )

    def lookup(queries: Queries) -> Lists:
        unlisted = shares(queries).series.astype(np.int32)
        keys = seeds.mix(user_keys[queries.user], queries.wall)
        listed, length = np.full((len(queries), depth + 3), -1), np.zeros(len(queries), int)
        rows = np.arange(len(queries))
        # A round lists at least one app, unless none is left.
        for round_number in range(depth):
            for feature in ORDERS[seeds.mix(keys[rows], round_number) % len(ORDERS)].T:
                offered = unlisted[np.arange(len(rows)), feature]
                app = offered[np.arange(len(rows)), (offered >= 0).argmax(axis=1)]
                listed[rows, length[rows]] = app
                length[rows] += app >= 0
                unlisted[unlisted == app[:, None, None]] = -1
            going = (length[rows] < depth) & (unlisted >= 0).any(axis=(1, 2))
            rows, unlisted = rows[going], unlisted[going]
        return by_rank(listed[:, :depth])

    return lookup


AUP_NP = Predictor(
    "aup-np",
    "time",
    scorer(round_robin),
    needs_periods=True,
    needs_buckets=True,
    explain=strongest_reasons,
)
