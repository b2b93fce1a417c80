"""What people in general open at each hour: the list for a user of whom nothing is known."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from appusage_cli.core.events.launches import Launches
from appusage_cli.core.predictors.lists import blocks
from appusage_cli.core.predictors.protocol import Queries, Scores, Weights
from appusage_cli.core.util.arrays import Floats, Ints
from appusage_cli.core.util.clock import DAY, HOUR

POPULATION = "population"

MOST_APPS = 100
# An hour's own launches outweigh the whole day's once there are more than this many.
PRIOR_LAUNCHES = 100


def fit_population(sample: Launches) -> Weights:
    """Every user counts alike, so that one heavy user's taste does not pass for everyone's."""
    names = sorted(set(sample.apps))
    number = {name: index for index, name in enumerate(names)}
    series_app = np.array([number[name] for name in sample.apps], np.int64)
    app, hour = series_app[sample.series], sample.wall % DAY // HOUR
    weight = len(sample) / max(len(sample.users), 1) / np.diff(sample.first_launch)[sample.user]
    counts = np.bincount(hour * len(names) + app, weight, 24 * len(names)).reshape(24, len(names))
    overall = counts.sum(axis=0) / max(len(sample), 1)
    shares = (counts + PRIOR_LAUNCHES * overall) / (counts.sum(1, keepdims=True) + PRIOR_LAUNCHES)
    # Good-Turing: a newcomer strays beyond the known apps about as often as a known user does.
    unshared = np.bincount(series_app, minlength=len(names)) == 1
    novelty = np.clip(overall[unshared].sum(), 0.01, 0.5)
    top = np.argsort(-overall, kind="stable")[:MOST_APPS]
    return {
        "apps": [names[index] for index in top],
        "by_hour": (shares[:, top] * (1 - novelty)).astype(np.float32).tolist(),
        "unlisted": float(novelty) / max(len(names), MOST_APPS),
    }


@dataclass(frozen=True)
class Population:
    apps: list[str]
    by_hour: Floats
    """Hours by apps: probabilities."""
    unlisted: float

    @classmethod
    def from_weights(cls, weights: Weights) -> "Population":
        return cls(weights["apps"], np.array(weights["by_hour"]), weights["unlisted"])

    def score(self, launches: Launches, queries: Queries, asked: Ints) -> Iterator[Scores]:
        """An app that is no series of the query's user is numbered after all the series."""
        number = {name: index for index, name in enumerate(self.apps)}
        app = np.array([number.get(name, -1) for name in launches.apps], np.int64)
        series = np.tile(len(app) + np.arange(len(number)), (len(launches.users), 1))
        series[launches.series_user[app >= 0], app[app >= 0]] = np.flatnonzero(app >= 0)
        for rows in blocks(np.full(len(asked), len(number))):
            block = asked[rows]
            shares = self.by_hour[queries.wall[block] % DAY // HOUR]
            unlisted = np.full(len(block), self.unlisted)
            yield Scores(block, series[queries.user[block]], shares, unlisted)
