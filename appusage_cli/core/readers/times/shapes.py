"""What a value looks like. This only chooses columns and parsers: every row is checked later."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Literal

Shape = Literal["moment", "date", "clock", "epoch"]

_WORD = r"[^\W\d_]{3,10}\.?"
DATE = re.compile(
    r"\b\d{1,4}[-/.年] ?\d\d?[-/.月] ?\d{1,4}(?!\d|\.\d)"
    rf"|\b\d{{1,4}}(st|nd|rd|th|er|\.)?[-/ ](de )?{_WORD}[-/ ,]+(de )?\d"
    rf"|\b{_WORD}[-/ ]+\d\d?(st|nd|rd|th)?[-/ ,]+\d\d"
)
CLOCK = re.compile(r"\d[:h]\d\d|\d:\d:\d| \d\d?\.\d\d(?!\d|\.\d{4})|\d\s?[ap]\.?m\b", re.IGNORECASE)
ONLY_CLOCK = re.compile(
    r"\d\d?([:.h]\d\d?){1,2}([.,]\d+)?(\s?[ap]\.?m\.?)?\s?(z|[+-][\d:]+)?", re.I
)
COMPACT = re.compile(
    r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d([T _-]?\d{4}(\d\d)?(\.\d+)?(Z|[+-][\d:]+)?)?"
)
EPOCH = re.compile(r"\d{9,19}([.,]\d+)?|\d\.\d+[eE]\+?(09|1\d)")
LONGEST = 80


def shape_of(value: str) -> Shape | None:
    if len(value) > LONGEST:
        return None
    # Ten digits are more likely seconds since 1970 than a date and an hour.
    if COMPACT.fullmatch(value):
        return "date" if len(value) == 8 else "moment"
    if EPOCH.fullmatch(value):
        return "epoch"
    if ONLY_CLOCK.fullmatch(value) and not re.fullmatch(r"[\d.]+", value):
        return "clock"
    if DATE.search(value):
        return "moment" if CLOCK.search(value) else "date"
    return None


def usual_shape(values: Iterable[str]) -> Shape | None:
    """The shape of most values that have one."""
    shapes = Counter(filter(None, map(shape_of, values)))
    return shapes.most_common(1)[0][0] if shapes else None
