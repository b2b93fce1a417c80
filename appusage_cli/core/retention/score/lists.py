"""The rows of the `--users` and `--audience` files."""

import numpy as np
import pyarrow as pa

from appusage_cli.core.retention.activity import Activity
from appusage_cli.core.retention.coverage import Coverage
from appusage_cli.core.retention.result import group_column
from appusage_cli.core.retention.retention import STATUSES
from appusage_cli.core.retention.score.learning import STEPS
from appusage_cli.core.retention.settings import Returns
from appusage_cli.core.util.arrays import Bools, Ints
from appusage_cli.core.util.arrow import booleans, numbers, texts


def users_schema(returns: Returns) -> pa.Schema:
    columns = {"period": "string", "regular": "bool", "returned": "bool", "score": "float64"}
    return _schema(returns, columns)


def audience_schema(returns: Returns) -> pa.Schema:
    columns = {"period": "string", "last_seen": "date32", f"active_{returns.period}s": "int64"}
    return _schema(returns, columns | {"status": "string", "score": "float64"})


def users_rows(
    returns: Returns, coverage: Coverage, activity: Activity, regular: Bools, steps: Ints
) -> pa.Table:
    """A row per stay. A score of 0 steps is none."""
    stays = activity.stays
    periods, which = np.unique(stays.period, return_inverse=True)
    columns = [
        *_who(returns, activity, stays.member),
        texts(list(map(coverage.calendar.name, periods.tolist())), which),
        booleans(regular),
        booleans(stays.back, np.isin(stays.period, list(coverage.reported))),
        numbers(steps / STEPS, steps > 0),
    ]
    return pa.Table.from_arrays(columns, schema=users_schema(returns))


def audience_rows(
    returns: Returns, coverage: Coverage, activity: Activity, steps: Ints
) -> pa.Table:
    """A row per member, as of the last observed period."""
    members = np.arange(len(steps))
    last_tick = np.searchsorted(activity.member, members, side="right") - 1
    columns = [
        *_who(returns, activity, members),
        texts([coverage.calendar.name(coverage.observed[-1])], np.zeros_like(members)),
        numbers(activity.day[last_tick].astype(np.int32)).view(pa.date32()),
        numbers(np.bincount(activity.stays.member)),
        texts(STATUSES, _statuses(coverage, activity)),
        numbers(steps / STEPS, steps > 0),
    ]
    return pa.Table.from_arrays(columns, schema=audience_schema(returns))


def _statuses(coverage: Coverage, activity: Activity) -> Ints:
    stays, latest = activity.stays, coverage.observed[-1]
    now, before = (
        np.bincount(stays.member, np.isin(stays.period, periods)) > 0
        for periods in (latest, coverage.observed[-2:-1])
    )
    conditions = {
        "new": stays.first_period >= latest,
        "returning": now & before,
        "resurrected": now,
        "dormant": before,
    }
    choices = list(map(STATUSES.index, conditions))
    return np.select(list(conditions.values()), choices, STATUSES.index("lapsed"))


def _schema(returns: Returns, columns: dict[str, str]) -> pa.Schema:
    group = {group_column(returns.by, ["user", *columns]): "string"} if returns.by else {}
    return pa.schema({"user": "string", **group, **columns})


def _who(returns: Returns, activity: Activity, member: Ints) -> list[pa.Array]:
    groups = [texts(activity.labels, activity.group[member])] if returns.by else []
    return [activity.users.take(numbers(member)), *groups]
