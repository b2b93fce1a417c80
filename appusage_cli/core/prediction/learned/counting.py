"""Each app's share of the launches that a query may see."""

from collections.abc import Iterator

import numpy as np

from appusage_cli.core.base.arrays import Ints
from appusage_cli.core.prediction.protocol import Past, Queries, Scores


def shares(past: Past, queries: Queries, known: Ints) -> Iterator[Scores]:
    launches = past.launches
    for query in np.flatnonzero(known):
        start = launches.first_launch[queries.user[query]]
        seen = launches.series[start : start + known[query]][-200:]
        series, counts = np.unique(seen, return_counts=True)
        total = len(seen) + 1
        yield Scores(np.array([query]), series[None], counts[None] / total, np.array([0.1 / total]))
