"""Comparing the times of two logs, of which one may name no zone."""

from collections.abc import Collection
from dataclasses import replace
from itertools import compress

import numpy as np
import pyarrow as pa

from appusage_cli.core.events.launches import Launches
from appusage_cli.core.model.layout import Mined
from appusage_cli.core.util.arrays import Bools
from appusage_cli.core.util.arrow import flags


def ends_naive(events: pa.Table, rows: Launches) -> Bools:
    """Per user, whether their last event has a clock time but no instant."""
    return flags(events["utc_offset"].is_null())[rows.first_launch[1:] - 1]


def on_one_clock(mined: Mined, events: pa.Table) -> tuple[Mined, Launches]:
    """Where either side has no instants, both go by the wall clock. Otherwise the hours between
    the two would be replayed twice, or not at all."""
    rows, before = Launches.from_events(events), mined.history
    naive = {*compress(before.users, mined.naive), *compress(rows.users, ends_naive(events, rows))}
    history, last = _by_the_wall(before, naive), before.first_launch[1:] - 1
    mined_until = mined.mined_until + (history.instant - before.instant)[last]
    return replace(mined, history=history, mined_until=mined_until), _by_the_wall(rows, naive)


def _by_the_wall(launches: Launches, users: Collection[str]) -> Launches:
    instant = launches.instant.copy()
    for user in np.flatnonzero(launches.count(launches.wall != instant)):
        if launches.users[user] in users:
            own = slice(*launches.first_launch[user : user + 2])
            # Clocks are sometimes set back, and time must not be.
            instant[own] = np.maximum.accumulate(launches.wall[own])
    return replace(launches, instant=instant)
