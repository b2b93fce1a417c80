"""The counts behind the tables. They add up over users, so any split of the users gives the same.

Periods are counted before it is known where the log ends; `Coverage` later picks those to report.
`count_in_sql` serves the paper's table without numpy; `batches.count_batch` serves every table.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from datetime import timedelta
from typing import TYPE_CHECKING, Self

from appusage_cli.core.retention.bitmap import ONE_DAY, WORD, ActivityBitmap, DayScan
from appusage_cli.core.retention.periods import Calendar
from appusage_cli.core.retention.settings import Rule

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Label = str | None
"""A value of the `--by` column; None for a missing one, and for everyone without that option."""


@dataclass
class PeriodCounts:
    """Of one group in one period."""

    users: int = 0
    new: int = 0
    returned: int = 0
    regular: int = 0
    regular_returned: int = 0


GroupCounts = dict[Label, dict[int, PeriodCounts]]


@dataclass
class RetentionCounts:
    users: Counter[tuple[Label, int, bool, bool, bool]] = field(default_factory=Counter)
    """Users by group, period, and being new, regular and back in the next period."""
    events: Counter[Label] = field(default_factory=Counter)
    cohorts: Counter[tuple[Label, int, int]] = field(default_factory=Counter)
    """Users by group, first period and period; in later periods, those who return."""
    sweep: Counter[tuple[timedelta, timedelta, Label, int, bool]] = field(default_factory=Counter)
    """Reported user-periods by window, slot, group, their best window's count, and being back."""

    @classmethod
    def total(cls, parts: Iterable[Self]) -> Self:
        total = cls()
        for part in parts:
            for counter in fields(cls):
                getattr(total, counter.name).update(getattr(part, counter.name))
        return total

    def groups(self) -> GroupCounts:
        """Each group's active periods, both in order."""
        found: GroupCounts = defaultdict(lambda: defaultdict(PeriodCounts))
        for (label, period, new, regular, returned), users in self.users.items():
            counts = found[label][period]
            counts.users += users
            counts.new += users * new
            counts.returned += users * returned
            counts.regular += users * regular
            counts.regular_returned += users * regular * returned
        labels = sorted(found, key=lambda label: (label is None, label))
        return {label: dict(sorted(found[label].items())) for label in labels}


# A user's periods become bits too, 32 to a block, so that who returned takes a shift and no join.
BLOCKS = """
create or replace temp table blocks as
with bitmap as ({bitmap})
select {label} as label, "user", period >> 5 as block,
       bit_or(1::bigint << (period & 31)) as active,
       bit_or(({regular})::bigint << (period & 31)) as regular
from (select *, {period} as period from bitmap) group by all
union all by name
({days})
"""

USERS = """
with linked as (
    select label, block, active, regular,
           if(lag(block) over own is null, active & -active, 0) as new,
           (active >> 1)
           | if(lead(block) over own = block + 1, (lead(active) over own & 1) << 31, 0) as back
    from blocks where day is null window own as (partition by label, "user" order by block)
), alike as (select *, count(*) as users from linked group by all)
select label, block * 32 + place, (new & bit) > 0, (regular & bit) > 0, (back & bit) > 0, sum(users)
from alike, (select range as place, 1 << range as bit from range(32))
where (active & bit) > 0 group by all
"""

DAYS = "select day, users, events, offsets from blocks where day is not null"


def fits_sql(rule: Rule) -> bool:
    """Whether the rule's windows divide a day, and a day's slots fit one word."""
    return ONE_DAY % rule.window == timedelta(0) and ONE_DAY // rule.slot <= WORD


def count_in_sql(
    rule: Rule,
    calendar: Calendar,
    connection: DuckDBPyConnection,
    bitmap: ActivityBitmap,
    events: str,
) -> tuple[DayScan, RetentionCounts]:
    """Count from a bitmap whose ticks are the rule's slots."""
    connection.execute(
        BLOCKS.format(
            label="label" if bitmap.returns.by else "null::varchar",
            regular=_regular_day(rule),
            period=calendar.period_sql("day"),
            bitmap=bitmap.select(events),
            days=bitmap.select_days("from bitmap"),
        )
    )
    users = Counter({row[:-1]: row[-1] for row in connection.execute(USERS).fetchall()})
    return DayScan.of(connection.execute(DAYS).fetchall()), RetentionCounts(users)


def window_masks(rule: Rule) -> list[int]:
    """The bits of each of a day's windows."""
    return [(2**rule.slots - 1) << start for start in range(0, ONE_DAY // rule.slot, rule.slots)]


def _regular_day(rule: Rule) -> str:
    windows = [f"(bits & {mask}::bigint)" for mask in window_masks(rule)]
    # A run ends at each active slot that the next one does not continue.
    counted = [f"{bits} & ~({bits} >> 1)" if rule.split else bits for bits in windows]
    return " or ".join(f"bit_count({bits}) >= {rule.threshold}" for bits in counted)
