"""The table of every use of an app: a launch, with the repeats that were merged into it."""

import numpy as np
import pyarrow as pa

from appusage_cli.core.events.launches import UNKNOWN
from appusage_cli.core.time_spent.local_time import local_times
from appusage_cli.core.time_spent.sessions import NO_SESSION
from appusage_cli.core.time_spent.usage import Usage
from appusage_cli.core.util.arrow import TIME, numbers, texts, times
from appusage_cli.core.util.clock import SECOND


def episodes(usage: Usage) -> pa.Table:
    """Those that start on the days that were asked for, whole."""
    uses, launches = usage.uses, usage.launches
    first = np.flatnonzero(usage.fresh)
    launch = np.searchsorted(first, launches.value)
    known = usage.lengths != UNKNOWN
    end = np.maximum.reduceat(uses.end, first)[launch]
    end = local_times(usage.timeline, end, uses.row[launches.value])
    counted = np.add.reduceat(uses.counted.total(len(uses)), first)[launch]

    session = usage.session_list.of_use[launches.value]
    first_session = np.full(len(usage.users), len(usage.session_list.row))
    inside = session != NO_SESSION
    np.minimum.at(first_session, launches.user[inside], session[inside])
    columns = {
        "user": texts(usage.users, launches.user),
        "app": texts(usage.apps, launches.app),
        "start": times(launches.time + usage.day_offset),
        "end": numbers(end, known).view(TIME),
        "seconds": numbers(usage.lengths / SECOND, known),
        "session": numbers(session - first_session[launches.user] + 1, inside),
        "counted_seconds": numbers(counted / SECOND, known),
    }
    if usage.settings.categories:
        columns["category"] = texts(usage.categories, launches.app)
    return pa.Table.from_arrays(list(columns.values()), list(columns))
