"""How a file spells its times, as far as its first rows or `--time-format` tell."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Literal

from appusage_cli.core.readers.times.shapes import usual_shape
from appusage_cli.core.util.errors import require

PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
NUMBERS = {
    "s": "seconds since 1970",
    "ms": "milliseconds since 1970",
    "us": "microseconds since 1970",
    "ns": "nanoseconds since 1970",
    "s or ms": "seconds or milliseconds since 1970",
    "apple": "seconds since 2001",
    "excel": "spreadsheet days",
}
ISO = re.compile(r"\d{4}-\d\d-\d\d([ T])\d\d:\d\d(:\d\d)?(\.\d{1,6})?(Z|\+00| UTC|[+-]\d\d:\d\d)?")
UTC_ENDINGS = ("Z", "+00:00", "+00", " UTC")
ENDS_IN_OFFSET = re.compile(r" ?(%:?z|%Z|(?<!%)Z)$")
SAMPLE = 20


@dataclass(frozen=True)
class TimeFormat:
    kind: Literal["typed", "number", "iso", "iso with offset", "pattern", "text"]
    """Numbers and ISO are shortcuts: a row that they do not fit is still tried as `text`."""
    detail: tuple[str, ...] = ()
    """The unit of a number, or patterns for `strptime`."""
    utc: bool = False
    dates_only: bool = False
    zone: str | None = None
    """The zone that a typed column says it is in."""

    def __str__(self) -> str:
        if self.kind == "number":
            return NUMBERS[self.detail[0]]
        if self.kind == "pattern":
            return self.detail[0]
        words = {"typed": "timestamps", "text": "dates and times as text"}.get(
            self.kind, "ISO 8601"
        )
        return "dates with no time of day" if self.dates_only else words


def given_spelling(time_format: str) -> TimeFormat:
    unit = {"%s": "s", "µs": "us"}.get(time_format, time_format)
    if unit in NUMBERS:
        return TimeFormat("number", (unit,), utc=unit != "excel")
    pattern = time_format.replace("%F", "%Y-%m-%d").replace("%T", "%H:%M:%S").replace("%e", "%d")
    codes = re.findall(r"%-?(.?)", ENDS_IN_OFFSET.sub("", pattern))
    found = set(codes)
    require(
        found <= set("YymdjbBaAHIMSfp%")
        and found & set("Yy")
        and ("j" in found or ("d" in found and found & set("mbB")))
        and ("I" in found) == ("p" in found),
        "--time-format must be s, ms, us, ns, excel, or a pattern with a year, month and day, "
        "such as '%d/%m/%Y %H:%M:%S' or '%b %d %y %I:%M %p %z'",
    )
    return TimeFormat("pattern", (pattern,), dates_only=not found & set("HI"))


def spelling_of(values: list[str]) -> TimeFormat:
    values = values[:SAMPLE]
    matches = [match for value in values if (match := ISO.fullmatch(value))]
    if values and len(matches) == len(values) and (iso := _iso(matches)):
        return iso
    shape = usual_shape(values)
    if shape == "epoch":
        return TimeFormat("number", (_unit(values),), utc=True)
    return TimeFormat("text", dates_only=shape == "date")


def _iso(stamps: list[re.Match[str]]) -> TimeFormat | None:
    separator, seconds, fraction, _ = stamps[0].groups()
    clocks = [":%S.%f", ":%S"] if fraction else [":%S", ":%S.%f"] if seconds else [""]
    patterns = tuple(f"%Y-%m-%d{separator}%H:%M{clock}" for clock in clocks)
    endings = {stamp[4] or "" for stamp in stamps}
    if len(endings) == 1 and (ending := min(endings)) in ("", *UTC_ENDINGS):
        return TimeFormat("iso", tuple(pattern + ending for pattern in patterns), utc=bool(ending))
    if all(ending == "Z" or len(ending) == len("+01:00") for ending in endings):
        return TimeFormat("iso with offset", patterns)
    return None


def _unit(values: list[str]) -> str:
    """One unit for the whole file: a clock reset to 1970 must not pass for seconds in 2001."""
    numbers = [
        float(value.replace(",", ".")) for value in values if usual_shape([value]) == "epoch"
    ]
    units = Counter(
        next((unit for unit, size in PER_SECOND.items() if number < 10**11 * size), "ns")
        for number in numbers
    )
    return units.most_common(1)[0][0]
