"""Months, ISO weeks and days as consecutive numbers, and which of them a log covers.

A day is its distance from 1970-01-01.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cached_property
from itertools import pairwise
from typing import Self

from appusage_cli.core.retention.settings import Period
from appusage_cli.core.util.feedback import note

DAY_ZERO = date(1970, 1, 1)
# Weeks count from this many days before day zero: a Monday, and earlier than any log.
FIRST_MONDAY = DAY_ZERO.toordinal() - 1


def date_of(day: int) -> date:
    return DAY_ZERO + timedelta(days=day)


def day_of(moment: date) -> int:
    return (moment - DAY_ZERO).days


@dataclass(frozen=True)
class Calendar:
    unit: Period

    def period_of(self, day: int) -> int:
        if self.unit == "month":
            moment = date_of(day)
            return moment.year * 12 + moment.month - 1
        return (day + FIRST_MONDAY) // self._days

    def period_sql(self, day: str) -> str:
        """`period_of` for an SQL expression of type DATE."""
        if self.unit == "month":
            return f"year({day}) * 12 + month({day}) - 1"
        return f"({day} - date '0001-01-01') // {self._days}"

    def first_day(self, period: int) -> int:
        if self.unit == "month":
            return day_of(date(period // 12, period % 12 + 1, 1))
        return period * self._days - FIRST_MONDAY

    def length(self, period: int) -> int:
        return self.first_day(period + 1) - self.first_day(period)

    def name(self, period: int) -> str:
        """`2025-02`, `2025-W07` or `2025-02-10`."""
        pattern = {"month": "%Y-%m", "week": "%G-W%V", "day": "%Y-%m-%d"}[self.unit]
        return date_of(self.first_day(period)).strftime(pattern)

    @property
    def _days(self) -> int:
        return 7 if self.unit == "week" else 1


SILENCE_DAYS = 7
STRAY_SHARE = 0.1
MOST_NAMED = 6


@dataclass
class DailyEventBounds:
    """Bounds on each active day's distinct events. Telling duplicates apart costs more than all
    the rest, and the bounds nearly always settle where the log ends."""

    least: Counter[int] = field(default_factory=Counter)
    most: Counter[int] = field(default_factory=Counter)

    @classmethod
    def of(cls, days: Iterable[tuple[date, int, int]]) -> Self:
        """From rows of a day, its least and its most."""
        bounds = cls()
        for day, least, most in days:
            bounds.least[day_of(day)], bounds.most[day_of(day)] = least, most
        return bounds

    def add(self, other: Self) -> None:
        self.least.update(other.least)
        self.most.update(other.most)

    @property
    def last_day(self) -> int:
        return _last_day(self.most, self.least)

    @property
    def settles_the_end(self) -> bool:
        return self.last_day == _last_day(self.least, self.most)


def _last_day(tail_events: Mapping[int, int], usual_events: Mapping[int, int]) -> int:
    """The last active day, but for strays: a last few events after more than a week of silence."""
    if not tail_events:
        return 0
    usual = sorted(usual_events.values())
    median = (usual[len(usual) // 2] + usual[(len(usual) - 1) // 2]) / 2
    days = sorted(tail_events, reverse=True)
    last, tail = days[0], 0
    for later, earlier in pairwise(days):
        tail += tail_events[later]
        if later - earlier > SILENCE_DAYS and (tail == 1 or tail < STRAY_SHARE * median):
            last = earlier
    return last


@dataclass(frozen=True)
class Coverage:
    calendar: Calendar
    active_days: Sequence[int]
    """In order, strays included."""
    last_day: int

    @cached_property
    def observed(self) -> list[int]:
        """The periods that have events, in order. The last may be under way."""
        covered = (day for day in self.active_days if day <= self.last_day)
        return sorted(set(map(self.calendar.period_of, covered)))

    @cached_property
    def whole(self) -> frozenset[int]:
        """The observed periods that are over."""
        next_open = self.calendar.period_of(self.last_day + 1)
        return frozenset(period for period in self.observed if period < next_open)

    @cached_property
    def reported(self) -> frozenset[int]:
        """The periods whose outcome is known."""
        return frozenset(period for period in self.whole if period + 1 in self.whole)

    @cached_property
    def gaps(self) -> list[range]:
        """Runs of periods that are over and have no event at all."""
        edges = [*sorted(self.whole), self.calendar.period_of(self.last_day + 1)]
        return [range(a + 1, b) for a, b in pairwise(edges) if b > a + 1]

    @property
    def days_under_way(self) -> int | None:
        """How many days of the last observed period are covered, unless all are."""
        if not self.observed or self.observed[-1] in self.whole:
            return None
        return self.last_day + 1 - self.calendar.first_day(self.observed[-1])

    def span_name(self, periods: Sequence[int]) -> str:
        ends = dict.fromkeys([periods[0], periods[-1]])
        return " to ".join(map(self.calendar.name, ends))


def explain(coverage: Coverage, *, needs_outcomes: bool, end_given: bool) -> None:
    """Note what is left out of the tables, and why."""
    if not coverage.active_days:
        note("there are no events to count")
        return
    unit, name, end = coverage.calendar.unit, coverage.calendar.name, date_of(coverage.last_day)
    if (newest := coverage.active_days[-1]) > coverage.last_day:
        note(
            f"the last few events, up to {date_of(newest)}, follow more than a week of silence "
            "and count as strays; --until DAY takes them in"
        )
    if coverage.gaps:
        before = _listed([name(gap.start - 1) for gap in coverage.gaps])
        note(
            f"gap in the data: no events in {_listed(list(map(coverage.span_name, coverage.gaps)))}"
            f", so who returned after {before} is unknown and left out"
        )
    shown = coverage.reported if needs_outcomes else coverage.whole
    before_gaps = {gap.start - 1 for gap in coverage.gaps}
    if unfinished := list(map(name, sorted(set(coverage.observed) - shown - before_gaps))):
        early = f"{end}, before the {'next ' if needs_outcomes else ''}{unit} is over"
        ends = f"the log ends on {early}; --until DAY names its last day"
        note(f"left out {' and '.join(unfinished)}: {f'--until is {early}' if end_given else ends}")
    if not shown:
        shorter = {"month": "--period week or --period day", "week": "--period day"}.get(unit)
        note(
            f"the log is too short for a row, which needs a {unit} with events"
            f"{f' and the whole next {unit}' if needs_outcomes else ' that is over'}"
            f"{f'; try {shorter}' if shorter else ''}"
        )


def explain_start(coverage: Coverage, since: int) -> None:
    """Note a first period that `--since` cuts short: its few users are the most active ones."""
    calendar = coverage.calendar
    period = calendar.period_of(since)
    if period in coverage.whole and (first := calendar.first_day(period)) < since:
        note(
            f"{calendar.name(period)} rests on its last {calendar.first_day(period + 1) - since} "
            f"of {calendar.length(period)} days; --since {date_of(first)} takes in all of it"
        )


def _listed(names: Sequence[str]) -> str:
    rest = len(names) - MOST_NAMED
    return ", ".join(names[:MOST_NAMED]) + (f" and {rest:,} more" if rest > 0 else "")
