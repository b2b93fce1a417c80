"""Print service.csv: eight months of requests to an invented web service."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from random import Random

START = datetime(2025, 1, 1)
DAYS = 243  # to the end of August
FOUNDING_USERS, NEWCOMERS = 260, 940
APPS = {"news": 8, "search": 5, "mail": 3, "weather": 2, "sport": 2, "shop": 1}


@dataclass(frozen=True)
class Kind:
    visits: float  # the chance of a visit on a day, at first
    half_life: float  # days in which that chance halves
    stay: float  # mean days until they leave
    comeback: float  # the chance that they return after leaving
    paying: float


LOYAL = Kind(visits=0.28, half_life=2000, stay=500, comeback=0.5, paying=0.6)
CASUAL = Kind(visits=0.06, half_life=600, stay=200, comeback=0.4, paying=0.15)
FADING = Kind(visits=0.3, half_life=25, stay=150, comeback=0.25, paying=0.25)
CURIOUS = Kind(visits=0.2, half_life=4, stay=10, comeback=0.12, paying=0.03)
KINDS = [LOYAL, CASUAL, FADING, CURIOUS]


def active_days(rng, kind, joined, keenness):
    """Spells of waning interest, with a month or more away between them."""
    while True:
        length = 1 + int(rng.expovariate(1 / kind.stay))
        yield joined
        for age in range(1, min(length, DAYS - joined)):
            weekend = (START + timedelta(joined + age)).weekday() >= 5
            chance = keenness * kind.visits * 0.5 ** (age / kind.half_life)
            if rng.random() < chance * (0.7 if weekend else 1):
                yield joined + age
        joined += length + int(rng.uniform(30, 100))
        if joined >= DAYS or rng.random() > kind.comeback:
            return


def visit_hours(rng, usual_hour, again):
    """One visit near the usual hour and, with the chance `again` each, more at any hour."""
    yield rng.gauss(usual_hour, 1.2) % 24
    while rng.random() < again:
        yield rng.uniform(7, 23.5)


def requests(number):
    rng = Random(number)
    founding = number <= FOUNDING_USERS
    (kind,) = rng.choices(KINDS, [4, 4, 1, 1] if founding else [1, 2.5, 2.5, 4])
    joined = int(rng.uniform(0, 14 if founding else DAYS))
    plan = "pro" if rng.random() < kind.paying else "free"
    keenness, usual_hour = rng.uniform(0.4, 1.6), rng.uniform(7, 22)
    tastes = [weight * rng.random() for weight in APPS.values()]
    for day in active_days(rng, kind, joined, keenness):
        for hour in visit_hours(rng, usual_hour, again=0.03 + 0.55 * keenness * kind.visits):
            second = int(hour * 3600)
            for app in rng.choices(list(APPS), tastes, k=1 + int(rng.expovariate(1.2))):
                yield START + timedelta(day, second), f"u{number:04}", app, plan
                second += 5 + int(rng.expovariate(1 / 90))


if __name__ == "__main__":
    users = range(1, FOUNDING_USERS + NEWCOMERS + 1)
    print("user,app,time,plan")
    for time, user, app, plan in sorted(row for number in users for row in requests(number)):
        if time < START + timedelta(DAYS):
            print(user, app, time, plan, sep=",")
