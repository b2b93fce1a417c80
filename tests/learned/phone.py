"""A phone whose owner answers notifications, as an export of App Usage for Android."""

import random
from datetime import timedelta

from tests.logs import MONDAY

HEADER = ("App name", "Date", "Time", "Duration")
APPS = [f"app{number}" for number in range(8)]


def happenings(sessions, answers=0.9, seed=0):
    """Name, start and seconds of each row. Apart from answered notifications, all is random."""
    rng, time, rows = random.Random(seed), MONDAY, []

    def add(name, seconds, then):
        nonlocal time
        rows.append((name, time, seconds))
        time += timedelta(seconds=seconds + then)

    for _ in range(sessions):
        notifier = rng.choice(APPS)
        add(f"Notification posted ({notifier})", 0, rng.randint(5, 30))
        add("Screen on (unlocked)", 0, 1)
        add(notifier if rng.random() < answers else rng.choice(APPS), rng.randint(5, 200), 2)
        add("Screen off (locked)", 0, rng.randint(100, 5000))
    return rows


def export(write_log, rows, name="me.csv"):
    cells = [
        (what, f"{start:%Y-%m-%d}", f"{start:%H:%M:%S}", timedelta(seconds=seconds))
        for what, start, seconds in rows
    ]
    return write_log(cells, name, HEADER)
