"""The reading options, which every command that reads logs shares."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from appusage_cli.core.base.errors import SettingError, require
from appusage_cli.core.base.settings import option

YEARS = range(1900, 2200)
EVENT_COLUMNS = ("user", "app", "time", "utc_offset", "zone", "date_only", "source", "position")

DateOrder = Literal["dmy", "mdy", "ymd"]


def parse_share(text: str) -> float:
    """Read `5%` or `0.05`."""
    match = re.fullmatch(r"(\d*\.?\d+) ?(%?)", text.strip())
    if not match:
        raise SettingError(f"{text!r} is not a share such as 5% or 0.05")
    return float(match[1]) / (100 if match[2] else 1)


@dataclass(frozen=True)
class Reading:
    preset: str | None = option(None, "The kind of export.  [default: recognised]", metavar="NAME")
    tz: str | None = option(None, "Zone for instants that carry none.", metavar="ZONE")
    user_col: str | None = option(None, "The column of user ids.", metavar="NAME")
    app_col: str | None = option(None, "The column of app names.", metavar="NAME")
    time_col: str | None = option(None, "The column of times.", metavar="NAME")
    date_col: str | None = option(None, "The column of dates, if they stand apart.", metavar="NAME")
    zone_col: str | None = option(None, "The column of each row's time zone.", metavar="NAME")
    time_format: str | None = option(
        None, "A pattern such as '%d/%m/%Y %H:%M', or s, ms, us, ns or excel.", metavar="FORMAT"
    )
    date_order: DateOrder | None = option(None, "How to read 01/02/03, if the file cannot tell.")
    header: str | None = option(None, "Column names for a file with none.", metavar="A,B,C")
    encoding: str | None = option(None, "The encoding of text, such as cp1252.", metavar="NAME")
    user_name: str | None = option(
        None, "The user of a file that names none; may hold {file} or {folder}.", metavar="NAME"
    )
    where: str | None = option(None, "Keep rows such as \"kind = 'news'\".", metavar="CONDITION")
    ignore: tuple[str, ...] = option((), "Ignore this app too; * is any text.", metavar="APP")
    ignore_list: Path | None = option(
        None, "Replace the list of ignored names with this file's lines.", metavar="FILE"
    )
    exclude_system: bool = option(False, "Ignore home screens and system UI.")
    app_map: Path | None = option(None, "Rename apps by this two-column CSV.", metavar="FILE")
    keep: tuple[str, ...] = option((), "Keep this column too.", metavar="COLUMN")
    skip_bad_rows: bool = option(False, "Count bad rows and go on.")
    max_bad: float = option(
        0.05, "Still fail above this share of a file's rows.", metavar="SHARE", parse=parse_share
    )
    bad_rows: Path | None = option(None, "Write the skipped rows to this CSV.", metavar="FILE")
    min_year: int = option(1990, "An earlier time is a bad row.", metavar="YEAR")
    max_year: int = option(2099, "A later time is a bad row.", metavar="YEAR")

    def __post_init__(self) -> None:
        require(0 <= self.max_bad <= 1, "--max-bad must be a share such as 5% or 0.05")
