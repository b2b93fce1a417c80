"""The rows of the files that `--queries` and `--export-queries` write."""

import numpy as np
import pyarrow as pa

from appusage_cli.core.evaluation.plan import Entry
from appusage_cli.core.evaluation.split import Divided
from appusage_cli.core.events.launches import Launches
from appusage_cli.core.util import arrow
from appusage_cli.core.util.arrays import Bools, Ints

ROLES = ["train", "context", "query"]


def rank_rows(divided: Divided, asked: Bools, ranks: Ints, entry: Entry) -> pa.Table:
    same, ranks = np.zeros(asked.sum(), np.int64), ranks[asked]
    named = _launch_columns(divided.launches, divided.asked[asked])
    number = named.pop("launch")
    named["method"] = arrow.texts([entry.run.method], same)
    named |= {"rank": arrow.numbers(ranks, ranks > 0), "launch": number}
    if entry.value is not None:
        named["value"] = arrow.texts([entry.value], same)
    return pa.Table.from_arrays(list(named.values()), list(named))


def launch_rows(divided: Divided, asked: Bools) -> pa.Table:
    launches = divided.launches
    role = (launches.position >= divided.trained[launches.user]).astype(np.int64)
    role[divided.asked[asked]] = ROLES.index("query")
    named = _launch_columns(launches, np.arange(len(launches)))
    named["role"] = arrow.texts(ROLES, role)
    return pa.Table.from_arrays(list(named.values()), list(named))


def _launch_columns(launches: Launches, chosen: Ints) -> dict[str, pa.Array]:
    return {
        "user": arrow.texts(launches.users, launches.user[chosen]),
        "launch": arrow.numbers(launches.position[chosen] + 1),
        "time": arrow.times(launches.wall[chosen]),
        "app": arrow.texts(launches.apps, launches.series[chosen]),
    }
