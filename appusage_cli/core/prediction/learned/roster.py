"""Every app that a user is known to have launched gets a probability, shortlisted or not."""

import numpy as np

from appusage_cli.core.base.arrays import Floats, Ints
from appusage_cli.core.prediction.lists import padded, repeats
from appusage_cli.core.prediction.protocol import Past, Queries, Scores

# The chance of "some other app" is spread over the user's known apps and this many new ones.
NEW_APPS = 30


class Roster:
    """Each user's series in the order in which they became known."""

    def __init__(self, past: Past, queries: Queries, depth: int) -> None:
        launches, self._queries, self._depth = past.launches, queries, depth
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

    def scores(self, block: Ints, series: Ints, chances: Floats) -> Scores:
        """Finish a block of queries by shortlists, whose first column stands for other apps."""
        user, known = self._queries.user[block], self._queries.known[block]
        first = self._first[user]
        apps = np.searchsorted(self._marks, user * self._stride + known, "right") - first
        unlisted, wanted = chances[:, 0] / (apps + NEW_APPS), np.minimum(apps, self._depth)
        series, chances = series[:, 1:], chances[:, 1:]
        if ((series >= 0).sum(axis=1) < wanted).any():
            series = np.hstack([series, padded(self._series, first, wanted)])
            series[repeats(series)] = -1
            chances = np.pad(chances, [(0, 0), (0, wanted.max())])
        return Scores(block, series, (chances + unlisted[:, None]) * (series >= 0), unlisted)
