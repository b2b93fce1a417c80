"""The few apps that are worth scoring at each moment, however many a user has."""

import numpy as np

from appusage_cli.core.predictors.learned.history import RECENT_APPS, History
from appusage_cli.core.predictors.learned.precedents import Recalled
from appusage_cli.core.predictors.lists import repeats
from appusage_cli.core.util.arrays import Floats, Ints

LENGTH = 24
OTHER, OPEN_APP = 0, 1
"""Rows: any app that is not on the list, then the recent apps in order, then the rest."""
NOMINATIONS = {"two apps": 4, "app and gap": 6, "ten minutes": 4, "app": 10}


class Shortlist:
    """Arrays of rows by moments."""

    def __init__(self, history: History, last: Ints, recalled: dict[str, Recalled]) -> None:
        nominees = _nominees(history, last, recalled).T
        fresh = (nominees >= 0) & ~repeats(nominees)
        place = np.cumsum(fresh, axis=1)
        fresh &= place <= LENGTH
        moment, row, app = fresh.nonzero()[0], place[fresh], nominees[fresh]
        launches, self._app = history.launches, history.app
        self.series = np.full((row.max() + 1, len(last)), -1)
        """-1 for `OTHER` and for padding."""
        self.series[row, moment] = app + launches.first_series[launches.user[last]][moment]
        self.real = self.series >= 0
        self._moment = np.arange(len(last))
        self._row_of = np.full((history.app.max() + 1, len(last)), OTHER, np.int8)
        self._row_of[app, moment] = row

    def cells_of_apps(self, launch: Ints) -> Ints:
        """For launches by moments, where their apps are in a flattened array."""
        return self._cells(self._row_of.take(self._cells(self._app.take(launch))))

    def cells_of_depths(self, depth: Ints) -> Ints:
        """Likewise, where the apps are that are now at those depths among the recent ones."""
        there = (depth < RECENT_APPS) & (depth < self.real.sum(axis=0))
        return self._cells(np.where(there, OPEN_APP + depth, OTHER))

    def votes(self, cells: Ints, weight: Floats) -> Floats:
        sums = np.bincount(cells.ravel(), weight.ravel(), self.series.size)
        return sums.reshape(self.series.shape).astype(np.float32)

    def _cells(self, row: Ints) -> Ints:
        return np.multiply(row, len(self._moment), dtype=np.int64) + self._moment


def _nominees(history: History, last: Ints, recalled: dict[str, Recalled]) -> Ints:
    """Apps in order of their claim to a place, with repeats; -1 pads."""
    followers = [
        np.where(recalled[name].weight[:count] > 0, history.app[recalled[name].launch[:count]], -1)
        for name, count in NOMINATIONS.items()
    ]
    favourites, regulars = np.split(history.frequent[:, last], [RECENT_APPS])
    return np.vstack([history.recent[:, last], favourites, *followers, regulars])
