"""The rows of the files that `--queries` and `--export-queries` write."""

import numpy as np
import pyarrow as pa

from appusage_cli.core.base import columns
from appusage_cli.core.base.arrays import Bools, Ints
from appusage_cli.core.evaluation.plan import Entry
from appusage_cli.core.evaluation.split import Divided
from appusage_cli.core.logs.launches import Launches

ROLES = ["train", "context", "query"]


def rank_rows(divided: Divided, asked: Bools, ranks: Ints, entry: Entry) -> pa.Table:
    same, ranks = np.zeros(asked.sum(), np.int64), ranks[asked]
    named = _launch_columns(divided.launches, divided.asked[asked])
    number = named.pop("launch")
    named["method"] = columns.texts([entry.run.method], same)
    named |= {"rank": columns.numbers(ranks, ranks > 0), "launch": number}
    if entry.value is not None:
        named["value"] = columns.texts([entry.value], same)
    return pa.Table.from_arrays(list(named.values()), list(named))


def launch_rows(divided: Divided, asked: Bools) -> pa.Table:
    launches = divided.launches
    role = (launches.position >= divided.trained[launches.user]).astype(np.int64)
    role[divided.asked[asked]] = ROLES.index("query")
    named = _launch_columns(launches, np.arange(len(launches)))
    named["role"] = columns.texts(ROLES, role)
    return pa.Table.from_arrays(list(named.values()), list(named))


def _launch_columns(launches: Launches, chosen: Ints) -> dict[str, pa.Array]:
    return {
        "user": columns.texts(launches.users, launches.user[chosen]),
        "launch": columns.numbers(launches.position[chosen] + 1),
        "time": columns.times(launches.wall[chosen]),
        "app": columns.texts(launches.apps, launches.series[chosen]),
    }
