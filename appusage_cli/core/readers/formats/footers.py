"""Telling totals and remarks under a table from rows that are broken."""

import re

from appusage_cli.core.readers.formats.csv_rows import Row

MOST_LINES = 20
OPENING = re.compile(
    r"[#(]|((grand |sub)?totals?|sum|summe|gesamt|count|rows|end|generated|exported|created|source)"
    r"($|[ :])|\d+ (rows|records|events)",
    re.IGNORECASE,
)


def footer_start(undated: list[Row], width: int, expected: bool) -> int:
    """Where the footer begins among a file's last rows. One that is cut short is no footer."""
    after_gap = False
    for index, (_, cells) in enumerate(undated):
        filled = [cell.strip() for cell in cells or () if cell.strip()]
        stands_apart = after_gap and (expected or len(filled) < width)
        if filled and (is_remark(filled) or stands_apart or OPENING.match(filled[0])):
            return index
        after_gap = is_blank(cells)
    return len(undated)


def is_remark(cells: list[str]) -> bool:
    """A few words, alone in their row."""
    filled = [cell.strip() for cell in cells if cell.strip()]
    return len(filled) == 1 and len(filled[0].split()) > 2 and not filled[0][0].isdigit()


def is_blank(cells: list[str] | None) -> bool:
    return cells is not None and not "".join(cells).strip(" \t\xa0\x1a")
