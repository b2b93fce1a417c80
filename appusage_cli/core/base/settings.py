"""Declaring settings once, for both the library and the command line.

Settings are frozen dataclasses that check themselves in `__post_init__`. Their modules import only
the standard library, so that `--help` and a wrong call cost nothing.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, TypeVar

from appusage_cli.core.base.errors import SettingError

T = TypeVar("T")

SECONDS = {"w": 604_800, "d": 86_400, "h": 3_600, "m": 60, "min": 60, "s": 1}
BYTES = {"k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}


@dataclass(frozen=True)
class Option:
    """How a field is spelled on the command line. Its type decides the rest."""

    help: str
    flag: str | None
    metavar: str | None
    parse: Callable[[str], Any] | None


def option(
    default: T,
    help: str,
    *,
    flag: str | None = None,
    metavar: str | None = None,
    parse: Callable[[str], Any] | None = None,
) -> T:
    """Declare a dataclass field that is also an option, `--field-name` unless `flag` says."""
    return field(default=default, metadata={"option": Option(help, flag, metavar, parse)})


def parse_duration(text: str, bare_unit: str = "") -> timedelta:
    """Read `90s`, `15m`, `1.5h`, `7d` or `2w`. A bare number is in `bare_unit`, if there is one."""
    match = re.fullmatch(r"(\d{1,7}(?:\.\d+)?) ?([a-z]*)", text.strip().lower())
    if not match or (unit := match[2] or bare_unit) not in SECONDS:
        raise SettingError(f"{text!r} is not a duration such as 90s, 15m, 3h or 7d")
    return timedelta(seconds=float(match[1]) * SECONDS[unit])


def format_duration(duration: timedelta) -> str:
    """Spell a duration in the largest unit that keeps it whole; one day stays `24h`."""
    seconds = duration.total_seconds()
    for unit in "dhm" if seconds > SECONDS["d"] else "hm":
        if seconds and seconds % SECONDS[unit] == 0:
            return f"{int(seconds) // SECONDS[unit]}{unit}"
    return f"{seconds:g}s"


def parse_size(text: str) -> int:
    """Read `512MB`, `2G` or `1.5GiB` as bytes, in powers of 1024."""
    match = re.fullmatch(r"(\d{1,7}(?:\.\d+)?) ?([kmgt])(?:i?b)?", text.strip().lower())
    if not match:
        raise SettingError(f"{text!r} is not a size such as 512MB or 4GB")
    return int(float(match[1]) * BYTES[match[2]])
