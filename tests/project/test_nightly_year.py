"""A year of nightly exports, run by the recipe's own script, gives the tables of the true events.

The job runs on the nights when something happens. EVERY_NIGHTS=7 runs it weekly too, and 1 nightly.
"""

import json
import os
import random
import re
import subprocess
import sys
from collections import defaultdict
from datetime import date, datetime, time, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

from tests.project import ROOT
from tests.store import events

ZONE = "Europe/Paris"
# The first date shows its order. Later, those up to the 12th of a month cannot.
FIRST_DAY, NIGHTS = date(2025, 1, 13), 365
EMPTY_NIGHT, RENAMING_NIGHT, DAYS_LATE = 100, 200, 9
EVENTFUL_NIGHTS = 0, RENAMING_NIGHT, NIGHTS + DAYS_LATE - 1


def true_events(rng):
    """By night: user, app and local time."""
    nights = defaultdict(list)
    for night in set(range(NIGHTS)) - {EMPTY_NIGHT}:
        day = datetime.combine(FIRST_DAY + timedelta(night), time(6))
        joined = [f"{feed}{n}" for feed in ("web", "phone") for n in range(2 + night // 80)]
        for user in (user for user in joined if user[-1] == "0" or rng.random() < 0.5):
            for second in sorted(rng.sample(range(1, 16 * 3600), 3)):
                app = rng.choice(["Mail", "Maps", "News"])
                nights[night].append((user, app, day + timedelta(seconds=second)))
    return nights


def web_export(rows, signed_in_from):
    records = (
        {
            "type": "track",
            "event": app,
            "messageId": f"{user} {at}",
            "timestamp": at.replace(tzinfo=ZoneInfo(ZONE)).astimezone(ZoneInfo("UTC")).isoformat(),
            "anonymousId": f"browser of {user}",
            "userId": user if at >= signed_in_from[user] and at.weekday() < 5 else None,
        }
        for user, app, at in rows
        if user.startswith("web")
    )
    return "".join(json.dumps(record) + "\n" for record in records)


def phone_export(rows, app_column):
    own = (row for row in rows if row[0].startswith("phone"))
    lines = (f"{user},{app},{at:%d/%m/%Y %H:%M:%S}\n" for user, app, at in own)
    return f"user,{app_column},time\n" + "".join(lines)


def deliveries(rng, nights):
    """By night, the files that arrive. The web's overlap by a day, and some come late."""
    signed_in_from = {}
    for user, _, at in sorted((row for rows in nights.values() for row in rows), reverse=True):
        signed_in_from[user] = at + timedelta(days=3)
    arriving = defaultdict(dict)
    for night in range(NIGHTS):
        web = web_export(nights[night - 1] + nights[night], signed_in_from)
        phone = phone_export(nights[night], "app" if night < RENAMING_NIGHT else "feature")
        for name, text in (f"web/{night:03}.jsonl", web), (f"phones/{night:03}.csv", phone):
            is_late = night not in (0, RENAMING_NIGHT) and rng.random() < 0.05
            arriving[night + DAYS_LATE * is_late][name] = text
    return arriving


def test_a_year_of_nights(cli, write_log, tmp_path):
    recipe = (ROOT / "docs/recipes.md").read_text()
    script = re.search(r"(?s)nightly\.sh <<'END'\n(.*?)\nEND", recipe)[1]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def run_job():
        job = ["sh", "-c", script]
        env = os.environ | {"PATH": path}
        return subprocess.run(job, cwd=tmp_path, env=env, capture_output=True, text=True)

    rng, store = random.Random(0), tmp_path / "store"
    nights = true_events(rng)
    arriving = deliveries(rng, nights)
    for night in range(NIGHTS + DAYS_LATE):
        for name, text in arriving[night].items():
            (file := tmp_path / "exports" / name).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
        if night == RENAMING_NIGHT:
            refused = run_job()
            assert refused.returncode == 1 and "--app-col" in refused.stderr
            renamed = tmp_path / f"exports/phones/{night}.csv"
            cli("ingest", renamed, "--store", store, "--app-col", "feature")
        if night in EVENTFUL_NIGHTS or night % int(os.environ.get("EVERY_NIGHTS", 1000)) == 0:
            done = run_job()
            assert (done.returncode, done.stdout, done.stderr) == (0, "", ""), night

    truth = write_log(row for rows in nights.values() for row in rows)
    assert events(store) == events(truth, tz=ZONE)
    for call in ["tcw"], ["mine"], ["mine", "--habits"], ["daily", "--every", "week"]:
        assert cli.rows(*call, store) == cli.rows(*call, truth, "--tz", ZONE), call
