"""Recently used prediction: the most recently used app first."""

from collections.abc import Iterator

import numpy as np

from appusage_cli.core.predictors.lists import blocks, by_rank
from appusage_cli.core.predictors.protocol import KnownUsage, Predictor, Queries, Scores, Weights
from appusage_cli.core.predictors.reasons import each_listed, known_launches
from appusage_cli.core.predictors.recency.leaders import leaders
from appusage_cli.core.util.clock import DAY, HOUR, MINUTE


def score(past: KnownUsage, queries: Queries, depth: int, weights: Weights) -> Iterator[Scores]:
    launches = past.launches
    asked, last = past.last_known(queries)
    leading = leaders(launches, np.arange(len(launches)), last, depth)
    series_of = np.append(launches.series, -1)
    for block in blocks(np.full(len(asked), depth)):
        yield Scores(asked[block], *by_rank(series_of[leading[block]]))


def last_use(past: KnownUsage, queries: Queries, query: int, series: int) -> str:
    known = known_launches(past, queries, query)
    instant = past.launches.instant[known][past.launches.series[known] == series][-1]
    age = int(queries.instant[query] - instant)
    for unit, name in (DAY, "days"), (HOUR, "hours"), (MINUTE, "minutes"):
        if age >= 2 * unit:
            return f"last used {age // unit} {name} ago"
    return "just used"


RUP = Predictor("rup", "recent", score, explain=each_listed(last_use))
