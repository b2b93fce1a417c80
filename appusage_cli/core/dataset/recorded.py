"""Which days of a log were recorded, and which of its rows come from a wrong clock.

Every analysis takes this from `Dataset.recorded`. It rests on the days up to `--until` alone, so
later events change nothing. A day is its distance from 1970-01-01, on the local clock.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from itertools import chain, groupby
from typing import Literal, NamedTuple, Self

from appusage_cli.core.dataset.outages import UsualActivity, closings, thinned_days
from appusage_cli.core.dataset.span import ALL_DAYS, Span, days_text
from appusage_cli.core.dataset.wrong_clock import credible_days
from appusage_cli.core.util.clock import DAY, day_of, today
from appusage_cli.core.util.feedback import note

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

    def credible_days(self, span: Span) -> range:
        """Rows of any other day come from a wrong clock."""
        return credible_days(self.users, self.rows, self.rows, span)

    def may_end_in_strays(self, span: Span) -> bool:
        """Whether the last day may come from a wrong clock, however many rows are duplicates."""
        return max(self.users) not in credible_days(self.users, self.users, self.rows, span)

    def hinges_on_duplicates(self, span: Span) -> bool:
        """Whether the rows must be counted again, without duplicates, to judge the log.

        A day has at least as many events as users, and at most as many as rows.
        """
        users, rows = self.users, self.rows
        credible = credible_days(users, rows, users, span)
        if credible != credible_days(users, users, rows, span):
            return True
        return bool(thinned_days({day: n for day, n in users.items() if day in credible}, rows))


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
    thinned: tuple[range, ...] = ()
    """The trickles that lost most rows of each user. What is left tells nobody's day."""

    @classmethod
    def judge(cls, counts: DailyCounts, span: Span, zone: str | None) -> RecordedDays:
        credible, vouched = counts.credible_days(span), span.recorded_days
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
        thinned = set(chain(*thinned_days(users, counts.rows)))
        causes |= dict.fromkeys(thinned, "trickle")
        closed = closings(runs_of(causes), range(min(users), end + 1))
        causes = {
            day: cause for day, cause in causes.items() if not _among(day, [*vouched, *closed])
        }
        for days in span.outage_days:
            within = range(max(days.start, min(users)), min(days.stop, end + 1))
            causes |= dict.fromkeys(within, "--outage")
        outages = [
            Outage(days, cause)
            for cause in set(causes.values())
            for days in runs_of(day for day in causes if causes[day] == cause)
        ]
        outages.sort(key=lambda outage: outage.days.start)
        lost = tuple(runs_of(thinned.intersection(causes)))
        return cls(users, end, tuple(outages), credible, wrong_clock, vouched, lost)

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
        return self.first <= day <= self.last and day not in self.outage_days

    def count(self, days: range) -> int:
        """How many of these days were recorded."""
        return sum(map(self.is_recorded, days))

    def user_days(self, days: Iterable[int]) -> int:
        """The active users, summed over these days."""
        return sum(self.users.get(day, 0) for day in days)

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
        return [day for day in days if day in lost or day in self.outage_days]

    def missing_share(self, days: range, missing: Collection[int] | None = None) -> float:
        """The estimated share of these days' activity that falls on the `missing` ones."""
        missing = self.missing(days) if missing is None else missing
        if not missing:
            return 0.0
        others = set(days).difference(missing)
        seen = self.user_days(others)
        in_part = self.user_days(self._partial_days.intersection(missing))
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
                + (" and so on, or --recorded all" if len(found) > 1 else "")
            )

    @cached_property
    def _usual(self) -> UsualActivity:
        return UsualActivity(self.users)

    @cached_property
    def outage_days(self) -> set[int]:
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


def _among(day: int, ranges: Iterable[range]) -> bool:
    return any(day in days for days in ranges)
