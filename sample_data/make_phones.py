"""Print phones.csv: eight weeks of app launches by six invented people."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from random import Random

START = datetime(2025, 3, 3)  # a Monday
DAYS = 56
MINUTE, HOUR, DAY = 60, 3600, 86400
WEEKDAYS, WEEKEND, DAILY = range(5), range(5, 7), range(7)

# What tends to follow an app, for those who have both.
SEQUELS = {
    "Camera": "Photos",
    "Photos": "Messages",
    "Mail": "Calendar",
    "Chat": "Docs",
    "News": "Browser",
    "Shop": "Bank",
    "Transit": "Maps",
    "Maps": "Music",
    "Contacts": "Phone",
}
WORK_APPS = {"Mail", "Chat", "Docs", "Calendar"}
EVENING_APPS = {"Video", "Social", "Chess", "Books", "Shop"}


@dataclass(frozen=True)
class Habit:
    apps: str  # opened in this order
    days: range | tuple[int, ...]  # Monday is 0
    at: str
    spread: float = 6  # minutes
    kept: float = 0.9

    def start(self, rng):
        hours, minutes = map(int, self.at.split(":"))
        return hours * HOUR + rng.gauss(minutes, self.spread) * MINUTE


@dataclass(frozen=True)
class Person:
    name: str
    wakes: tuple[float, float]  # the hour on weekdays and at weekends
    sessions: int  # on an average day, besides the habits
    apps: str  # the favourite first
    habits: list[Habit]
    installs: dict[str, int] = field(default_factory=dict)  # app: day


PEOPLE = [
    Person(
        "ana",
        wakes=(7, 9.5),
        sessions=20,
        apps="Messages Social Mail Browser Camera Chess Video Photos Calendar Shop Maps Music Bank",
        habits=[
            Habit("Alarm", WEEKDAYS, "07:00", spread=0.3, kept=1),
            Habit("Alarm", WEEKEND, "09:30", spread=0.3, kept=1),
            Habit("Weather", DAILY, "10:00", spread=10),
            Habit("Transit Maps Music", WEEKDAYS, "08:10"),
            Habit("Transit Podcasts", WEEKDAYS, "17:40", spread=12),
            Habit("Yoga", (2,), "19:00", kept=1),
        ],
        installs={"Chess": 28},
    ),
    Person(
        "ben",
        wakes=(6.3, 8),
        sessions=26,
        apps="Chat Mail Messages Browser News Docs Calendar Contacts Phone Video Camera Photos",
        habits=[
            Habit("Alarm", WEEKDAYS, "06:15", spread=0.3, kept=1),
            Habit("Maps Podcasts", WEEKDAYS, "07:20"),
            Habit("Maps Podcasts", WEEKDAYS, "18:05", spread=15),
            Habit("Running Music", (6,), "09:00", spread=10, kept=1),
        ],
    ),
    Person(
        "chloe",
        wakes=(9, 11),
        sessions=30,
        apps="Social Messages Video Camera Music Photos Browser Shop Notes Mail Maps Bank",
        habits=[
            Habit("Spanish", DAILY, "23:55", spread=8),
            Habit("Timetable Transit", (0, 1, 3), "09:40"),
        ],
    ),
    Person(
        "dev",
        wakes=(7.5, 8.5),
        sessions=16,
        apps="Browser Chat Messages News Music Mail Books Docs Video Calendar Chess Bank",
        habits=[
            Habit("Authenticator Chat", WEEKDAYS, "09:00"),
            Habit("Crossword", DAILY, "12:30", spread=10),
            Habit("Groceries", (5,), "10:30", spread=15, kept=1),
        ],
    ),
    Person(
        "elif",
        wakes=(6.5, 7),
        sessions=9,
        apps="Messages Contacts News Phone Camera Photos Browser Books Weather",
        habits=[
            Habit("Pills", DAILY, "08:00", spread=4, kept=0.95),
            Habit("Pills", DAILY, "20:00", spread=4, kept=0.95),
            Habit("Radio", DAILY, "13:00"),
        ],
    ),
    Person(
        "femi",
        wakes=(5.5, 8),
        sessions=14,
        apps="Messages Music Scores Video Social Maps Browser Camera Photos Shop Phone Bank",
        habits=[
            Habit("Alarm", WEEKDAYS, "05:30", spread=0.3, kept=1),
            Habit("Timesheet", WEEKDAYS, "06:55", spread=3),
            Habit("Timesheet", WEEKDAYS, "15:05", spread=3),
            Habit("Gym Music", (0, 2, 4), "16:30", spread=12),
        ],
        installs={"Scores": 35},
    ),
]


def tastes(person, day, hour):
    """How much each installed app appeals at this moment."""
    at_work = day % 7 in WEEKDAYS and 9 <= hour < 18
    weights = {}
    for rank, app in enumerate(person.apps.split(), 1):
        if day >= person.installs.get(app, 0):
            work = (3 if at_work else 0.3) if app in WORK_APPS else 1
            leisure = (3 if hour >= 19 else 0.6) if app in EVENING_APPS else 1
            weights[app] = work * leisure / rank
    return weights


def browse(rng, weights):
    """The apps of one session: each is the usual sequel, a step back, or a fresh choice."""
    apps = rng.choices(list(weights), list(weights.values()))
    while True:
        if SEQUELS.get(apps[-1]) in weights and rng.random() < 0.7:
            apps.append(SEQUELS[apps[-1]])
        elif rng.random() < 0.45:
            return apps
        elif len(apps) > 1 and rng.random() < 0.45:
            apps.append(apps[-2])
        else:
            others = [app for app in weights if app != apps[-1]]
            apps += rng.choices(others, [weights[app] for app in others])


def sessions(rng, person, day):
    """A day's sessions, as the second at which each starts and its apps."""
    for habit in person.habits:
        if day % 7 in habit.days and rng.random() < habit.kept:
            yield habit.start(rng), habit.apps.split()
    wakes = person.wakes[day % 7 in WEEKEND]
    for _ in range(round(person.sessions * rng.uniform(0.6, 1.4))):
        hour = wakes + rng.uniform(0.1, 15.5)
        yield hour * HOUR, browse(rng, tastes(person, day, hour))


def launches(person):
    rng = Random(person.name)
    for day in range(DAYS):
        for second, apps in sessions(rng, person, day):
            for app in apps:
                yield int(day * DAY + second), app
                if rng.random() < 0.08:  # the logger writes the launch twice
                    yield int(day * DAY + second + rng.uniform(1, 4)), app
                second += 5 + rng.expovariate(1 / 50)


if __name__ == "__main__":
    print("user,app,time")
    for person in PEOPLE:
        for second, app in sorted(set(launches(person))):
            if second < DAYS * DAY:
                print(person.name, app, START + timedelta(seconds=second), sep=",")
