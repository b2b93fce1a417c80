"""The paper's table from SQL alone, for rules whose windows divide a day and whose slots fit a
word. It loads no numpy and keeps nothing per day."""

from collections import Counter
from datetime import timedelta

from duckdb import DuckDBPyConnection

from appusage_cli.core.retention.census import Census
from appusage_cli.core.retention.coverage import Volume
from appusage_cli.core.retention.marks import ONE_DAY, WORD, Marks
from appusage_cli.core.retention.periods import Calendar
from appusage_cli.core.retention.settings import Rule

# A user's periods become bits too, 32 to a block, so that who returned takes a shift and no join.
BLOCKS = """
create or replace temp table blocks as
with marks as ({marks})
select {label} as label, "user", period >> 5 as block,
       bit_or(1::bigint << (period & 31)) as active,
       bit_or(({regular})::bigint << (period & 31)) as regular
from (select *, {period} as period from marks) group by all
union all by name
select day, sum(least::bigint) as least, sum(most) as most from marks group by day
"""

KINDS = """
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

DAYS = "select day, least, most from blocks where day is not null"


def is_quick(rule: Rule) -> bool:
    return ONE_DAY % rule.window == timedelta(0) and ONE_DAY // rule.slot <= WORD


def quick_census(
    rule: Rule, calendar: Calendar, connection: DuckDBPyConnection, marks: Marks, events: str
) -> tuple[Volume, Census]:
    """Count from marks whose ticks are the rule's slots."""
    connection.execute(
        BLOCKS.format(
            label="label" if marks.by else "null::varchar",
            regular=_regular_day(rule),
            period=calendar.period_sql("day"),
            marks=marks.select(events),
        )
    )
    kinds = Counter({row[:-1]: row[-1] for row in connection.execute(KINDS).fetchall()})
    return Volume.of(connection.execute(DAYS).fetchall()), Census(kinds)


def _regular_day(rule: Rule) -> str:
    masks = [(2**rule.slots - 1) << start for start in range(0, ONE_DAY // rule.slot, rule.slots)]
    windows = [f"(bits & {mask}::bigint)" for mask in masks]
    # A run ends at each active slot that the next one does not continue.
    counted = [f"{bits} & ~({bits} >> 1)" if rule.split else bits for bits in windows]
    return " or ".join(f"bit_count({bits}) >= {rule.threshold}" for bits in counted)
