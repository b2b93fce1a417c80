"""The members of a batch of `Activity`: users in one group, or whole users who change groups."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from appusage_cli.core.retention.activity import Activity
from appusage_cli.core.retention.batches import OverBatches
from appusage_cli.core.retention.forecast.member_days import MemberDays, name_codes
from appusage_cli.core.util.arrays import Bools, Ints, run_starts
from appusage_cli.core.util.arrow import codes, numbers

# Users who change their value more often than this, per further value, hold several at once.
MAX_CHANGES_PER_VALUE = 2


def member_days_of(activity: Activity, group: Ints) -> MemberDays:
    """The ticks may be finer than an hour, as the rule needs. The score sees hours, and no apps."""
    hour = activity.second // 3600
    tick, is_return = np.flatnonzero(run_starts(activity.member, hour)), activity.is_return
    return MemberDays.of(
        np.zeros(len(activity.users), np.uint64),
        activity.member[tick],
        activity.day[tick],
        hours=1 << (hour[tick] % 24),
        app=np.zeros(len(tick), np.int64),
        group=name_codes(activity.labels)[group[tick]],
        is_return=None if is_return is None else np.logical_or.reduceat(is_return, tick),
    )


def members_of(activity: Activity, whole_users: bool) -> tuple[Activity, Ints]:
    """The activity, and the group at each tick. A whole user's is their latest value by then."""
    if not whole_users:
        return activity, activity.group[activity.member]
    user, order = _by_user(activity)
    member, group = user[activity.member[order]], activity.group[activity.member[order]]
    known = _has_value(activity)[group] | run_starts(member)
    group = group[np.maximum.accumulate(np.arange(len(group)) * known)]
    first = np.flatnonzero(run_starts(user))
    returns = activity.is_return
    merged = replace(
        activity,
        users=activity.users.take(numbers(first)),
        group=group[np.roll(run_starts(member), -1)],
        member=member,
        second=activity.second[order],
        events=activity.events[order],
        is_return=None if returns is None else returns[order],
        seen_before=np.logical_or.reduceat(activity.seen_before, first),
    )
    return merged, group


def _by_user(activity: Activity) -> tuple[Ints, Ints]:
    """Each member's user, and the ticks by user and time. In a tie, the later group comes last."""
    user = codes(pa.chunked_array([activity.users]))
    last_second = activity.second[np.roll(run_starts(activity.member), -1)]
    return user, np.lexsort((last_second[activity.member], activity.second, user[activity.member]))


def _has_value(activity: Activity) -> Bools:
    return np.array([label is not None for label in activity.labels])


def is_changing_value(over_batches: OverBatches, by: str | None) -> bool:
    """Whether users hold one value of the column at a time, as with a plan and unlike an app."""
    if by is None or by.lower() == "app":
        return False
    changes, values, members = sum(over_batches(_count_changes, "Counting"), np.zeros(3))
    return bool(members and changes <= MAX_CHANGES_PER_VALUE * values)


def _count_changes(activity: Activity) -> Ints:
    """Changes of value, values beyond each user's first, and members beyond each user's first."""
    user, order = _by_user(activity)
    known = _has_value(activity)[activity.group]
    member = activity.member[order[known[activity.member[order]]]]
    users = len(np.unique(user[known]))
    return np.array(
        [run_starts(member).sum() - users, known.sum() - users, len(user) - user[-1] - 1]
    )
