"""Putting later launches, real or supposed, on top of what was mined."""

from collections.abc import Collection, Sequence
from dataclasses import fields, replace
from itertools import compress

import numpy as np
import pyarrow as pa

from appusage_cli.core.events.launches import Launches, union
from appusage_cli.core.model.patterns_file import MinedUsers
from appusage_cli.core.patterns.discovery import discover
from appusage_cli.core.patterns.patterns import Patterns
from appusage_cli.core.patterns.settings import Mining
from appusage_cli.core.predictors.protocol import KnownUsage, Queries
from appusage_cli.core.predictors.settings import Rounds
from appusage_cli.core.util.arrays import Bools, Ints
from appusage_cli.core.util.arrow import flags
from appusage_cli.core.util.clock import SECOND

# `--after` gives no times. Apps that follow each other are typically about this far apart.
SUPPOSED_GAP = 30 * SECOND


def nothing_mined(mining: Mining) -> MinedUsers:
    nobody = Launches.none_yet([])
    return MinedUsers(discover(nobody, mining), nobody, nobody.instant, np.zeros(0, bool))


def replay(mined: MinedUsers, rows: Launches | None, mining: Mining, rounds: Rounds) -> KnownUsage:
    """As if those of the unmerged `rows` that `mine` has not seen had ended its log."""
    past = KnownUsage(
        mined.patterns, mined.history, np.diff(mined.history.first_launch), mining, rounds
    )
    if rows is None:
        return past
    past, user = _extended(past, rows)
    launches = past.launches
    mined_until = np.full(len(launches.users), np.iinfo(np.int64).min)
    mined_until[user] = mined.mined_until
    old = launches.position < past.trained[launches.user]
    launches = launches.where(kept := old | _unseen(launches, old, mined_until[launches.user]))
    # An echo of the last mined launch is measured from that launch's own last echo.
    last_old = launches.position == past.trained[launches.user] - 1
    instant = np.where(last_old, mined_until[launches.user], launches.instant)
    fresh = replace(launches, instant=instant).fresh(mining.merge_gap)
    return replace(past, launches=launches.where(old[kept] | fresh))


def suppose(past: KnownUsage, queries: Queries, apps: Sequence[str]) -> tuple[KnownUsage, Queries]:
    """Have every user open `apps` just before their one query."""
    launches = past.launches.where(past.launches.position < queries.known[past.launches.user])
    latest = np.full(len(queries), np.iinfo(np.int64).min)
    asked, last = past.last_known(queries)
    latest[asked] = past.launches.instant[last]
    earlier = SUPPOSED_GAP * np.arange(len(apps), 0, -1)
    instant = np.maximum(queries.instant[:, None] - earlier, latest[:, None])
    names, users = sorted(set(apps)), np.arange(len(queries))[:, None]
    supposed = Launches(
        users=launches.users,
        zones=launches.zones,
        first_series=np.arange(len(queries) + 1) * len(names),
        apps=names * len(queries),
        series=np.ravel(users * len(names) + np.array([names.index(app) for app in apps], int)),
        wall=(instant + (queries.wall - queries.instant)[:, None]).ravel(),
        instant=instant.ravel(),
    )
    past, _ = _extended(replace(past, launches=launches), supposed)
    real = past.launches.position < queries.known[past.launches.user]
    launches = past.launches.where(real | past.launches.fresh(past.mining.merge_gap))
    return replace(past, launches=launches), replace(queries, known=np.diff(launches.first_launch))


def _unseen(launches: Launches, old: Bools, mined_until: Ints) -> Bools:
    """Later than the last mined row, or tied with it but of another app."""
    tied = launches.instant == mined_until
    last_old = old & ~np.append(old[1:] & (launches.position[1:] > 0), False)
    seen = np.zeros(len(launches.apps), bool)
    seen[launches.series[old & tied | last_old]] = True
    return (launches.instant > mined_until) | tied & ~seen[launches.series]


def _extended(past: KnownUsage, later: Launches) -> tuple[KnownUsage, Ints]:
    """The past with more users, apps and launches, and the new numbers of its own users."""
    launches, (series, _) = union([past.launches, later])
    number = {name: index for index, name in enumerate(launches.users)}
    user = np.array([number[name] for name in past.launches.users], np.int64)
    trained = np.zeros(len(launches.users), np.int64)
    trained[user] = past.trained
    patterns = _renumbered(past.patterns, series, len(launches.apps))
    return replace(past, patterns=patterns, launches=launches, trained=trained), user


def _renumbered(patterns: Patterns, series: Ints, count: int) -> Patterns:
    times = replace(patterns.specific_times, series=series[patterns.specific_times.series])
    spread = {}
    for name in {field.name for field in fields(patterns)} - {"specific_times"}:
        values = getattr(patterns, name)
        nothing = np.nan if name.startswith("period") else 0
        spread[name] = np.full((count, *values.shape[1:]), nothing, values.dtype)
        spread[name][series] = values
    return Patterns(**spread, specific_times=times)


def ends_naive(events: pa.Table, rows: Launches) -> Bools:
    """Per user, whether their last event has a clock time but no instant."""
    return flags(events["utc_offset"].is_null())[rows.first_launch[1:] - 1]


def on_one_clock(mined: MinedUsers, events: pa.Table) -> tuple[MinedUsers, Launches]:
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
