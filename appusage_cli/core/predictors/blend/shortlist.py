"""The few apps worth scoring at each moment, and the precedents that nominate them.

A precedent is a launch that the user made in a situation like the present one.
"""

from typing import NamedTuple

import numpy as np

from appusage_cli.core.predictors.blend.history import RECENT_APPS, LaunchFeatures
from appusage_cli.core.predictors.lists import repeats
from appusage_cli.core.util.arrays import Floats, Ints
from appusage_cli.core.util.clock import DAY, FIRST_MONDAY, HOUR, MINUTE, WEEK

GAP_EDGES = np.array([2.5, 10.5, 60.5, 600, 3600, 4 * 3600], np.float32)

# How many precedents each situation recalls. A broad one needs many to say anything new.
RECALLED = {
    "app": 96,
    "two apps": 40,
    "three apps": 12,
    "app and gap": 40,
    "two apps and gap": 12,
    "moves and gap": 40,
    "gap": 64,
    "ten minutes": 24,
    "hour": 48,
}

LENGTH = 24
OTHER, OPEN_APP = 0, 1
"""Rows: any app that is not on the list, then the recent apps in order, then the rest."""
NOMINATIONS = {"two apps": 4, "app and gap": 6, "ten minutes": 4, "app": 10}


class Moments(NamedTuple):
    last: Ints
    """The last launch known."""
    gap: Floats
    """The seconds since then."""
    wall: Ints


class Recalled(NamedTuple):
    """Precedents by moments, the latest first."""

    launch: Ints
    weight: Floats
    """Less for older ones. Where it is 0, the launch is padding and may be anyone's."""


class Precedents:
    def __init__(self, history: LaunchFeatures) -> None:
        self._launches, before = history.launches, history.before
        self._stride = len(before) + 1
        self._two_apps = _joined(history.launches.series, history.app[before])
        self._three_apps = _joined(self._two_apps, history.app[before[before]])
        move = np.minimum(history.depth, 3)
        self._moves = (history.launches.user * 4 + move) * 4 + move[before]
        later = np.flatnonzero(~history.opening)
        moments = Moments(later - 1, history.gap[later], history.launches.wall[later])
        # The -1 keeps the marks from being empty.
        self._marks = {
            name: np.sort(np.append(key * self._stride + later, -1))
            for name, key in self._situations(moments).items()
        }
        self._marked = {
            name: np.maximum(marks, 0) % self._stride for name, marks in self._marks.items()
        }

    def recall(self, moments: Moments) -> dict[str, Recalled]:
        recalled = {}
        for name, key in self._situations(moments).items():
            start = key * self._stride
            first, end = np.searchsorted(self._marks[name], [start, start + moments.last + 1])
            fades = np.exp2(np.linspace(0, -2.5, RECALLED[name]), dtype=np.float32)
            back = np.arange(np.clip((end - first).max(), 1, len(fades)))[:, None]
            launch = self._marked[name].take(end - 1 - back, mode="clip")
            recalled[name] = Recalled(launch, fades[back] * (back < end - first))
        return recalled

    def _situations(self, moments: Moments) -> dict[str, Ints]:
        last, gap, wall = moments
        user, app = self._launches.user[last], self._launches.series[last]
        pause, pauses = np.searchsorted(GAP_EDGES, gap), len(GAP_EDGES) + 1
        weekend = (wall - FIRST_MONDAY) % WEEK >= 5 * DAY
        return {
            "app": app,
            "two apps": self._two_apps[last],
            "three apps": self._three_apps[last],
            "app and gap": app * pauses + pause,
            "two apps and gap": self._two_apps[last] * pauses + pause,
            "moves and gap": self._moves[last] * pauses + pause,
            "gap": user * pauses + pause,
            "ten minutes": user * 144 + wall % DAY // (10 * MINUTE),
            "hour": (user * 24 + wall % DAY // HOUR) * 2 + weekend,
        }


def _joined(first: Ints, second: Ints) -> Ints:
    """A small number for each distinct pair."""
    return np.unique(first * len(first) + second, return_inverse=True)[1]


class Shortlist:
    """Arrays of rows by moments."""

    def __init__(self, history: LaunchFeatures, last: Ints, recalled: dict[str, Recalled]) -> None:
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


def _nominees(history: LaunchFeatures, last: Ints, recalled: dict[str, Recalled]) -> Ints:
    """Apps in order of their claim to a place, with repeats; -1 pads."""
    followers = [
        np.where(recalled[name].weight[:count] > 0, history.app[recalled[name].launch[:count]], -1)
        for name, count in NOMINATIONS.items()
    ]
    favourites, regulars = np.split(history.frequent[:, last], [RECENT_APPS])
    return np.vstack([history.recent[:, last], favourites, *followers, regulars])
