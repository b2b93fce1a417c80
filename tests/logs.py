"""Logs that several test modules build."""

import csv
import random
from datetime import datetime, timedelta
from pathlib import Path

PHONES = Path(__file__).parents[1] / "sample_data" / "phones.csv"
SERVICE = PHONES.with_name("service.csv")
MONDAY = datetime(2025, 3, 3)


def phone_rows(days=56, users=None):
    """The first days of the sample phones, as user, app and time."""
    with PHONES.open(encoding="utf-8") as file:
        rows = [(u, app, datetime.fromisoformat(t)) for u, app, t in list(csv.reader(file))[1:]]
    end = MONDAY + timedelta(days=days)
    return [row for row in rows if row[2] < end and (not users or row[0] in users)]


def random_rows(users, launches, apps, seed=0, ties=1):
    """Apps drawn evenly at random, in groups of `ties` different apps that share a time."""
    rng, rows = random.Random(seed), []
    for user in range(users):
        time = MONDAY
        for _ in range(launches // ties):
            time += timedelta(seconds=rng.choice([61, 300, 4000, 30_000]))
            rows += [(f"u{user:03}", f"app{app}", time) for app in rng.sample(range(apps), ties)]
    return rows


def hourly(user, apps, start=MONDAY):
    return [(user, app, start + timedelta(hours=hour)) for hour, app in enumerate(apps)]
