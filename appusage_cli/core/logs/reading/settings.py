"""The reading options, which every command that reads logs shares."""

from dataclasses import dataclass

from appusage_cli.core.base.settings import option


@dataclass(frozen=True)
class Reading:
    tz: str | None = option(None, "Zone for instants that carry none.", metavar="ZONE")
    user_col: str | None = option(None, "The column of user ids.", metavar="NAME")
    app_col: str | None = option(None, "The column of app names.", metavar="NAME")
    time_col: str | None = option(None, "The column of times.", metavar="NAME")
    keep: tuple[str, ...] = option((), "Keep this column too.", metavar="COLUMN")
