"""Which days of a log were recorded, and which of its rows come from a wrong clock.

Every analysis takes this from `Dataset.recorded`. It rests on the days up to `--until` alone, so
later events change nothing. A day is its distance from 1970-01-01, on the local clock.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from itertools import accumulate, chain, groupby, pairwise
from typing import Literal, NamedTuple, Self

from appusage_cli.core.dataset.outages import UsualActivity
from appusage_cli.core.dataset.span import ALL_DAYS, Span, days_text, latest_credible
from appusage_cli.core.util.clock import DAY, day_of, today
from appusage_cli.core.util.feedback import note

# Rows are far outside the log beyond this many days, and this many of its longer intervals.
FAR_DAYS, FAR_INTERVALS = 30, 30
# The further out they lie, the more of the log they may be.
STRAY_SHARE_PER_YEAR, MOST_STRAY_SHARE = 0.05, 0.5
# Nearer than this, more rows than these may be a pilot study or an earlier export.
RESET_DAYS, FEW_ROWS, FEW_SHARE = 5 * 365, 50, 0.001
# What a log would have had before its first day is judged by this many days.
OPENING_DAYS = 3
MOST_NAMED = 6

Cause = Literal["silence", "trickle", "--outage"]


class Outage(NamedTuple):
    days: range
    cause: Cause


@dataclass
class DailyCounts:
    """Per active day. They add up over users."""

    users: Counter[int] = field(default_factory=Counter)
    rows: Counter[int] = field(default_factory=Counter)

    @classmethod
    def of(cls, days: Iterable[tuple[date, int, int]]) -> Self:
        """From rows of a day, its users and its rows."""
        counts = cls()
        for day, users, rows in days:
            counts.users[day_of(day)], counts.rows[day_of(day)] = users, rows
        return counts

    def add(self, other: Self) -> None:
        self.users.update(other.users)
        self.rows.update(other.rows)

    def without(self, spans: Sequence[range]) -> DailyCounts:
        kept = [day for day in self.users if not _among(day, spans)]
        return DailyCounts(*(Counter({d: n[d] for d in kept}) for n in (self.users, self.rows)))

    def hinges_on_duplicates(self, span: Span) -> bool:
        """Whether the rows must be counted without duplicates to tell a wrong clock.

        A day has at least as many events as users, and at most as many as rows.
        """
        return credible_days(self.rows, self.users, span) != credible_days(
            self.users, self.rows, span
        )


@dataclass(frozen=True)
class RecordedDays:
    users: Mapping[int, int] = field(default_factory=dict)
    """The number of users on each active day, but for those of a wrong clock."""
    end: int = -1
    """The day of `--until` but at most today, or else of the last event."""
    outages: tuple[Outage, ...] = ()
    """In order and apart. The last one reaches `end` if the feed has died."""
    credible: range = ALL_DAYS
    """Rows of any other day come from a wrong clock."""
    wrong_clock: tuple[int, ...] = ()
    """The days of such rows."""
    vouched: tuple[range, ...] = ()
    """The days of `--recorded`."""

    @classmethod
    def judge(cls, counts: DailyCounts, span: Span, zone: str | None) -> RecordedDays:
        credible, vouched = credible_days(counts.rows, counts.rows, span), span.recorded_days
        users = {day: n for day, n in sorted(counts.users.items()) if day in credible}
        wrong_clock = tuple(day for day in sorted(counts.users) if day not in credible)
        if not users:
            return cls(credible=credible, wrong_clock=wrong_clock, vouched=vouched)
        end, usual = max(users), UsualActivity(users)
        if until := span.days(zone)[1]:
            end = max(end, day_of(min(until, today(zone))))
        causes: dict[int, Cause] = {}
        causes |= dict.fromkeys(chain(*usual.silences(end)), "silence")
        causes |= dict.fromkeys(chain(*usual.trickles(end)), "trickle")
        causes = {day: cause for day, cause in causes.items() if not _among(day, vouched)}
        for days in span.outage_days:
            within = range(max(days.start, min(users)), min(days.stop, end + 1))
            causes |= dict.fromkeys(within, "--outage")
        outages = [
            Outage(days, cause)
            for cause in set(causes.values())
            for days in runs_of(day for day in causes if causes[day] == cause)
        ]
        outages.sort(key=lambda outage: outage.days.start)
        return cls(users, end, tuple(outages), credible, wrong_clock, vouched)

    @cached_property
    def first(self) -> int:
        """The day of the first event. An empty log's comes after its `last`."""
        return min(self.users, default=0)

    @cached_property
    def last(self) -> int:
        """The last recorded day: `end`, unless the feed died before."""
        last = self.end
        for outage in reversed(self.outages):
            if last in outage.days:
                last = outage.days.start - 1
        return last

    @property
    def clock(self) -> range:
        """The credible local times."""
        return range(self.credible.start * DAY, self.credible.stop * DAY)

    def is_recorded(self, day: int) -> bool:
        return self.first <= day <= self.last and day not in self._outage_days

    def count(self, days: range) -> int:
        """How many of these days were recorded."""
        return sum(map(self.is_recorded, days))

    def missing(self, days: range, since: int | None = None) -> list[int]:
        """Those of the days on which activity may have gone unrecorded, or that precede `since`.

        A weekend before the log's first event is not among them. A partial day is.
        """
        lost = {day for day in days if day in self._partial_days or day > self.end}
        lead_in = range(days.start, self.first)
        if lead_in and self.users and self._usual.is_implausible(lead_in):
            lost.update(lead_in)
        lost = {day for day in lost if not _among(day, self.vouched)}
        lost.update(range(days.start, since or days.start))
        return [day for day in days if day in lost or day in self._outage_days]

    def missing_share(self, days: range, missing: Collection[int] | None = None) -> float:
        """The estimated share of these days' activity that falls on the `missing` ones."""
        missing = self.missing(days) if missing is None else missing
        if not missing:
            return 0.0
        others = set(days).difference(missing)
        seen = sum(self.users.get(day, 0) for day in others)
        in_part = sum(self.users[day] for day in self._partial_days.intersection(missing))
        if not seen + in_part:
            return 1.0
        weight = self._usual.weight
        # An outage may hide a peak, so it is taken to be at least as busy as the other days.
        least = seen / (sum(map(weight, others)) or len(others) or 1)
        lost = 0.0
        for run in runs_of(missing):
            if run.start < self.first:
                level = self._usual.level(range(run.start, self.first), OPENING_DAYS)
            else:
                level = max(self._usual.level(run), least)
            lost += level * sum(map(weight, run))
        lost = max(lost - in_part, 0)
        return lost / (lost + in_part + seen)

    def usual_users(self, days: range) -> float:
        """How many users a day would be expected on days that were not recorded."""
        return self._usual.level(days) * sum(map(self._usual.weight, days)) / len(days)

    @property
    def outages_text(self) -> str | None:
        """As `--recorded` takes them, with spaces between."""
        return " ".join(days_text(outage.days) for outage in self.outages) or None

    def explain(self) -> None:
        """Note what no figure counts."""
        if self.wrong_clock:
            note(
                f"left out the rows of {listed(list(map(days_text, runs_of(self.wrong_clock))))}, "
                "which lie after today or far from the rest, as from a wrong clock; "
                "--recorded FIRST..LAST takes them in"
            )
        if found := [days_text(days) for days, cause in self.outages if cause != "--outage"]:
            note(
                f"outage: the log has no or hardly any events on {listed(found)}; these days "
                f"count as unknown. If they were only quiet, give --recorded {found[0]}"
            )

    @cached_property
    def _usual(self) -> UsualActivity:
        return UsualActivity(self.users)

    @cached_property
    def _outage_days(self) -> set[int]:
        return {day for outage in self.outages for day in outage.days}

    @cached_property
    def _partial_days(self) -> set[int]:
        """Recording seldom begins or stops at midnight."""
        edges = {self.first, self.end}
        for days, _ in self.outages:
            edges |= {days.start - 1, days.stop}
        return {day for day in edges if day in self.users and self._usual.is_partial(day)}


def runs_of(numbers: Iterable[int]) -> list[range]:
    """The runs of consecutive numbers, in order."""
    runs = groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0])
    members = ([number for _, number in run] for _, run in runs)
    return [range(run[0], run[-1] + 1) for run in members]


def listed(names: Sequence[str]) -> str:
    rest = len(names) - MOST_NAMED
    return ", ".join(names[:MOST_NAMED]) + (f" and {rest:,} more" if rest > 0 else "")


def credible_days(strays: Mapping[int, int], body: Mapping[int, int], span: Span) -> range:
    """All days, less those after today and those of a few rows far before or after the rest.

    Both mappings count each day's rows: one where they may be strays, one where they are the rest.
    """
    start, stop = ALL_DAYS.start, latest_credible() // DAY + 1
    days = sorted(strays)
    past = days[: bisect_right(days, stop - 1)]
    if len(past) > 1:
        # Wrong dates lie years apart, and say nothing of the log's own pace.
        intervals = sorted(b - a for a, b in pairwise(past) if b - a < 365)[:-1] or [1]
        far = min(max(FAR_DAYS, FAR_INTERVALS * intervals[len(intervals) * 3 // 4]), RESET_DAYS)
        # Of two groups alike, the earlier goes: a clock that resets jumps back.
        if early := _stray_days(past, strays, body, far):
            past = past[early:]
            start = past[0]
        if late := _stray_days(past[::-1], strays, body, far):
            stop = past[-late - 1] + 1
    if days and days[-1] < stop:
        stop = ALL_DAYS.stop
    for day in days:
        if _among(day, span.recorded_days):
            start, stop = min(start, day), max(stop, day + 1)
    return range(start, stop)


def _stray_days(
    days: Sequence[int], strays: Mapping[int, int], body: Mapping[int, int], far: float
) -> int:
    """How many of the days, counted from the outside in, hold only strays."""
    found, rest = 0, sum(body[day] for day in days)
    outside = accumulate(strays[day] for day in days)
    for count, ((day, inner), rows) in enumerate(zip(pairwise(days), outside, strict=False), 1):
        rest -= body[day]
        if (distance := abs(inner - day)) > far:
            share = min(STRAY_SHARE_PER_YEAR * distance / 365, MOST_STRAY_SHARE)
            few = distance > RESET_DAYS or rows <= max(FEW_ROWS, FEW_SHARE * rest)
            if few and rows <= share * (rows + rest):
                found = count
    return found


def _among(day: int, ranges: Iterable[range]) -> bool:
    return any(day in days for days in ranges)
