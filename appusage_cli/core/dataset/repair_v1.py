"""Mending a store of release 0.1.0, when its exports are ingested again.

That release kept only the mapped name of an app, took pauses and notifications for launches, left
ids as they were spelled, and dropped repeats on a coarse clock.
"""

from collections.abc import Collection

from appusage_cli.core.events.schema import INSTANT, kept_column
from appusage_cli.core.readers.ids import repaired, tidy_sql
from appusage_cli.core.util.sql import identifier, union_all

# An export that has a row at each of its users' stored times is the one that they came from, if
# there are this many. An app that it names otherwise was mapped, though the map is not given.
TELLING_TIMES = 3

REPLACED = f"""
with old as (select *, {INSTANT} as instant, {{user}} as person, {{app}} as name from ({{stored}})),
new as (select *, {INSTANT} as instant, {{user}} as person from ({{delivered}})),
same_export as (
    select bool_and((person, instant) in (select (person, instant) from new))
           and count(distinct instant) filter (not date_only) >= {TELLING_TIMES}
    from old where person in (select person from new)),
named as (
    select old.position as id, new.* from old join new using (person, instant)
    where if(name is null, new.row_kind is null or new.app is not null,
             name in (new.app, new.source_app))),
pairs as (
    from named
    union all
    select old.position, new.* from old join new using (person, instant)
    where (from same_export) and new.row_kind is null
      and old.position not in (select id from named)
      and new.position not in (select position from named where row_kind is null)),
judged as (
    select old.position as id, old.tie, count(new.id) > 0 as met, max(new.rank) as rank,
           min(new.position) filter (new.row_kind is null) as successor,
           bool_or(new.row_kind is null and new."user" = old."user"
                   and coalesce(coalesce(new.source_app, new.app) = old.app, true)) as confirmed,
           bool_or({{loses}}) as loses
    from old left join pairs as new on new.id = old.position group by old.position, old.tie)
select id, tie, successor from judged window tied as (partition by tie)
qualify met and (not confirmed or bool_and(met and not loses) over tied and max(rank) over tied > 0)
"""


def replaced_rows(
    passed_over: str | None, stored: str, delivered: str, keep: Collection[str]
) -> str:
    """SQL for the `stored` rows that a new reading replaces: those that were misread, and whole
    ties, whose order only the new rows know. The readers `passed_over` some rows as no launches.

    Each has its `id`, its `tie`, and the `position` of its `successor` if that is a launch.
    """
    if passed_over:
        delivered = union_all([delivered, f"select *, 'other' as row_kind from ({passed_over})"])
    columns = map(identifier, map(kept_column, keep))
    loses = " or ".join(f"(old.{name} is not null and new.{name} is null)" for name in columns)
    return REPLACED.format(
        stored=stored,
        delivered=delivered,
        user=repaired(tidy_sql('"user"'), keep_fractions=False),
        app=tidy_sql("app"),
        loses=loses or "false",
    )
