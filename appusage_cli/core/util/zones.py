"""Names of time zones. They come from the `tzdata` package, so that the host has no say."""

import re
from datetime import time, tzinfo
from functools import cache
from zoneinfo import ZoneInfo

OFFSET = r"[+-](?:\d\d?(?::\d\d)?|\d{4})"
LARGEST_OFFSET = 15 * 3600


@cache
def zone_names() -> dict[str, str]:
    """IANA names, by their lower case. DuckDB alone would take `BST` for Bangladesh."""
    from importlib.resources import files

    names = files("tzdata").joinpath("zones").read_text(encoding="utf-8").split()
    return {name.lower(): name for name in names if name != "Factory"}


def zone_name(text: str) -> str | None:
    """The usual spelling of a zone, such as `Europe/Paris` or `+05:30`; None if it is not one."""
    seconds = offset_seconds(text)
    if seconds is None:
        return zone_names().get(text.lower())
    return f"{'-' if seconds < 0 else '+'}{abs(seconds) // 3600:02}:{abs(seconds) // 60 % 60:02}"


def offset_seconds(text: str) -> int | None:
    match = re.fullmatch(f"(?:utc|gmt)?({OFFSET})", text.lower(), re.ASCII)
    if not match:
        return None
    digits = match[1][1:].replace(":", "")
    hours, minutes = divmod(int(digits), 100) if len(digits) > 2 else (int(digits), 0)
    seconds = (hours * 60 + minutes) * 60
    if minutes > 59 or seconds > LARGEST_OFFSET:
        return None
    return -seconds if match[1][0] == "-" else seconds


def zone_named(name: str) -> tzinfo | None:
    """An IANA name or an offset such as `+05:30`, which has been checked already."""
    return time.fromisoformat(f"00:00{name}").tzinfo if name[0] in "+-" else ZoneInfo(name)
