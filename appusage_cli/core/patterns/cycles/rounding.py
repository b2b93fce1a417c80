"""Undoing a logger's rounding. Times that are all on the hour would pass for an hourly habit."""

from dataclasses import replace

import numpy as np

from appusage_cli.core.events.launches import Launches
from appusage_cli.core.util import seeds
from appusage_cli.core.util.arrays import Ints
from appusage_cli.core.util.clock import DAY, HOUR, MINUTE

FEWEST_TICKS = 8
"""With fewer round times of day than this, the user is punctual, as a timer is."""


def unrounded(launches: Launches, seed: int) -> Launches:
    """Scatter each rounded time over the times that it may stand for."""
    tick = _ticks(launches)
    if not tick.any():
        return launches
    keys = np.array([seeds.key(seed, "rounding", user) for user in launches.users], np.uint64)
    share = seeds.mix(keys[launches.user], launches.wall) / 2.0**64 - 0.5
    return replace(launches, wall=launches.wall + (share * tick[launches.user]).astype(np.int64))


def _ticks(launches: Launches) -> Ints:
    """Per user, the step of the logger's clock, if it is a minute or more; else 0."""
    users, minutes = len(launches.users), DAY // MINUTE
    exact = np.bincount(launches.user, launches.wall % MINUTE > 0, users) > 0
    rounded = ~exact[launches.user]
    seen = np.unique(launches.user[rounded] * minutes + launches.wall[rounded] % DAY // MINUTE)
    user, minute = np.divmod(seen, minutes)
    # Steps are measured from a user's first tick, as a zone can put whole hours at half past.
    tick = np.full(users, HOUR // MINUTE)
    np.gcd.at(tick, user, minute - minute[np.searchsorted(user, user)])
    return np.where(np.bincount(user, minlength=users) >= FEWEST_TICKS, tick * MINUTE, 0)
