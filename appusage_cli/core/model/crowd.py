"""What all users do together: sums that a shard can give and that pictures show."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from appusage_cli.core.events.launches import Launches
from appusage_cli.core.util.arrays import Ints
from appusage_cli.core.util.clock import FIRST_MONDAY, HOUR, WEEK


@dataclass
class Crowd:
    week: Ints = field(default_factory=lambda: np.zeros((7, 24), np.int64))
    """Launches by weekday and hour."""
    launches: Counter[str] = field(default_factory=Counter)
    """By app."""
    leaders: list[tuple[int, str]] = field(default_factory=list)
    """The launches and the name of each shard's busiest user."""

    @classmethod
    def of(cls, launches: Launches, app: str | None) -> Crowd:
        """If `app` is named, only its launches make a user busy."""
        crowd = cls(week_of(launches))
        counts = np.bincount(launches.series, minlength=len(launches.apps))
        for name, count in zip(launches.apps, counts.tolist(), strict=True):
            crowd.launches[name] += count
        counted = np.array([app in (None, name) for name in launches.apps])
        busy = launches.count(counted[launches.series])
        crowd.leaders.append((int(busy.max()), launches.users[busy.argmax()]))
        return crowd

    def add(self, other: Crowd) -> None:
        self.week += other.week
        self.launches.update(other.launches)
        self.leaders += other.leaders

    @property
    def busiest(self) -> str:
        """The first by name, of those who tie."""
        return max(self.leaders, key=lambda leader: leader[0])[1]


def week_of(launches: Launches) -> Ints:
    hour = (launches.wall - FIRST_MONDAY) % WEEK // HOUR
    return np.bincount(hour, minlength=7 * 24).reshape(7, 24)
