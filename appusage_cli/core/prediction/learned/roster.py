"""Every app that a user is known to have launched, for lists longer than the shortlist."""

import numpy as np

from appusage_cli.core.base.arrays import Ints
from appusage_cli.core.prediction.lists import padded
from appusage_cli.core.prediction.protocol import Past, Queries


class Roster:
    """Each user's series in the order in which they became known."""

    def __init__(self, past: Past) -> None:
        launches = past.launches
        self._stride, self._first = len(launches) + 2, launches.first_series
        known_from = np.full(len(launches.apps), self._stride - 1)
        np.minimum.at(known_from, launches.series, launches.position + 1)
        training = launches.series[launches.position < past.trained[launches.user]]
        # The patterns also count the launches that came before those at hand.
        earlier = past.patterns.launches - np.bincount(training, minlength=len(launches.apps))
        known_from[earlier > 0] = 0
        marks = launches.series_user * self._stride + known_from
        self._series = np.lexsort((-np.maximum(earlier, 0), marks))
        self._marks = marks[self._series]

    def sizes(self, queries: Queries) -> Ints:
        ends = np.searchsorted(self._marks, queries.user * self._stride + queries.known, "right")
        return ends - self._first[queries.user]

    def first(self, queries: Queries, depth: int) -> Ints:
        """Queries by series; -1 pads."""
        sizes = np.minimum(self.sizes(queries), depth)
        return padded(self._series, self._first[queries.user], sizes)
