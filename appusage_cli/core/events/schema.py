"""The columns of an event. Readers, the store and the analyses all take them from `FIELDS`.

Beside its fields, a row on its way carries two columns of ours: `source`, the number of the file or
store that it came from, and `position`, which orders one user's events at one instant. A user's own
columns (`--keep`) travel under the names that `kept_column` gives, so they collide with nothing.
"""

from collections.abc import Iterable
from typing import NamedTuple

from appusage_cli.core.util.sql import identifier, literal
from appusage_cli.core.util.zones import offset_seconds


class Field(NamedTuple):
    name: str
    sql_type: str
    arrow_type: str


FIELDS = (
    Field("user", "varchar", "string"),
    # Null in a log with no app column.
    Field("app", "varchar", "string"),
    # The local wall clock.
    Field("time", "timestamp", "timestamp[us]"),
    # Seconds east of UTC; null where the time is naive.
    Field("utc_offset", "integer", "int32"),
    # An IANA name or `+05:30`; null unless the row or `--tz` gave one.
    Field("zone", "varchar", "string"),
    # The row had no time of day.
    Field("date_only", "boolean", "bool"),
)
FIELD_NAMES = tuple(field.name for field in FIELDS)
# The fields that options such as `--where` call by these names, whatever a file calls them.
ROLES = ("user", "app", "time")

INSTANT = '(epoch_us("time") - coalesce(utc_offset, 0) * 1000000::bigint)'
"""SQL for microseconds since 1970 in UTC, or on the local clock where the time is naive."""


def kept_column(name: str) -> str:
    """The internal name of a user's column. As in files, letter case does not matter."""
    return f"kept:{name.lower()}"


def event_columns(keep: Iterable[str] = ()) -> dict[str, Field]:
    """The fields and then the kept columns, by internal name."""
    kept = (Field(kept_column(name), "varchar", "string") for name in keep)
    return {field.name: field for field in (*FIELDS, *kept)}


def column_list(keep: Iterable[str] = ()) -> str:
    return ", ".join(map(identifier, event_columns(keep)))


def no_events(keep: Iterable[str] = ()) -> str:
    """SQL with the columns of staged events, and no rows."""
    nulls = (f"null::{f.sql_type} as {identifier(f.name)}" for f in event_columns(keep).values())
    return f"select {', '.join(nulls)}, 0 as source, 0::bigint as position where false"


def during(clock: range) -> str:
    """An SQL condition for local times, in the form that lets DuckDB skip row groups."""
    return f'"time" >= make_timestamp({clock.start}) and "time" < make_timestamp({clock.stop})'


def in_zone(select: str, zone: str) -> str:
    """A row's own zone wins, an instant is shown in `zone`, and a naive time gains its instant."""
    name, micros = literal(zone), 'epoch_us("time")'
    at_instant = f"(epoch_us(timezone({name}, make_timestamptz({micros}))) - {micros}) // 1000000"
    at_wall = f'({micros} - epoch_us(timezone({name}, "time"))) // 1000000'
    if (fixed := offset_seconds(zone)) is not None:
        at_instant = at_wall = str(fixed)
    return f"""
        select * replace (
            "time" + to_seconds(if(zone is null and utc_offset = 0, {at_instant}, 0)) as "time",
            case when utc_offset is null then {at_wall} when zone is null then {at_instant}
                 else utc_offset end::integer as utc_offset,
            coalesce(zone, {name}) as zone)
        from ({select})"""
