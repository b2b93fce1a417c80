"""Made-up logs."""

from datetime import datetime, timedelta

import numpy as np

COUNTS = ("period", "users", "returned", "regular", "regular_returned")


def counts_of(rows):
    return [tuple(row[name] for name in COUNTS) for row in rows]


def at(*stamps, user="ana"):
    return [(user, "news", stamp if ":" in stamp else f"{stamp} 12:00:00") for stamp in stamps]


def daily(first, last, users=("ana",)):
    days = np.arange(first, np.datetime64(last) + 1, dtype="datetime64[D]")
    return [row for user in users for row in at(*map(str, days), user=user)]


def service(users=400, days=181, seed=0, rate=4.0, stay=150):
    """From 2025-01-01, users who come at their own monthly rate until they leave for good."""
    rng, events = np.random.default_rng(seed), []
    for user in range(users):
        joins = max(rng.uniform(-days, days), 0)
        leaves = min(joins + rng.exponential(stay), days)
        visits = rng.uniform(
            joins, leaves, rng.poisson(rng.exponential(rate) / 30 * (leaves - joins))
        )
        again = visits[::3] + rng.exponential(0.15, len(visits[::3]))
        for day in (*visits, *again[again < days]):
            moment = datetime(2025, 1, 1) + timedelta(seconds=int(day * 86_400))
            events.append((f"u{user}", "ab"[rng.integers(2)], moment))
    return events
