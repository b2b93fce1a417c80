"""The latest launches that a user made in a situation like the present one."""

from typing import NamedTuple

import numpy as np

from appusage_cli.core.predictors.learned.history import History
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
    def __init__(self, history: History) -> None:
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
