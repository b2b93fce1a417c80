"""What was understood of a file, for a person to check before trusting it."""

from dataclasses import dataclass
from datetime import datetime

from appusage_cli.core.logs.reading.settings import DateOrder


@dataclass(frozen=True)
class Description:
    file: str
    format: str
    """Such as `CSV, separated by ';', utf-8`."""
    preset: str | None
    columns: dict[str, str]
    """By role (`user`, `app`, `time`, `zone`, a kept name), where its values come from."""
    time_format: str
    date_order: DateOrder | None
    """None where no date leaves room for doubt."""
    zone: str
    """Which clock the times are shown on, in words."""
    ignore_list: tuple[str, ...]
    rows: int
    ignored: int
    bad: int
    problem: str | None
    """The error with which its bad rows would stop a real run."""
    first_rows: list[tuple[str, str | None, datetime]]
    """User, app and local time."""
