"""The counts behind the tables. They add up over users, so any split of the users gives the same.

Periods are counted before it is known where the log ends; `Coverage` later picks those to report.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, fields
from datetime import timedelta
from typing import Self

Label = str | None
"""A value of the `--by` column; None for a missing one, and for everyone without that option."""


@dataclass
class Counts:
    """Of one group in one period."""

    users: int = 0
    new: int = 0
    returned: int = 0
    regular: int = 0
    regular_returned: int = 0


Groups = dict[Label, dict[int, Counts]]


@dataclass
class Census:
    kinds: Counter[tuple[Label, int, bool, bool, bool]] = field(default_factory=Counter)
    """Users by group, period, and being new, regular and back in the next period."""
    events: Counter[Label] = field(default_factory=Counter)
    daily_users: Counter[int] = field(default_factory=Counter)
    cohorts: Counter[tuple[Label, int, int]] = field(default_factory=Counter)
    """Users by group, first period and period."""
    busiest: Counter[tuple[timedelta, timedelta, Label, int, bool]] = field(default_factory=Counter)
    """Reported user-periods by window, slot, group, their best window's count, and being back."""

    def add(self, other: Self) -> None:
        for counter in fields(self):
            getattr(self, counter.name).update(getattr(other, counter.name))

    def groups(self) -> Groups:
        """Each group's active periods, both in order."""
        found: Groups = defaultdict(lambda: defaultdict(Counts))
        for (label, period, new, regular, returned), users in self.kinds.items():
            counts = found[label][period]
            counts.users += users
            counts.new += users * new
            counts.returned += users * returned
            counts.regular += users * regular
            counts.regular_returned += users * regular * returned
        labels = sorted(found, key=lambda label: (label is None, label))
        return {label: dict(sorted(found[label].items())) for label in labels}
