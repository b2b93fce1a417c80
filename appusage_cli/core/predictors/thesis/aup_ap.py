"""Adaptive prediction (Algorithm 2): a falling threshold admits apps, feature by feature.

Rather than loop, it works out the round that admits each probability, and sorts by that.
"""

import numpy as np

from appusage_cli.core.predictors.lists import Lists, by_rank, repeats
from appusage_cli.core.predictors.protocol import KnownUsage, Predictor, Queries
from appusage_cli.core.predictors.thesis.combined import all_shares, strongest_reasons
from appusage_cli.core.predictors.thesis.feature import Lookup, scorer

# A probability of 0.72 reaches 0.8 * 0.9, although in floating point it does not.
ROUNDING = 1e-12


def falling_threshold(past: KnownUsage, depth: int) -> Lookup:
    rounds = past.rounds
    shares = all_shares(past, depth, rounds.order)

    def lookup(queries: Queries) -> Lists:
        offered = shares(queries)
        series = offered.series.reshape(len(queries), -1)
        share = offered.score.reshape(series.shape)
        with np.errstate(divide="ignore"):
            admitted = np.ceil((np.log(share / rounds.pv) + ROUNDING) / np.log(rounds.df))
        order = np.argsort(np.maximum(admitted, 0), axis=1, kind="stable")
        series = np.take_along_axis(series, order, axis=1)
        series[repeats(series)] = -1
        return by_rank(by_rank(series).best(depth).series)

    return lookup


AUP_AP = Predictor(
    "aup-ap",
    "time",
    scorer(falling_threshold),
    needs_periods=True,
    needs_buckets=True,
    needs_rounds=True,
    explain=strongest_reasons,
)
