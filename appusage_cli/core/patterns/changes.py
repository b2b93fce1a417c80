"""What changed and when: an app was taken up or dropped, its time moved, its use rose or fell."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from math import log

import numpy as np

from appusage_cli.core.dataset.user_days import UserDays
from appusage_cli.core.events.launches import Launches
from appusage_cli.core.patterns.changepoints import (
    FEWEST_DAYS,
    FEWEST_OCCASIONS,
    LEVEL,
    UNUSED,
    Occasions,
    Spells,
    find_spells,
)
from appusage_cli.core.patterns.folding import difference_evidence, log_beta
from appusage_cli.core.patterns.habits import LEAST_MOVE, HabitSpells
from appusage_cli.core.patterns.patterns import DAY, EVERY_DAY, Columns
from appusage_cli.core.patterns.windows import holding_days
from appusage_cli.core.util import clock
from appusage_cli.core.util.arrays import (
    Bools,
    Floats,
    Ints,
    group_index,
    offsets,
    ranges,
    run_starts,
)

LEAST_RATIO = 1.5
"""Use that rose or fell by less has not changed enough to tell."""
LEAST_SHIFT = log(1.3)
"""The same for the use on a day of use, as one part of the evidence."""
LIKELY_STEP, SURE_STEP = 3, 8
"""Evidence against a drift. A likely step must also stand out from the user's other apps."""
STRAY_SHARE = 0.05
"""Weekdays that have at most this share of an app's days of use are no occasions for it."""
MOVE_EVIDENCE = 10
MOST_OVERLAP, LONGEST_PAUSE, PAUSED_CYCLES = 7, 10, 3
"""A new time takes over within so many recorded days, or cycles, of the old one's end."""
BLOCK_CELLS = 200_000


class Change(IntEnum):
    STARTED, STOPPED, MOVED, ROSE, FELL = range(5)


class Measure(IntEnum):
    LAUNCHES, MINUTES, TIME = range(3)


@dataclass(frozen=True)
class Changes(Columns):
    series: Ints
    change: Ints
    day: Ints
    """The first of the new state."""
    previous_day: Ints
    """The last of the old state."""
    measure: Ints
    before: Floats
    after: Floats
    """Launches or minutes a recorded day, or for a move the minute of the period."""
    weekdays: Ints
    """For a move, the days of the new time."""


def find_changes(
    launches: Launches, days: UserDays, spells: HabitSpells, period: Floats
) -> Changes:
    """In order of user, day and app. `period` is per series, in minutes."""
    moves = _moves(spells, period[spells.series], launches.series_user[spells.series], days)
    parts = [*_DailyUse(launches, days, Measure.LAUNCHES).changes(), moves]
    if launches.spent is not None:
        parts += _DailyUse(launches, days, Measure.MINUTES).changes()
    changes = Changes.joined(parts)
    user = launches.series_user[changes.series]
    return changes.where(np.lexsort((changes.measure, changes.series, changes.day, user)))


class _DailyUse:
    """Each series' launches or time on each of its user's recorded days."""

    def __init__(self, launches: Launches, days: UserDays, measure: Measure) -> None:
        self.measure, self.user, self.sizes = measure, launches.series_user, days.days
        spans = days.last - days.first + 1
        day = ranges(days.first, spans)
        self.day = day[days.is_recorded(group_index(offsets(spans)), day)]
        self.first = offsets(days.days)
        user, order = launches.user, np.argsort(launches.series, kind="stable")
        nth_day = days.count(user, days.first[user], launches.wall // clock.DAY)
        amount: Ints = np.ones(len(launches), np.int64)
        known = np.ones(len(launches), bool)
        if measure == Measure.MINUTES:
            assert launches.spent is not None and launches.length is not None
            known = launches.length >= 0
            amount = launches.spent * known // clock.SECOND
        self.unit = 1 if measure == Measure.LAUNCHES else clock.MINUTE // clock.SECOND
        totals = np.bincount(self.first[user] + nth_day, amount, len(self.day))
        self.active_days = offsets(
            np.sign(np.bincount(self.first[user] + nth_day, minlength=len(self.day)))
        )
        self.user_sums = offsets(totals.astype(np.int64))
        self.series, self.nth_day = launches.series[order], nth_day[order]
        self.amount, self.known = amount[order], known[order]

    def changes(self) -> Iterator[Changes]:
        is_new = run_starts(self.series, self.nth_day) & self.known
        active_days = np.bincount(self.series[is_new], minlength=len(self.user))
        chosen = np.flatnonzero(active_days >= FEWEST_OCCASIONS)
        block = offsets(self.sizes[self.user[chosen]])[:-1] // BLOCK_CELLS
        for series in np.split(chosen, np.flatnonzero(run_starts(block)))[1:]:
            yield self._changes_of(series)

    def _changes_of(self, series: Ints) -> Changes:
        sizes = self.sizes[self.user[series]]
        starts, user_day = offsets(sizes), ranges(self.first[self.user[series]], sizes)
        first, stop = np.searchsorted(self.series, [series, series + 1])
        own = ranges(first, stop - first)
        cell = np.repeat(starts[:-1], stop - first) + self.nth_day[own]
        amount = np.bincount(cell, self.amount[own], starts[-1]).astype(np.int64)
        used = np.bincount(cell, minlength=starts[-1]) > 0
        # A day on which no use has a known length tells nothing about time spent.
        known = ~used | (np.bincount(cell, self.known[own], starts[-1]) > 0)
        kept = known & _on_usual_weekdays(starts, self.day[user_day], used)

        at, day, used = np.flatnonzero(kept), self.day[user_day[kept]], used[kept]
        values = amount[kept][used] / self.unit
        logs = np.log(values) if self.measure == Measure.LAUNCHES else np.log1p(values)
        spells = find_spells(Occasions(np.searchsorted(at, starts), day, used, logs / LEAST_SHIFT))
        low, high, sums = at[spells.start], at[spells.stop - 1] + 1, offsets(amount)
        # The weekdays that were left out count in the spell that they follow.
        follows = np.flatnonzero(~run_starts(spells.row))
        low[run_starts(spells.row)] = starts[np.unique(spells.row)]
        high = np.where(
            np.roll(run_starts(spells.row), -1), starts[spells.row + 1], np.roll(low, -1)
        )
        total, counted = sums[high] - sums[low], offsets(known.view(np.int8))
        mean = total / (counted[high] - counted[low]) / self.unit
        others = self.user_sums[user_day[high - 1] + 1] - self.user_sums[user_day[low]] - total
        change, told = _classified(spells, follows, mean, (others + 1) / (high - low))

        hit, hits = np.append(np.flatnonzero(used), 0), offsets(spells.hits)
        first_hit, last_hit = hit[hits[:-1]], hit[hits[1:] - 1]
        started, stopped = change == Change.STARTED, change == Change.STOPPED
        # A few days of use between two silences are a burst, not an app taken up and dropped.
        opens, closes = np.ones((2, len(total)), bool)
        opens[follows], closes[follows - 1] = started, stopped
        is_burst = opens & closes & (day[last_hit] - day[first_hit] + 1 < FEWEST_DAYS)
        told &= ~(started & is_burst[follows]) & ~(stopped & is_burst[follows - 1])
        # Nor is an app taken up or dropped where its user just opened nothing.
        active = self.active_days[user_day[high - 1] + 1] - self.active_days[user_day[low]]
        sides = (count[side] for side in (follows - 1, follows) for count in (spells.hits, active))
        told &= ~(started | stopped) | (difference_evidence(*sides) >= -log(LEVEL))
        if self.measure == Measure.MINUTES:
            told &= ~started & ~stopped
        cut = np.select(
            [started, stopped],
            [first_hit[follows], last_hit[follows - 1] + 1],
            spells.start[follows],
        )
        changes = Changes(
            series=series[spells.row[follows]],
            change=change,
            day=day[cut],
            previous_day=day[cut - 1],
            measure=np.full(len(cut), self.measure),
            before=mean[follows - 1],
            after=mean[follows],
            weekdays=np.full(len(cut), EVERY_DAY),
        )
        return changes.where(told)


def _on_usual_weekdays(starts: Ints, day: Ints, used: Bools) -> Bools:
    """A weekend without a work app is no evidence that it was dropped."""
    row, weekday, rows = group_index(starts), clock.weekday_of(day), len(starts) - 1
    cell = row * 7 + weekday
    hits, days = (
        np.bincount(each, minlength=7 * rows).reshape(-1, 7) for each in (cell[used], cell)
    )
    usual = holding_days(hits, days, 0)
    strays = (hits * (~usual[:, None] >> np.arange(7) & 1)).sum(axis=1)
    usual[strays > STRAY_SHARE * hits.sum(axis=1)] = EVERY_DAY
    return usual[row] >> weekday & 1 > 0


def _classified(spells: Spells, later: Ints, mean: Floats, others: Floats) -> tuple[Ints, Bools]:
    """The change with which each of the `later` spells begins, and whether it is worth telling.

    `mean` is each spell's use a day, and `others` that of the user's other apps.
    """

    def growth(level: Floats) -> Floats:
        return np.diff(np.log(np.maximum(level, 1e-9)))[later - 1]

    used, total = growth(spells.rate), growth(mean)
    change = np.select(
        [used >= -log(UNUSED), used <= log(UNUSED), total > 0],
        [Change.STARTED, Change.STOPPED, Change.ROSE],
        Change.FELL,
    )
    # One huge day can move the mean, but not the typical day.
    sign, typical = np.sign(total), growth(spells.rate * np.exp(spells.mean * LEAST_SHIFT))
    is_large = np.minimum(sign * total, sign * typical) >= log(LEAST_RATIO)
    # Evidence grows with the square of a change, so this is what the app's own part would have.
    own_part = np.clip(1 - sign * growth(others) / np.maximum(np.abs(total), 1e-9), 0, 1)
    stands_out = spells.strength[later] * own_part**2 >= 1
    is_step = spells.sharpness[later] >= np.where(stands_out, LIKELY_STEP, SURE_STEP)
    return change, (change <= Change.STOPPED) | is_large & is_step


def _moves(spells: HabitSpells, period: Floats, user: Ints, days: UserDays) -> Changes:
    """Pair each time that ended with the nearest one of its app that took over."""
    first, stop = np.searchsorted(spells.series, [spells.series, spells.series + 1])
    old, new = group_index(offsets(stop - first)), ranges(first, stop - first)
    before, after = spells.where(old), spells.where(new)
    period, user = period[old], user[old]
    distance = np.abs((after.minute - before.minute + period / 2) % period - period / 2)
    pause = days.count(user, before.last_day + 1, after.first_day)
    fits = (
        before.ended
        & (distance >= LEAST_MOVE)
        & ((before.weekdays & after.weekdays > 0) | (period > DAY))
        & (before.first_day < after.first_day)
        & (before.last_day < after.last_day)
        & (before.last_day - after.first_day <= MOST_OVERLAP)
        & (pause <= np.maximum(LONGEST_PAUSE, PAUSED_CYCLES * period / DAY))
        & (_order_evidence(before.hits, after.hits) >= MOVE_EVIDENCE)
    )
    pairs = np.flatnonzero(fits)[np.argsort(distance[fits], kind="stable")]
    moves, gone, come = [], set(), set()
    for pair in pairs.tolist():
        if old[pair] not in gone and new[pair] not in come:
            moves.append(pair)
            gone.add(old[pair])
            come.add(new[pair])
    before, after = (each.where(np.array(moves, np.int64)) for each in (before, after))
    return Changes(
        series=after.series,
        change=np.full(len(after), Change.MOVED),
        day=after.first_day,
        previous_day=np.minimum(before.last_day, after.first_day - 1),
        measure=np.full(len(after), Measure.TIME),
        before=before.minute,
        after=after.minute,
        weekdays=after.weekdays,
    )


def _order_evidence(earlier: Ints, later: Ints) -> Floats:
    """Minus the log of the chance that all hits of one time would precede all of another's."""
    return -log_beta(earlier + 1, later + 1) - np.log(earlier + later + 1)
