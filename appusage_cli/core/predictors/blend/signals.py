"""What the network is told about a moment and its shortlist.

Each signal is shifted and scaled to lie roughly between -3 and 3. None names an app or a user, so
weights learned on one person serve another. Their order is that of the weights in `prior.json`.
"""

from collections.abc import Iterator
from datetime import timedelta

import numpy as np

from appusage_cli.core.events.launches import Launches
from appusage_cli.core.predictors.blend import history as past
from appusage_cli.core.predictors.blend.history import (
    SESSION_GAP,
    AppTraits,
    LaunchFeatures,
    fading,
    history_chunks,
)
from appusage_cli.core.predictors.blend.network import NetworkInputs, on_grid
from appusage_cli.core.predictors.blend.shortlist import (
    GAP_EDGES,
    OPEN_APP,
    OTHER,
    Moments,
    Precedents,
    Shortlist,
)
from appusage_cli.core.predictors.lists import total
from appusage_cli.core.predictors.protocol import Queries
from appusage_cli.core.util.arrays import Bools, Floats, Ints

BLOCK_QUERIES = 384


def describe(
    launches: Launches, queries: Queries, merge_gap: timedelta
) -> Iterator[tuple[Ints, Ints, NetworkInputs]]:
    """Blocks of the queries that know a launch, their shortlisted series, and their signals."""
    for chunk in history_chunks(launches, queries):
        history = LaunchFeatures(chunk.launches)
        precedents = Precedents(history)
        gap = past.seconds(queries.instant[chunk.queries] - chunk.launches.instant[chunk.last])
        # Moments with few apps go together, as their arrays are smaller.
        order = np.argsort(history.apps_seen[chunk.last] // 4, kind="stable")
        for start in range(0, len(order), BLOCK_QUERIES):
            block = order[start : start + BLOCK_QUERIES]
            moments = Moments(chunk.last[block], gap[block], queries.wall[chunk.queries[block]])
            features = FeatureBlock(history, precedents, moments)
            series = np.where(features.shortlist.real, chunk.origin[features.shortlist.series], -1)
            yield chunk.queries[block], series, features.inputs(merge_gap)


class FeatureBlock:
    """A block of moments. Arrays are by moments, or shortlist rows by moments."""

    def __init__(self, history: LaunchFeatures, precedents: Precedents, moments: Moments) -> None:
        self.history, (self.last, self.gap, wall) = history, moments
        self.log_gap, self.phase = np.log1p(self.gap), past.phase_of_day(wall)
        self.recalled = precedents.recall(moments)
        self.shortlist = Shortlist(history, self.last, self.recalled)
        launches, by_series, self.real = history.launches, history.by_series, self.shortlist.real
        self.row = np.arange(len(self.real), dtype=np.float32)[:, None]
        series = np.where(self.real, self.shortlist.series, launches.series[self.last])
        count = by_series.count(series, self.last + 1)
        self.first_use = by_series.order[by_series.first[series]]
        self.last_use = by_series.order[by_series.first[series] + count - 1]
        self.count = count.astype(np.float32) * self.real
        self.share = np.divide(self.count, launches.position[self.last] + 1, dtype=np.float32)
        self.ago = (self.last - self.last_use).astype(np.float32)
        elapsed = launches.instant[self.last] - launches.instant[self.last_use]
        self.age = past.seconds(elapsed) + self.gap

    def inputs(self, merge_gap: timedelta) -> NetworkInputs:
        own = [*self._frequency(), *self._recency(), *self._traits()]
        votes = np.array(list(self._votes()))
        support = total(votes.swapaxes(0, 1))[:, None]
        usual = np.where(self.row == OTHER, np.float32(0.02), self.share)
        places = [2 * (self.row == row) for row in range(OTHER, OPEN_APP + 4)]
        # A repeat within the merge gap is no launch, so the log never holds one.
        echo = 4 * ((self.row == OPEN_APP) & (self.gap <= merge_gap.total_seconds()))
        of_apps = [
            np.array(own, np.float32) * self.real,
            _log_share((votes + usual / 2) / (support + 0.5)),
            4 * votes / (support + 1),
            np.array(np.broadcast_arrays(*places, np.log1p(self.row) - 2, echo), np.float32),
        ]
        of_moments = np.array([*self._moment(), *np.log1p(support[:, 0]) / 1.5 - 1], np.float32)
        possible = self.real | (self.row == OTHER)
        return NetworkInputs(on_grid(np.concatenate(of_apps)), on_grid(of_moments), possible)

    def _frequency(self) -> Iterator[Floats]:
        kept = [fading(self.age, past.TIME_HALF_LIVES), fading(self.ago, past.LAUNCH_HALF_LIVES)]
        counts = self._at_last_use(self.history.counts) * np.concatenate(kept) * self.real
        sums = total(counts.swapaxes(0, 1))[:, None]
        yield from _log_share(np.divide(counts + 0.3 * self.share, sums + 0.3))
        yield _log_share(self.share)
        yield np.log1p(self.count) / 2 - 1.5
        yield np.log1p(self.last - self.first_use, dtype=np.float32) / 2 - 3

    def _recency(self) -> Iterator[Floats | Bools]:
        history = self.history
        yield np.log1p(self.age) / 3 - 3
        yield np.log1p(self.ago) / 2 - 1.5
        yield (self.last_use >= history.session_start[self.last]) & (self.gap <= SESSION_GAP)
        yield history.log_gap[self.last_use] / 2 - 1.5
        ended = np.minimum(self.last_use + 1, self.last)
        stay = np.where(self.ago > 0, history.gap[ended], self.gap)
        yield np.log1p(stay) / 2 - 1.5
        stays = self._at_last_use(history.stays) + np.minimum(stay, SESSION_GAP)
        for spent in stays * fading(self.ago, past.STAY_HALF_LIVES) * self.real:
            yield 4 * np.sqrt(spent / (total(spent) + 1))

    def _traits(self) -> Iterator[Floats]:
        traits = AppTraits(*self._at_last_use(self.history.traits))
        spread = np.sqrt(np.maximum(traits.gap_squared - traits.gap**2, 0) + 0.5)
        yield np.minimum(np.abs(self.log_gap - traits.gap) / spread, 4) - 1
        yield from (traits.gap / 2 - 1.5, traits.stay / 2 - 1.5, traits.interval / 2 - 3)
        yield from (3 * traits.opens_session, 3 * traits.repeats, 3 * traits.returns)
        agreement = self._at_last_use(self.history.waves) * past.waves(self.phase)[:, None]
        daily, *finer = agreement[: past.HARMONICS] + agreement[past.HARMONICS :]
        yield from (2 * daily, 1.6 * total(np.array(finer)))

    def _votes(self) -> Iterator[Floats]:
        """Precedents vote for the app that they launched, the more so the more alike they are."""
        history, shortlist, last = self.history, self.shortlist, self.last
        for name, (launch, weight) in self.recalled.items():
            if name in ("moves and gap", "app and gap", "gap"):
                yield shortlist.votes(shortlist.cells_of_depths(history.depth[launch]), weight)
            if name == "moves and gap":
                continue
            cells = shortlist.cells_of_apps(launch)
            if name != "gap":
                yield shortlist.votes(cells, weight)
            if name not in ("app", "two apps", "gap"):
                continue
            unlike = np.abs(history.log_gap[launch] - self.log_gap)
            yield shortlist.votes(cells, weight * np.exp(-3 * unlike))
            latest = 0.8 ** np.arange(len(weight[:12]), dtype=np.float32)[:, None]
            yield shortlist.votes(cells[:12], weight[:12] * latest)
            if name == "two apps":
                unlike += np.abs(history.log_gap[launch - 1] - history.log_gap[last])
                yield shortlist.votes(cells, weight * np.exp(-unlike))
            if name == "app":
                hour = np.exp(2 * np.cos(history.phase[launch] - self.phase) - 2)
                yield shortlist.votes(cells, weight * hour)
                for recent in history.recent[1:4]:
                    unlike += recent[launch - 1] != recent[last]
                yield shortlist.votes(cells, weight * np.exp(1 - unlike))
                # What led to the open app, as people go back and forth.
                led = history.before[launch[:32] - 1]
                yield shortlist.votes(shortlist.cells_of_apps(led), weight[:32])

    def _moment(self) -> Iterator[Floats]:
        history, last = self.history, self.last
        yield np.ones(len(last))
        for log_gap in self.log_gap, history.log_gap[last], history.log_gap[history.before[last]]:
            yield log_gap / 2 - 1.5
        yield from self.gap < GAP_EDGES[:5, None]
        yield np.log1p((last - history.session_start[last] + 1) * (self.gap <= SESSION_GAP)) - 1
        yield np.log1p(history.launches.position[last]) / 2 - 3
        yield np.log(history.apps_seen[last]) - 3
        yield from 3 * np.sqrt(history.manners[:, last]) - 1
        depth, traits = history.depth[last], AppTraits(*history.traits[:, last])
        yield from (depth == 0, depth == 1, np.log1p(depth) - 1)
        yield from (traits.stay / 2 - 1, 3 * traits.repeats - 1, 3 * traits.returns - 1)

    def _at_last_use(self, values: Floats) -> Floats:
        return values.take(self.last_use, axis=1)


def _log_share(share: Floats) -> Floats:
    return np.log(share + 5e-4) / 2 + 1.5
