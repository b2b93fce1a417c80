"""Print one person's file of exports/: four weeks as App Usage for Android would write them."""

import sys
from datetime import timedelta
from random import Random

from make_phones import DAY, HOUR, PEOPLE, START, sessions

DAYS = 28
# The mean length of a use, in seconds.
LENGTHS = {"Video": 540, "Chess": 420, "Social": 210, "News": 180, "Browser": 110, "Alarm": 6}
USUAL_LENGTH = 45
NOTIFYING = ["Messages", "Mail", "Chat", "Social"]
# The days on which the logger was not running.
OUTAGES = {"ben": range(15, 19)}


def rows(person):
    """Each row's second, name and length."""
    rng, free = Random(f"{person.name}'s export"), 0
    notifying = [app for app in NOTIFYING if app in person.apps.split()]
    for day in range(DAYS):
        for _ in range(rng.randint(4, 12)):
            second = int(day * DAY + rng.uniform(6, 24) * HOUR)
            yield second, f"Notification posted ({rng.choice(notifying)})", 0
        for start, apps in sorted(sessions(rng, person, day)):
            second = max(day * DAY + int(start), free)
            if apps[0] in notifying and rng.random() < 0.7:
                yield second - rng.randint(3, 40), f"Notification posted ({apps[0]})", 0
            yield second, "Screen on (unlocked)", 0
            second += 1
            for app in apps:
                length = 1 + int(rng.expovariate(1 / LENGTHS.get(app, USUAL_LENGTH)))
                yield second, app, length
                second += length + rng.randint(0, 2)
            yield second, "Screen off (locked)", None
            free = second + 45


def with_dark_lengths(rows):
    """Newest first. A row of a dark screen lasts until the next unlock."""
    unlocked = None
    for second, name, length in sorted(rows, key=lambda row: row[0])[::-1]:
        if name.startswith("Screen on"):
            unlocked = second
        yield second, name, (unlocked or second) - second if length is None else length


if __name__ == "__main__":
    person = next(person for person in PEOPLE if person.name == sys.argv[1])
    print("App name,Date,Time,Duration")
    for second, name, length in with_dark_lengths(rows(person)):
        if second + length < DAYS * DAY and second // DAY not in OUTAGES.get(person.name, ()):
            at = START + timedelta(seconds=second)
            length = f"{length // 3600}:{length // 60 % 60:02}:{length % 60:02}"
            print(name, f"{at.month}/{at.day}/{at:%y}", at.time(), length, sep=",")
