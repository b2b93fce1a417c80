"""What the score knows of the whole log. Each figure for a period uses nothing after its end."""

from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from appusage_cli.core.retention.activity import Activity
from appusage_cli.core.retention.census import Groups, Label
from appusage_cli.core.retention.coverage import Coverage
from appusage_cli.core.util.arrays import Floats, Ints

# Made-up users who behave like the rest, so that a few real ones cannot swing a figure.
BALLAST = 20
MOST_MOMENTUM = np.log(2)


@dataclass(frozen=True)
class Timeline:
    """The score's clock counts observed periods from 0, so a gap in the data takes no time."""

    coverage: Coverage
    labels: dict[Label, int]
    active: Ints
    """Per period, how many are active in it."""
    seen: Ints
    """Per period, how many have been active by its end."""
    loyalty: Floats
    """Per group and period, the log odds of returning in earlier periods, less everyone's."""
    daily_users: Ints
    """Per day of `coverage.active_days`."""

    @classmethod
    def of(cls, coverage: Coverage, groups: Groups, daily_users: Mapping[int, int]) -> Self:
        turns = {period: turn for turn, period in enumerate(coverage.observed)}
        users, new, returned = np.zeros((3, len(groups), len(turns)), np.int64)
        for group, periods in enumerate(groups.values()):
            for period in periods.keys() & turns.keys():
                counts, cell = periods[period], (group, turns[period])
                users[cell], new[cell], returned[cell] = counts.users, counts.new, counts.returned
        known = np.isin(coverage.observed, list(coverage.reported))
        return cls(
            coverage=coverage,
            labels={label: group for group, label in enumerate(groups)},
            active=users.sum(axis=0),
            seen=new.sum(axis=0).cumsum(),
            loyalty=_loyalty(returned * known, users * known),
            daily_users=np.array([daily_users[day] for day in coverage.active_days], np.int64),
        )

    @property
    def periods(self) -> list[int]:
        return self.coverage.observed

    @property
    def start(self) -> float:
        """The share of the first period that had passed when the log began."""
        calendar, first = self.coverage.calendar, self.periods[0]
        return (self.coverage.active_days[0] - calendar.first_day(first)) / calendar.length(first)

    def groups_of(self, activity: Activity) -> Ints:
        """Per member, its group's number in the whole log."""
        return np.array([self.labels[label] for label in activity.labels])[activity.group]

    def days(self, turn: int, partial: bool) -> int:
        """A period's length; if `partial`, only as many days as the one under way has had."""
        length = self.coverage.calendar.length(self.periods[turn])
        return min(length, self.coverage.days_under_way or length) if partial else length

    def momentum(self, turn: int, partial: bool) -> float:
        """The log ratio of daily users in the last week to those in the last four."""
        end = self.coverage.calendar.first_day(self.periods[turn]) + self.days(turn, partial)
        daily = self.daily_users[: bisect_left(self.coverage.active_days, end)] + BALLAST / 7
        change = np.log(daily[-7:].mean() / daily[-28:].mean())
        return float(np.clip(change, -MOST_MOMENTUM, MOST_MOMENTUM))


def _loyalty(returned: Ints, users: Ints) -> Floats:
    returned, users = (counts.cumsum(axis=1) - counts for counts in (returned, users))
    usual = returned.sum(axis=0) / np.maximum(users.sum(axis=0), 1)
    own = (returned + BALLAST * usual) / (users + BALLAST)
    return _log_odds(own) - _log_odds(usual)


def _log_odds(share: Floats) -> Floats:
    share = np.clip(share, 0.01, 0.99)
    return np.log(share / (1 - share))
