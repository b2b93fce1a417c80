"""Whatever becomes of one column overnight, a feed's next file is read as before or refused."""

import json

import pytest

from appusage_cli.core.readers.feeds import Feeds
from appusage_cli.core.readers.pipeline import StagedFiles
from appusage_cli.core.readers.settings import Reading
from appusage_cli.core.util.errors import DataError

USERS, APPS = ["ana", "ana", "bo", "bo"], ["Mail", "Mail", "Maps", "Maps"]
TIMES = [f"2025-03-01T08:00:0{second}" for second in range(1, 5)]
INSTANTS, ZONES = [f"{time}Z" for time in TIMES], ["Asia/Tokyo"] * 4
EXPORTS = {
    "plain": {"user_id": USERS, "device_id": "wxyz", "app": APPS, "event": "abcd", "time": TIMES},
    "zoned": {"user": USERS, "url": APPS, "title": "abcd", "ts": INSTANTS, "timezone": ZONES},
    "open-close": {"user": USERS, "app": APPS, "time": TIMES, "event": ["open", "close"] * 2},
    "lsapp": {
        "user_id": USERS,
        "session_id": "1122",
        "timestamp": TIMES,
        "app_name": APPS,
        "event_type": ["Opened", "Closed", "Opened", "User Interaction"],
    },
    "chronicle": {
        "participant_id": USERS,
        "app_package_name": APPS,
        "application_label": "abcd",
        "interaction_type": ["Move to Foreground", "Move to Background"] * 2,
        "event_timestamp": INSTANTS,
        "timezone": ZONES,
    },
    "ga4": {
        "event_name": APPS,
        "event_timestamp": [f"174081600{second}000000" for second in range(4)],
        "user_id": USERS,
        "user_pseudo_id": "wxyz",
    },
}
KINDS = "event", "event_type", "interaction_type"


def changes(export):
    yield "reordered", dict(reversed(export.items()))
    for name in "uid", "application", "created_at", "plan":
        yield f"gained {name}", export | {name: TIMES[::-1] if name == "created_at" else "pqrs"}
    for name in export:
        renamed = {"field" if key == name else key: values for key, values in export.items()}
        yield f"renamed {name}", renamed
        yield f"renamed {name} and gained one", renamed | {"plan": "pqrs"}
        # Without their kinds, the rows may well be another export's launches.
        if name not in KINDS:
            yield f"dropped {name}", {key: values for key, values in export.items() if key != name}


def text(export, as_json):
    rows = list(zip(*export.values(), strict=True))
    if as_json:
        return "".join(json.dumps(dict(zip(export, row, strict=True))) + "\n" for row in rows)
    return "".join(",".join(row) + "\n" for row in [export, *rows])


@pytest.mark.parametrize(
    ("name", "as_json"), [*((n, False) for n in EXPORTS), ("zoned", True), ("lsapp", True)]
)
def test_a_change_of_columns_changes_no_event(read, database, name, as_json):
    def launches(export, feeds):
        staged = StagedFiles(database, read.paths([text(export, as_json)]), Reading(), feeds=feeds)
        rows = f"""select "user", app, "time" from ({staged.select(ordered=False)})
                   where row_kind is null order by all"""
        return database.connection.sql(rows).fetchall()

    right, wrong = launches(EXPORTS[name], first := Feeds()), []
    for change, export in changes(EXPORTS[name]):
        try:
            if launches(export, Feeds(list(first.met.values()))) != right:
                wrong.append(change)
        except DataError:
            assert not change.startswith(("reordered", "gained")), change
    assert not wrong
