"""Invented logs of several kinds, from which `blend`'s built-in weights learn.

Each log draws its own parameters from wide ranges, so that the weights learn to read a person's
ways from their launches and not to expect any particular ones. No real log is read or fitted.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from appusage_cli.core.events import schema
from appusage_cli.core.events.context import KINDS, Context
from appusage_cli.core.events.launches import Launches
from appusage_cli.core.util.arrays import Floats, offsets
from appusage_cli.core.util.clock import FIRST_MONDAY, SECOND, WEEK

START = FIRST_MONDAY + 2_870 * WEEK
DAY, HOUR = 86_400, 3_600
Range = tuple[float, float]


@dataclass(frozen=True)
class Kind:
    """The range of each parameter. Strengths are in natural logarithms of the odds."""

    apps: Range
    users: Range
    skew: Range
    """The exponent of the apps' popularity."""
    taste: Range
    """How far a user's liking for an app strays from its popularity."""
    stay: Range
    """Typical seconds in an app."""
    session: Range
    """Mean launches in a session."""
    pause: Range
    """Typical seconds between sessions."""
    repeat: Range
    go_back: Range
    task: Range
    """The pull of the apps used in the last dozens of launches."""
    link: Range
    """The pull of an app's usual followers."""
    clock: Range
    resume: Range
    """The pull of the last app, when a session starts."""
    in_order: float = 0
    """The chance that the apps are steps, taken once and in order."""
    notifications: Range = (0, 0)
    """An hour's notifications."""


KINDS_OF_LOG = {
    "phone": Kind(
        apps=(30, 150), users=(1, 5), skew=(0.8, 1.5), taste=(0.8, 2), stay=(5, 60),
        session=(1.3, 5), pause=(150, 1500), repeat=(-4, 3), go_back=(0, 3), task=(0.1, 0.8),
        link=(1, 4), clock=(0, 1.5), resume=(0, 5), notifications=(1, 15),
    ),
    "desktop": Kind(
        apps=(15, 80), users=(1, 4), skew=(0.8, 1.6), taste=(0.8, 2), stay=(3, 30),
        session=(8, 80), pause=(300, 5000), repeat=(-6, -1), go_back=(0.5, 3), task=(0.4, 1.2),
        link=(1, 5), clock=(0, 0.7), resume=(-2, 2),
    ),
    "browser": Kind(
        apps=(200, 700), users=(8, 25), skew=(0.6, 1.2), taste=(0.3, 1.5), stay=(0.1, 6),
        session=(15, 200), pause=(2000, 90_000), repeat=(-2, 1), go_back=(0, 1.5), task=(0.4, 1.2),
        link=(3, 7), clock=(0, 0.3), resume=(-1, 1),
    ),
    "product": Kind(
        apps=(10, 150), users=(60, 300), skew=(0.3, 1.4), taste=(0, 1.2), stay=(10, 300),
        session=(2, 15), pause=(5000, 400_000), repeat=(-3, 2), go_back=(-0.5, 1.5), task=(0, 0.7),
        link=(1.5, 6), clock=(0, 0.5), resume=(-1, 2), in_order=0.4,
    ),
}  # fmt: skip


class Use(NamedTuple):
    app: int
    start: float
    length: float
    after_screen_off: bool


class GeneratedLog(NamedTuple):
    rows: Launches
    """Unmerged, with the ends of uses."""
    context: Context


def generate(kind: Kind, launches: int, random: np.random.Generator) -> GeneratedLog:
    world = World(kind, random)
    weights = random.lognormal(0, 0.8, round(world.scale(kind.users)))
    people = [Person(world) for _ in weights]
    for person, share in zip(people, weights / weights.sum(), strict=True):
        person.live(int(launches * share) + 1)
    return GeneratedLog(_launches(people), _context(people))


class World:
    """What the users of one log share."""

    def __init__(self, kind: Kind, random: np.random.Generator) -> None:
        self.kind, self.random = kind, random
        self.apps = apps = round(self.scale(kind.apps))
        self.popularity = -random.uniform(*kind.skew) * np.log(np.arange(1, apps + 1))
        self.taste, self.link = random.uniform(*kind.taste), random.uniform(*kind.link)
        self.log_stay = np.log(self.scale(kind.stay)) + random.normal(
            0, random.uniform(0.6, 1.4), apps
        )
        self.links = self.new_links(random.uniform(0.3, 1))
        self.opens = random.normal(0, random.uniform(0.2, 1.2), apps)
        self.in_order = random.uniform(3, 8) * (random.random() < kind.in_order)
        self.centres = {
            name: random.uniform(*getattr(kind, name))
            for name in ("repeat", "go_back", "task", "clock", "resume")
        }

    def scale(self, bounds: Range) -> float:
        return float(np.exp(self.random.uniform(*np.log(bounds))))

    def new_links(self, share: float) -> list[list[tuple[int, float, float]]]:
        """Per app, its usual followers: each with its pull, and the log seconds that it takes."""
        random = self.random
        counts = random.poisson(2 * share, self.apps)
        odds = np.exp(random.uniform(0.2, 0.8) * self.popularity)
        followers = iter(random.choice(self.apps, counts.sum(), p=odds / odds.sum()).tolist())
        return [
            [
                (
                    (follower := next(followers)),
                    self.link * random.uniform(0.4, 1.2) - 0.4 * self.popularity[follower],
                    self.log_stay[app] + random.normal(-0.5, 1),
                )
                for _ in range(count)
            ]
            for app, count in enumerate(counts)
        ]


class Person:
    """Draws each launch from log odds that add up liking, the clock, recency and sequence."""

    def __init__(self, world: World) -> None:
        self.world, kind, random, apps = world, world.kind, world.random, world.apps
        self.random = random
        self.ways = {name: mean + random.normal(0, 0.3) for name, mean in world.centres.items()}
        self.liking = world.popularity + random.normal(0, world.taste, apps)
        self.mood = np.zeros(apps)
        self.fickle = random.uniform(0.1, 1.2)
        self.links = [a + b for a, b in zip(world.links, world.new_links(0.4), strict=True)]
        self.opens = world.opens + random.normal(0, 0.5, apps)
        # Apps that are left quickly are errands, from which people go back.
        self.goes_back = random.normal(0, 0.8, apps) + 0.4 * (
            world.log_stay.mean() - world.log_stay
        )
        self.is_resumed = random.normal(0, 0.8, apps)
        self.after_quick = random.normal(0, 0.3, apps)
        self.favourite_hour = random.uniform(0, 2 * np.pi, apps)
        self.sharpness = abs(self.ways["clock"]) * random.exponential(1, apps)
        self.session, self.pause = world.scale(kind.session), world.scale(kind.pause)
        self.answers = random.beta(0.7, 2, apps) * random.uniform(0.2, 1)
        self.notifies = np.exp(0.7 * self.liking + random.normal(0, 1.5, apps))
        self.notifies *= random.random(apps) < 0.5
        self.notifies[0] += 1e-9
        self.notification_rate = random.uniform(*kind.notifications) / HOUR
        self.logs_unlocks = random.random() < 0.6
        self.dawdles, self.dawdle = random.uniform(0, 0.7), min(np.exp(world.log_stay.mean()), 3)
        self.shows_last_app = kind.notifications[1] > 0 and random.random() < 0.6
        self.glances = random.uniform(0, 0.7)
        self.leaves_first = random.uniform(0, 0.9)
        self.uses: list[Use] = []
        self.rows: list[tuple[float, str, int]] = []
        self.recent: list[int] = []
        self.warmth, self.unread = np.zeros((2, apps))
        self.now = random.uniform(0, 30 * DAY)
        self._coming = self._notifications()
        self._due = next(self._coming)

    def live(self, launches: int) -> None:
        random = self.random
        while len(self.uses) < launches:
            paused = not self.uses or random.random() < 1 / self.session
            end = self.now + (self.uses[-1].length if self.uses else 0)
            start = end + random.exponential(self.dawdle) * (random.random() < self.dawdles)
            start, answered = self._wait(self._after_pause(end) if paused else start, end, paused)
            if self.uses:
                self.uses[-1] = self.uses[-1]._replace(length=min(end, start) - self.now)
            paused &= start > end + 3
            left_open = paused and self._screen_goes_off(end, start)
            app = self._choose(start, paused, left_open) if answered is None else answered
            if left_open and self.shows_last_app and self.recent and app != self.recent[0]:
                # Unlocking shows the app that was left open, whichever one is wanted.
                self._use(Use(self.recent[0], start, random.lognormal(0.5, 0.7), True))
                start, paused = start + self.uses[-1].length + random.exponential(1.5), False
            self._use(Use(app, start, random.lognormal(self.world.log_stay[app], 1.3), paused))

    def _use(self, use: Use) -> None:
        self.uses.append(use)
        self.recent = [use.app, *(other for other in self.recent[:7] if other != use.app)]
        self.warmth[use.app] += 1
        self.unread[use.app], self.now = 0, use.start

    def _wait(self, start: float, end: float, paused: bool) -> tuple[float, int | None]:
        """Until `start`, or until a notification is answered: then also with which app."""
        random = self.random
        while self._due[0] < start:
            (due, app), self._due = self._due, next(self._coming)
            self.rows.append((due, schema.NOTIFICATION, app))
            self.unread[app] = 1
            if paused and end + 20 < due < start - 200 and random.random() < self.glances:
                self.rows += [(due + 0.5, schema.SCREEN_ON, -1), (due + 3, schema.SCREEN_OFF, -1)]
            if random.random() < self.answers[app] * self._awake(due):
                return max(min(start, due + random.lognormal(2.5, 1.3)), self.now), app
        return start, None

    def _choose(self, start: float, paused: bool, resumes: bool) -> int:
        world, ways, random, recent = self.world, self.ways, self.random, self.recent
        elapsed = start - self.now
        if paused:
            kept = np.exp(-elapsed / (4 * DAY))
            fresh = random.normal(0, self.fickle * np.sqrt(1 - kept**2), world.apps)
            self.mood = kept * self.mood + fresh
        self.warmth *= 0.95 * (0.5 + 0.5 * np.exp(-elapsed / HOUR))
        hour = np.cos(start * 2 * np.pi / DAY - self.favourite_hour)
        odds = self.liking + self.mood + self.sharpness * hour + 4 * self.unread * self.answers
        odds += max(ways["task"], 0) * np.log1p(
            self.warmth / (np.exp(odds - odds.max()) * 3 + 0.05)
        )
        log_gap = np.log(elapsed + 0.1)
        if paused:
            odds += self.opens
        if recent:
            last = recent[0]
            odds += self.after_quick * np.clip(world.log_stay.mean() - log_gap, -2, 2)
            within = 0.3 if paused else 1
            for follower, pull, usual in self.links[last]:
                odds[follower] += pull * (
                    0.5 * within + 0.5 * np.exp(-((log_gap - usual) ** 2) / 2)
                )
            for depth, app in enumerate(recent[1:]):
                odds[app] += within * (ways["go_back"] + self.goes_back[last]) / (1 + 1.5 * depth)
            if len(recent) > 1:
                for follower, pull, _ in self.links[recent[1]]:
                    odds[follower] += 0.3 * pull * within
            if paused:
                fades = 1 / (1 + elapsed / (2 * HOUR))
                odds[last] += (ways["resume"] + self.is_resumed[last]) * fades * resumes - 0.7 * (
                    not resumes
                )
            else:
                odds[last] += ways["repeat"] + self.is_resumed[last]
        if world.in_order:
            step = max((use.app for use in self.uses[-4:]), default=-1) + 1
            odds = 0.3 * odds - 0.3 * np.abs(np.arange(world.apps) - step) ** 0.7
            odds[min(step, world.apps - 1)] += world.in_order / 2
            odds[recent[:1]] += ways["repeat"] + 1
        return int(np.argmax(odds + random.gumbel(size=world.apps)))

    def _after_pause(self, end: float) -> float:
        start = end + self.random.lognormal(np.log(self.pause), 1.6)
        while self.random.random() > self._awake(start):
            start += self.random.uniform(0, 4 * HOUR)
        return start

    def _awake(self, second: float) -> float:
        return 0.03 if second % DAY < 7 * HOUR else 1

    def _screen_goes_off(self, end: float, start: float) -> bool:
        """Log the screen between two sessions, and say whether the app was left open."""
        random = self.random
        left_open = random.random() > self.leaves_first
        off = end if left_open else min(end + random.uniform(1, 20), (end + start) / 2)
        on = max(start - random.exponential(3) * (random.random() < 0.8), off + 1)
        self.rows.append((off, schema.SCREEN_OFF, -1))
        if not self.logs_unlocks or random.random() < 0.5:
            self.rows.append((on, schema.SCREEN_ON, -1))
        if self.logs_unlocks:
            self.rows.append((max(on, start - random.exponential(1)), schema.UNLOCK, -1))
        return left_open or random.random() < 0.15

    def _notifications(self) -> Iterator[tuple[float, int]]:
        """Their times and apps, for ever. Conversations come in bursts."""
        random, second = self.random, self.now
        bounds = np.cumsum(self.notifies)
        while self.notification_rate:
            app = int(np.searchsorted(bounds, random.uniform(0, bounds[-1])))
            second += random.exponential(2 / self.notification_rate)
            for _ in range(random.geometric(0.5)):
                second += random.lognormal(3.5, 1.2)
                yield second, app
        yield np.inf, -1


def _micros(seconds: Floats) -> np.ndarray:
    """Whole seconds, as most loggers write."""
    return START + np.floor(seconds).astype(np.int64) * SECOND


def _launches(people: list[Person]) -> Launches:
    user = np.repeat(np.arange(len(people)), [len(person.uses) for person in people])
    app, start, length, separate = np.array([use for person in people for use in person.uses]).T
    apps = people[0].world.apps
    pairs, series = np.unique(user * apps + app.astype(np.int64), return_inverse=True)
    instant = _micros(start)
    length = _micros(start + length) - instant
    return Launches(
        users=[f"{number:04}" for number in range(len(people))],
        zones=[None] * len(people),
        first_series=offsets(np.bincount(pairs // apps)),
        apps=[f"{number:04}" for number in pairs % apps],
        series=series,
        wall=instant,
        instant=instant,
        length=length,
        spent=length,
        separate=separate > 0,
    )


def _context(people: list[Person]) -> Context:
    rows = [
        (user, second, KINDS.index(kind), app)
        for user, person in enumerate(people)
        for second, kind, app in sorted(person.rows)
    ]
    user, second, kind, app = np.array(rows).reshape(-1, 4).T
    return Context(
        users=[f"{number:04}" for number in range(len(people))],
        apps=[f"{number:04}" for number in range(people[0].world.apps)],
        user=user.astype(np.int64),
        kind=kind.astype(np.int64),
        app=app.astype(np.int64),
        instant=_micros(second),
    )
