"""What has followed the last two apps so far; ties go to what followed the last one.

score = (times after the last two + share after the last one) / (all times after the last two + 1)
"""

from collections.abc import Iterator

import numpy as np

from appusage_cli.core.predictors.lists import blocks, padded
from appusage_cli.core.predictors.protocol import KnownUsage, Predictor, Queries, Scores, Weights
from appusage_cli.core.predictors.reasons import each_listed, known_launches, times
from appusage_cli.core.predictors.recency.tally import Tally
from appusage_cli.core.util.arrays import Floats, Ints


class Followers:
    """What followed each context. Step i leads from the context ending at launch i to the next."""

    def __init__(self, context: Ints, follower: Ints) -> None:
        self.contexts = Tally(context)
        self.width = len(context) + int(follower.max()) + 2
        self.steps = Tally(self.contexts.kind * self.width + follower + 1)
        # The steps that brought a follower's count in a context to n name all that have reached n.
        self.milestones = Tally(self.contexts.kind * self.width + self.steps.nth + 1)
        self.followers = follower[self.milestones.order]

    def count(self, last: Ints, series: Ints) -> Ints:
        """How often `series` had followed the context that launch `last` ends."""
        return self.steps.occurrences(self.contexts.kind[last] * self.width + series + 1, last)[1]

    def commonest(self, last: Ints, depth: int) -> tuple[Ints, Ints]:
        """Ranges of `followers` that hold the `depth` commonest, and all that tie with them."""
        context = self.contexts.kind[last] * self.width
        reached, too_high = np.ones_like(last), self.contexts.nth[last] // depth + 1
        while (too_high - reached > 1).any():
            middle = np.maximum((reached + too_high) // 2, 1)
            enough = self.milestones.occurrences(context + middle, last)[1] >= depth
            reached, too_high = (
                np.where(enough, middle, reached),
                np.where(enough, too_high, middle),
            )
        return self.milestones.occurrences(context + reached, last)


def score(past: KnownUsage, queries: Queries, depth: int, weights: Weights) -> Iterator[Scores]:
    asked, lasts = past.last_known(queries)
    if not len(asked):
        return
    series, first = past.launches.series, past.launches.position == 0
    follower = np.where(np.roll(first, -1), -1, np.roll(series, -1))
    before = np.where(first, -1, np.roll(series, 1))
    one = Followers(series, follower)
    two = Followers(series * (len(past.launches.apps) + 1) + before + 1, follower)
    (one_start, one_size), (two_start, two_size) = (f.commonest(lasts, depth) for f in (one, two))
    one_size[two_size >= depth] = 0
    for block in blocks(one_size + two_size):
        candidates = np.hstack(
            [
                padded(one.followers, one_start[block], one_size[block]),
                padded(two.followers, two_start[block], two_size[block]),
            ]
        )
        yield Scores(asked[block], *_weigh(candidates, lasts[block], one, two))


def _weigh(candidates: Ints, lasts: Ints, one: Followers, two: Followers) -> tuple[Ints, Floats]:
    """Score each candidate once, and put the more launched first."""
    candidates = np.sort(candidates, axis=1)
    real = np.diff(candidates, axis=1, prepend=-1) > 0
    series, last = candidates[real], np.repeat(lasts, real.sum(axis=1))
    scores, launched = np.zeros(candidates.shape), np.zeros(candidates.shape, np.int64)
    share = one.count(last, series) / one.contexts.nth[last]
    scores[real] = (two.count(last, series) + share) / (two.contexts.nth[last] + 1)
    launched[real] = one.contexts.occurrences(series, last + 1)[1]
    order = np.argsort(-launched, axis=1, kind="stable")[:, : real.sum(axis=1).max()]
    return np.take_along_axis(candidates, order, 1), np.take_along_axis(scores, order, 1)


def _reason(past: KnownUsage, queries: Queries, query: int, series: int) -> str:
    known, apps = past.launches.series[known_launches(past, queries, query)], past.launches.apps
    after_one = (known[:-1] == known[-1]) & (known[1:] == series)
    if after_two := int((after_one[1:] & (known[:-2] == known[-2])).sum()):
        return f"followed {apps[known[-2]]} and {apps[known[-1]]} {times(after_two)}"
    return f"followed {apps[known[-1]]} {times(int(after_one.sum()))}"


MARKOV = Predictor("markov", "recent", score, explain=each_listed(_reason))
