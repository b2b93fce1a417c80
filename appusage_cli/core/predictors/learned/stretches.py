"""Cutting any batch of users into pieces of bounded size, so that memory does not grow with it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from appusage_cli.core.events.launches import Launches
from appusage_cli.core.predictors.protocol import Queries
from appusage_cli.core.util.arrays import Ints, group_index, offsets, ranges, run_starts

# A user's launches are cut every STRETCH, and each stretch starts with RUN_UP earlier ones.
STRETCH, RUN_UP = 30_000, 10_000
PIECE_LAUNCHES = 20_000


@dataclass(frozen=True)
class Piece:
    """Some stretches of launches, and the queries that fall in them."""

    launches: Launches
    """Each stretch is a user here, and its series are numbered in order of their first launch."""
    origin: Ints
    """Per series, its number in the whole batch."""
    queries: Ints
    last: Ints
    """Per query, the last launch that it knows."""


def pieces(launches: Launches, queries: Queries) -> Iterator[Piece]:
    """Cover the queries that know a launch. A query's stretch follows from its `known` alone."""
    asked = np.flatnonzero(queries.known)
    if not len(asked):
        return
    user_start, last = launches.first_launch[queries.user[asked]], queries.known[asked] - 1
    start = user_start + np.maximum(last // STRETCH * STRETCH - RUN_UP, 0)
    opens = run_starts(start)
    stretch, starts = np.cumsum(opens) - 1, start[opens]
    last += user_start - start
    sizes = np.maximum.reduceat(last, np.flatnonzero(opens)) + 1
    before = offsets(sizes)[:-1]
    cuts = np.append(np.flatnonzero(run_starts(before // PIECE_LAUNCHES)), len(sizes))
    for low, high in pairwise(cuts):
        own = slice(*np.searchsorted(stretch, [low, high]))
        own_last = last[own] + before[stretch[own]] - before[low]
        yield Piece(*_cut(launches, starts[low:high], sizes[low:high]), asked[own], own_last)


def _cut(launches: Launches, starts: Ints, sizes: Ints) -> tuple[Launches, Ints]:
    kept, stretch = ranges(starts, sizes), group_index(offsets(sizes))
    _, first, kind = np.unique(
        stretch * len(launches.apps) + launches.series[kept], return_index=True, return_inverse=True
    )
    debuts = np.sort(first)
    origin = launches.series[kept[debuts]]
    cut = Launches(
        users=[""] * len(sizes),
        zones=[None] * len(sizes),
        first_series=offsets(np.bincount(stretch[debuts])),
        apps=[launches.apps[series] for series in origin.tolist()],
        series=np.searchsorted(debuts, first)[kind],
        wall=launches.wall[kept],
        instant=launches.instant[kept],
    )
    return cut, origin
