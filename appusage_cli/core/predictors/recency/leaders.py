"""The leading apps after every launch, for a score that only a launch can raise.

It takes one pass per place in the list, however many apps there are. A launch offers its app to
first place; whichever of the two is lower is offered to second place, and so on down, until the
place that the app held before is reached.
"""

import numpy as np

from appusage_cli.core.events.launches import Launches
from appusage_cli.core.util.arrays import Ints

NOTHING = -1


def leaders(launches: Launches, ascending: Ints, after: Ints, depth: int) -> Ints:
    """For each launch in `after`, the last launches of the apps that then lead, best first.

    `ascending` lists all launches, user after user, by the score that each gave its app.
    """
    offered = np.empty(len(launches), np.int64)
    offered[ascending] = np.arange(len(launches))
    series_of = np.append(launches.series[ascending], NOTHING)
    launch_of = np.append(ascending, NOTHING)
    own_from = launches.first_launch[launches.user]
    places = np.full((depth, len(after)), NOTHING, np.int32)
    for place in places:
        holder = np.maximum.accumulate(offered)
        before = np.concatenate([[NOTHING], holder[:-1]])
        place[:] = np.where(holder[after] >= own_from[after], launch_of[holder[after]], NOTHING)
        settled = (before < own_from) | (series_of[before] == launches.series)
        offered = np.where(settled, NOTHING, np.minimum(offered, before))
    return places.T
