"""Any set of files gives the same tables as its store, however they went in.

SEEDS=50 tries more of them.
"""

import json
import os
import random
from datetime import UTC, datetime, timedelta, timezone

import pytest

from tests.store import events

START = datetime(2025, 1, 1, tzinfo=UTC)
TABLES = [
    ["tcw", "--period", "week"],
    ["tcw", "--totals"],
    ["mine"],
    ["mine", "--habits"],
    ["daily"],
    ["evaluate", "--method", "markov", "--method", "tfp", "--per-user"],
]


def true_events(rng):
    """User, app and instant. Many share a minute, and some an instant."""
    minutes = [rng.randrange(70 * 1440) for _ in range(250)]
    return sorted(
        (START + timedelta(minutes=minute, seconds=rng.choice([0, 0, 20])), user, rng.choice("ABC"))
        for minute in minutes
        for user in rng.choices(["ana", "ben", "cy", "di"], k=rng.randint(1, 4))
    )


def with_offsets(rng, rows):
    zone = timezone(timedelta(hours=rng.choice([-5, 0, 9])))
    lines = (f"{user},{app},{at.astimezone(zone).isoformat()}\n" for at, user, app in rows)
    return "csv", "user,app,time\n" + "".join(lines)


def in_minutes(rng, rows):
    lines = (f"{at:%Y-%m-%d %H:%M};{user};{app}\n" for at, user, app in rows)
    return "csv", "timestamp;user_id;package\n" + "".join(lines)


def with_sign_ins(rng, rows):
    records = (
        {
            "type": "track",
            "event": app,
            "messageId": f"{user}{app}{at}",
            "timestamp": at.isoformat(),
            "anonymousId": "shared" if user in ("cy", "di") else f"device of {user}",
            "userId": user if rng.random() < 0.3 else None,
        }
        for at, user, app in rows
    )
    return "jsonl", "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 3))))
def test_overlapping_exports_of_several_kinds(cli, tmp_path, seed):
    rng = random.Random(seed)
    rows, files = true_events(rng), []
    for number, export in enumerate(rng.sample([with_offsets, in_minutes, with_sign_ins] * 2, 6)):
        start = rng.randrange(len(rows) // 6) + number * len(rows) // 8
        ending, text = export(rng, rows[start : start + len(rows) // 3])
        files.append(tmp_path / f"{number}.{ending}")
        files[-1].write_text(text)
    zone = ["--tz", "Europe/Paris"] if seed % 2 else []
    for batch in files[:1], files[:3], files[3:4], files[2:]:
        cli("ingest", *batch, "--store", tmp_path / "store", *zone)
    assert events(tmp_path / "store") == events(*files, tz=zone[1] if zone else None)
    for call in TABLES[seed % 3 :: 3]:
        assert cli.rows(*call, tmp_path / "store") == cli.rows(*call, *files, *zone), call
