"""Cutting a history into period-long pieces, and clustering them into behaviours."""

from typing import NamedTuple

import numpy as np

from appusage_cli.core.patterns.app_history import SlotCounts
from appusage_cli.core.util.arrays import Floats, Ints

MOST_PIECES = 4096
"""The last so many are kept, as their distances grow with the square of this."""


class Pieces(NamedTuple):
    counts: Ints
    """Pieces by slots."""
    start: Floats
    """Per piece, its first minute."""
    piece: Ints
    minute: Floats
    """Per launch, its piece and the minutes into it."""


def cut(history: SlotCounts, period: float) -> Pieces:
    stop = int(np.ceil(history.stop / period))
    first = max(int(history.start // period), stop - MOST_PIECES)
    cycle, minute = np.divmod(history.minute, period)
    piece, minute = cycle[cycle >= first].astype(np.int64) - first, minute[cycle >= first]
    shape = stop - first, int(np.ceil(period / history.slot))
    cell = piece * shape[1] + (minute // history.slot).astype(np.int64)
    counts = np.bincount(cell, minlength=shape[0] * shape[1]).reshape(shape)
    return Pieces(counts, np.arange(first, stop) * period, piece, minute)


def edit_distances(counts: Ints) -> Ints:
    """EDR between all pieces. As slots match when they are equal, it is Levenshtein's distance."""
    from rapidfuzz.distance import Levenshtein
    from rapidfuzz.process import cdist

    distinct, kind = np.unique(counts, axis=0, return_inverse=True)
    rows, kind = distinct.tolist(), kind.ravel()
    return cdist(rows, rows, scorer=Levenshtein.distance, dtype=np.int32)[np.ix_(kind, kind)]


def behaviours(counts: Ints, threshold: float) -> Ints:
    """Each piece's cluster, by average linkage."""
    distances = edit_distances(counts)
    if distances.max() <= threshold:
        return np.zeros(len(counts), np.int64)
    # Imported late, since it takes longer than most logs do.
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    tree = linkage(squareform(distances, checks=False), method="average")
    return fcluster(tree, threshold, criterion="distance")
