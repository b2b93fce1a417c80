"""GFP(app) = its global frequency / that of all the user's apps."""

import numpy as np

from appusage_cli.core.predictors.lists import top_shares
from appusage_cli.core.predictors.protocol import KnownUsage, Predictor, Queries
from appusage_cli.core.predictors.reasons import each_listed
from appusage_cli.core.predictors.thesis.feature import Lookup, scorer


def global_shares(past: KnownUsage, depth: int) -> Lookup:
    series = np.flatnonzero(past.patterns.launches)
    user, frequency = past.launches.series_user[series], past.patterns.global_frequency[series]
    lists = top_shares(user, series, frequency, len(past.launches.users), depth)
    return lambda queries: lists.rows(queries.user)


def global_reason(past: KnownUsage, queries: Queries, query: int, series: int) -> str:
    return f"opened {past.patterns.global_frequency[series]:.3g} times a day"


GFP = Predictor("gfp", "time", scorer(global_shares), explain=each_listed(global_reason))
