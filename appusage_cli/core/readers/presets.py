"""Known exports. A new one is one declaration in `PRESETS`."""

from dataclasses import dataclass
from typing import Literal

from appusage_cli.core.readers.formats.table import Dialect

Columns = tuple[str, ...]
"""In each row, the first of these that has a value counts."""


@dataclass(frozen=True)
class Preset:
    """Where a file keeps its events, and what its maker means by them."""

    name: str
    signature: Columns = ()
    """The columns by which it is recognised; `a|b` is either."""
    user: Columns = ()
    app: Columns = ()
    time: Columns = ()
    date: Columns = ()
    half_day: Columns = ()
    """AM or PM."""
    zone: Columns = ()
    offset: Columns = ()
    """Seconds east of UTC."""
    kind: Columns = ()
    launches: tuple[str, ...] = ()
    """The values of `kind` whose rows are kept."""
    other_kinds: tuple[str, ...] = ()
    """All the others, if they are known. A file must then show one of the kinds to be recognised,
    and a row of any other kind is bad."""
    app_by_kind: tuple[tuple[str, Columns], ...] = ()
    time_format: str | None = None
    year_last: bool = False
    """In a date such as `13/01/23`."""
    clock: Literal["as written", "utc", "local"] = "as written"
    """`utc`: a time with no offset is in UTC. `local`: even a `Z` is the user's own offset."""
    direction: Literal["by steps", "by ends", "newest first", "oldest first"] = "by steps"
    header: Columns = ()
    row: str = ""
    """A pattern for the rows of a format that has no header, with spaces between the fields."""
    ignore_list: bool = False
    """Its apps include things that are not launches."""
    user_optional: bool = False
    undated_footers: bool = False
    backslash_quotes: bool = False

    @property
    def dialect(self) -> Dialect:
        return Dialect(self.date + self.time, self.undated_footers, self.backslash_quotes)

    @property
    def known_kinds(self) -> list[str]:
        return [kind.lower() for kind in self.launches + self.other_kinds]


GENERIC = Preset("none", ignore_list=True)

PRESETS = (
    Preset(
        "lsapp",
        signature=("user_id", "app_name", "timestamp", "event_type"),
        user=("user_id",),
        app=("app_name",),
        time=("timestamp",),
        kind=("event_type",),
        launches=("Opened",),
        other_kinds=("Closed", "User Interaction", "Broken"),
    ),
    Preset(
        "tsinghua",
        header=("user", "time", "station", "app", "traffic"),
        row=r"\d+ \d{14} \d+ \d+ [\d.,eE+-]+",
        user=("user",),
        app=("app",),
        time=("time",),
    ),
    Preset(
        "aware",
        signature=("package_name", "application_name", "user", "time"),
        user=("user",),
        app=("package_name",),
        time=("time",),
    ),
    Preset(
        "aware",
        signature=("package_name", "application_name", "device_id", "timestamp"),
        user=("device_id",),
        app=("package_name",),
        time=("timestamp",),
        time_format="s or ms",
        backslash_quotes=True,
    ),
    Preset(
        "chronicle",
        signature=("participant_id", "app_package_name", "interaction_type", "event_timestamp"),
        user=("participant_id",),
        app=("app_package_name",),
        time=("event_timestamp",),
        zone=("timezone",),
        clock="local",
        kind=("interaction_type",),
        launches=("Move to Foreground", "Activity Resumed", "Unknown importance: 1"),
    ),
    Preset(
        "appusage",
        signature=("App name|App", "Date", "Time", "Duration"),
        app=("App name", "App"),
        time=("Time",),
        date=("Date",),
        year_last=True,
        direction="by ends",
        ignore_list=True,
        undated_footers=True,
    ),
    Preset(
        "screentime",
        signature=("ZSTREAMNAME", "ZVALUESTRING", "ZSTARTDATE"),
        user=("ZSOURCE.ZDEVICEID",),
        user_optional=True,
        app=("ZVALUESTRING",),
        time=("ZSTARTDATE",),
        time_format="apple",
        offset=("ZSECONDSFROMGMT",),
        kind=("ZSTREAMNAME",),
        launches=("/app/usage",),
        direction="oldest first",
    ),
    Preset(
        "activitywatch",
        signature=("bucket.type", "timestamp"),
        user=("bucket.hostname",),
        app=("data.app",),
        time=("timestamp",),
        clock="utc",
        kind=("bucket.type",),
        launches=("currentwindow",),
        direction="newest first",
    ),
    Preset(
        "ga4",
        signature=("event_name", "event_timestamp", "user_pseudo_id|event_bundle_sequence_id"),
        user=("user_id", "user_pseudo_id"),
        app=("event_name",),
        time=("event_timestamp",),
        offset=("device.time_zone_offset_seconds",),
        clock="utc",
    ),
    Preset(
        "amplitude",
        signature=("event_type", "event_time", "amplitude_id"),
        user=("user_id", "device_id"),
        app=("event_type",),
        time=("event_time",),
        clock="utc",
    ),
    Preset(
        "posthog",
        signature=("event", "distinct_id", "timestamp"),
        user=("distinct_id",),
        app=("event",),
        time=("timestamp",),
        zone=("properties.$timezone",),
        clock="utc",
    ),
    Preset(
        "mixpanel",
        signature=("event", "properties.distinct_id", "properties.time"),
        user=("properties.distinct_id",),
        app=("event",),
        time=("properties.time",),
        time_format="s or ms",
    ),
    Preset(
        "segment",
        signature=("type", "messageId", "timestamp", "userId|anonymousId"),
        user=("userId", "anonymousId"),
        app=("event",),
        app_by_kind=(("screen", ("name", "type")), ("page", ("name", "type"))),
        time=("timestamp",),
        zone=("context.timezone",),
        clock="utc",
        kind=("type",),
        launches=("track", "screen", "page"),
        other_kinds=("identify", "group", "alias", "delete"),
    ),
)

PRESET_NAMES = tuple(dict.fromkeys(preset.name for preset in (*PRESETS, GENERIC)))
