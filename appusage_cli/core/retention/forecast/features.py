"""What the model knows of a member, and of the whole log, on the day of a forecast.

Time is counted in recorded days, so an outage lengthens no silence. No feature reads a later day.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from appusage_cli.core.dataset.recorded import RecordedDays
from appusage_cli.core.retention.forecast.member_days import MemberDays
from appusage_cli.core.util.arrays import Floats, Ints

HALF_LIVES = {"2d": 2, "week": 7, "3_weeks": 21, "9_weeks": 63, "half_year": 190}
# Active days that are no further apart than this are one spell of use.
SPELL_GAP = 3
# Made-up users a day, so that a few real ones cannot swing a trend.
PSEUDO_USERS = 1.5
MAX_TREND = np.log(2)
# Where only some events count as a return, these are also measured on those alone.
RETURN_FEATURES = ("silence", "missed_days", "overdue", "due", "rate_3_weeks", "rate_half_year")

Features = dict[str, Floats]


class Window(NamedTuple):
    """A question: from the events up to `as_of`, who will be active on one of `days`?"""

    as_of: int
    days: range
    monthly: bool = False
    """The days are a calendar month, so the question is like those of earlier months."""

    @classmethod
    def ahead(cls, as_of: int, horizon: int, lead: int = 0) -> Window:
        return cls(as_of, range(as_of + lead + 1, as_of + lead + 1 + horizon))

    @property
    def lead(self) -> int:
        """The days between the forecast and the window."""
        return self.days.start - 1 - self.as_of


@dataclass(frozen=True)
class DailySeries:
    """The whole log, for each day from its first to its last recorded one."""

    first: int
    users: Ints
    exposure: Floats
    """The share of the day that was recorded."""

    @classmethod
    def of(cls, recorded: RecordedDays, since: int | None = None) -> DailySeries:
        first = min((day for day in recorded.users if since is None or day >= since), default=0)
        days = range(first, recorded.last + 1)
        exposure = np.ones(len(days))
        for day in recorded.missing(days):
            share = 1 - recorded.missing_share(range(day, day + 1))
            exposure[day - days.start] = share * recorded.is_recorded(day)
        users = np.array([recorded.users.get(day, 0) for day in days], np.int64)
        return cls(days.start, users, exposure)

    @property
    def last(self) -> int:
        return self.first + len(self.users) - 1

    def clock(self, day: int | Ints) -> Floats:
        """The recorded days up to the end of a day."""
        return self._elapsed[np.clip(day - self.first + 1, 0, len(self.users))]

    def recorded(self, days: range) -> float:
        return float(self.clock(days.stop - 1) - self.clock(days.start - 1))

    def is_recorded(self, day: int) -> bool:
        return self.recorded(range(day, day + 1)) > 0

    def user_days(self, as_of: int) -> int:
        return int(self.users[: as_of - self.first + 1].sum())

    def describe(self, window: Window) -> dict[str, float]:
        """Log ratios of daily users, which tell how busy the window is likely to be."""
        end = window.as_of + 1
        past = np.arange(max(end - 112, self.first), end)
        week, month, season = (self._mean(past[-n:], self._mean(past)) for n in (7, 28, 112))
        return {
            "trend": np.clip(np.log(week / month), -MAX_TREND, MAX_TREND),
            # A busy month lifts everyone's rates, and a part of that passes.
            "busy_month": np.clip(np.log(month / season), -MAX_TREND, MAX_TREND),
            **self.weekday_effects(window, window.as_of),
        }

    def weekday_effects(self, window: Window, known_by: int) -> dict[str, float]:
        """How busy the window's weekdays usually are, in the eight weeks up to `known_by`.

        So is that of its `as_of`: everyone looks quiet on a Sunday, which says nothing of Monday.
        """
        past = np.arange(max(known_by - 55, self.first), known_by + 1)
        usual = self._mean(past)

        def effect(days: range) -> float:
            # Longer windows are learned from days whole weeks back.
            if len(window.days) >= 7:
                return 0
            alike = [self._mean(past[(past - day) % 7 == 0], usual) for day in days]
            return max(np.log(np.mean(alike) / usual), -3)

        own = range(window.as_of, window.as_of + 1)
        return {"weekdays": effect(window.days), "own_weekday": effect(own)}

    def _mean(self, days: Ints, default: float = PSEUDO_USERS) -> float:
        at = days - self.first
        at = at[self.exposure[at] > 0]
        return self.users[at].sum() / self.exposure[at].sum() + PSEUDO_USERS if len(at) else default

    @cached_property
    def _elapsed(self) -> Floats:
        return np.append(0, np.cumsum(self.exposure))


class RunningTotals:
    """Per row, sums over the member's days up to that one. Some decay with age."""

    def __init__(self, days: MemberDays, series: DailySeries) -> None:
        self.days, self.clock = days, series.clock(days.day)
        rank = np.arange(len(days.day)) - days.first_row[days.member]
        gap = np.diff(self.clock, prepend=0).astype(np.float32) * (rank > 0)
        log_gap, starts_spell = np.log(np.maximum(gap, 1)), (rank == 0) | (gap > SPELL_GAP)
        log_events = np.log1p(days.events, dtype=np.float32)
        hours = np.maximum(np.bitwise_count(days.hours), 1)
        terms = {
            **{name: (1, half_life) for name, half_life in HALF_LIVES.items()},
            "recent_events": (log_events, 63),
            "hours_1d": (hours, 1),
            "hours_week": (hours, 7),
            "recent_spells": (starts_spell, 63),
            "spells": (starts_spell, np.inf),
            "events": (log_events, np.inf),
            "hours": (hours, np.inf),
            "log_gaps": (log_gap, np.inf),
            "squared_log_gaps": (log_gap**2, np.inf),
        }
        self.names = list(terms)
        self.decay = np.array([-1 / half_life for _, half_life in terms.values()], np.float32)
        self.sums = np.empty((len(gap), len(terms)), np.float32)
        for column, (values, _) in enumerate(terms.values()):
            self.sums[:, column] = values
        # Everyone's second day at once, then their third: no sum depends on the other members.
        rows, left, sums = days.first_row[:-1], np.diff(days.first_row), None
        for step in range(left.max(initial=0)):
            more = left > step
            rows, left = rows[more], left[more]
            if sums is None:
                sums = self.sums[rows]
                continue
            at = rows + step
            sums = sums[more] * np.exp2(gap[at, None] * self.decay) + self.sums.take(at, axis=0)
            self.sums[at] = sums

    def at(self, rows: Ints, now: Floats) -> Features:
        """The sums of these rows, decayed until `now`."""
        age = (now - self.clock[rows]).astype(np.float32)
        sums = self.sums.take(rows, axis=0) * np.exp2(age[:, None] * self.decay)
        return dict(zip(self.names, np.ascontiguousarray(sums.T), strict=True))


class MemberFeatures:
    """Describes a batch of members as of any day.

    Every feature is a logarithm or of that size, so nothing is standardised.
    """

    def __init__(self, days: MemberDays, series: DailySeries, conditional: bool) -> None:
        """`conditional` says that only some events count as a return."""
        self.days, self.series = days, series
        self.totals = RunningTotals(days, series)
        self.return_totals = RunningTotals(days.returns, series) if conditional else None

    def describe(self, members: Ints, window: Window, exposure: float) -> tuple[Features, Ints]:
        """The features, and each member's latest row. `exposure` is the window's recorded days."""
        days, now = self.days, self.series.clock(window.as_of)
        first, row = days.first_row[members], days.row_after(members, window.as_of) - 1
        sums = self.totals.at(row, now)
        count = (row - first + 1).astype(np.float32)
        silence, age = ((now - self.totals.clock[at]).astype(np.float32) for at in (row, first))
        hours = days.hours[row]
        last_hour = (days.day[row] == window.as_of) * np.frexp(hours)[1]
        features = {
            **_recency_and_frequency(sums, count, silence, age, float(now)),
            **_rhythm(sums, count, silence, age, window.lead, exposure),
            "events": sums["events"] / count,
            "recent_events": np.log1p(sums["recent_events"]),
            "last_events": np.log1p(days.events[row]),
            "hours": np.log(sums["hours"] / count),
            "hours_1d": np.log1p(sums["hours_1d"]),
            "hours_week": np.log1p(sums["hours_week"]),
            "last_hours": np.log(np.maximum(np.bitwise_count(hours), 1), dtype=np.float32),
            "late_today": last_hour / 24,
            # A visit that is going on at midnight runs into tomorrow.
            "at_midnight": 3 * np.exp2(last_hour - 24.0) / len(window.days),
            "same_weekdays": self._same_weekdays(members, window),
        }
        # A longer or later window matters more to some members than to others.
        shape = {"window": np.log(exposure / 28), "lead": np.log1p(window.lead / 7)}
        for name, size in shape.items():
            for other in "silence", "days", "rate_week", "rate_9_weeks":
                features[f"{name}*{other}"] = features[other] * float(size / 3)
        for name, value in (shape | self.series.describe(window)).items():
            features[name] = np.full(len(members), value, np.float32)
        if self.return_totals:
            features |= _past_returns(self.return_totals, members, window, now, features)
        return features, row

    def _same_weekdays(self, members: Ints, window: Window) -> Floats:
        """For a window shorter than a week, how much more the member comes on its weekdays."""
        days, weeks = window.days, 6
        if len(days) >= 7:
            return np.zeros(len(members))
        latest = -(-(days.stop - 1 - window.as_of) // 7)
        shifts = range(7 * latest, 7 * (latest + weeks), 7)
        same = sum(self.days.count(members, range(days.start - n, days.stop - n)) for n in shifts)
        every = self.days.count(members, range(window.as_of + 1 - 7 * weeks, window.as_of + 1))
        return np.log((same + 0.5) / (every * len(days) / 7 + 0.5))


def _recency_and_frequency(
    sums: Features, count: Floats, silence: Floats, age: Floats, log_age: float
) -> Features:
    log_silence, log_days, once = np.log1p(silence) - 3, np.log(count), count == 1
    features = {
        "silence": log_silence,
        "silence_over_week": np.maximum(log_silence + 1, 0),
        "silence_over_2_months": np.maximum(log_silence - 1, 0),
        "today": np.maximum(1 - silence, 0),
        "days": log_days,
        "days_squared": log_days**2 / 4,
        "one_day": once,
        "two_days": count == 2,
        "silence*days": log_silence * log_days / 3,
        "silence*one_day": log_silence * once / 2,
        "long_silence*days": np.maximum(log_silence, 0) * np.minimum(log_days, 2) / 2,
        "age": np.log1p(age),
        "span": np.log1p(age - silence) / 2,
        # Those seen in the log's first days may have begun long before.
        "there_at_start": np.exp((age - log_age) / 14),
        "lifetime_rate": np.log((count - 0.5) / (age + 14)) / 2,
        "spells": np.log(sums["spells"]),
        "recent_spells": np.log1p(sums["recent_spells"]),
    }
    for name, half_life in HALF_LIVES.items():
        # This keeps the log's first weeks comparable with later ones.
        covered = 1 - 2 ** (-max(log_age, 7) / half_life)
        features[f"rate_{name}"] = np.log1p(sums[name] * (2 / covered))
    features["today*rate"] = features["today"] * features["rate_3_weeks"] / 2
    return features


def _rhythm(
    sums: Features, count: Floats, silence: Floats, age: Floats, lead: int, exposure: float
) -> Features:
    """The silence against the member's own gaps, whose logarithms are taken to be logistic."""
    gaps = np.maximum(count - 1, 1)
    mean = sums["log_gaps"] / gaps
    spread = np.sqrt((np.maximum(sums["squared_log_gaps"] - mean**2 * gaps, 0) + 0.3) / gaps)
    now, opens, closes = (
        (np.log(silence + float(days) + 0.5) - mean) / spread for days in (0, lead, lead + exposure)
    )
    # The chance of a longer gap, and a little for members who break their rhythm.
    longer_at_start, longer_at_end = (0.52 - np.tanh(0.9 * z) / 2 for z in (opens, closes))
    missed = silence * (count - 1) / (age - silence + 7)
    return {
        "usual_gap": mean / 2,
        "gap_spread": spread,
        "missed_days": np.log1p(missed),
        "overdue": np.minimum(missed, 10) / 3,
        "due": 2 * (1 - longer_at_end / longer_at_start) * (count - 1) / (count + 1),
        "early": (count > 2) * np.clip(-closes, 0, 3),
        "late": (count > 2) * np.clip(now, 0, 4) / 2,
    }


def _past_returns(
    totals: RunningTotals, members: Ints, window: Window, now: Floats, overall: Features
) -> Features:
    """How the days that counted as a return differ from all active days, which are `overall`."""
    after, first = totals.days.row_after(members, window.as_of), totals.days.first_row[members]
    count = after - first
    some = count > 0
    features = {
        "has_returned": some,
        "return_share": np.log((count + 0.5) / (np.exp(overall["days"]) + 0.5)),
    }
    row, days = after[some] - 1, count[some].astype(float)
    sums, (silence, age) = totals.at(row, now), now - totals.clock[[row, first[some]]]
    own = _recency_and_frequency(sums, days, silence, age, float(now))
    own |= _rhythm(sums, days, silence, age, window.lead, len(window.days))
    for name in RETURN_FEATURES:
        features[f"return_{name}"] = difference = np.zeros(len(members))
        difference[some] = own[name] - overall[name][some]
    return features
