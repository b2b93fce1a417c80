"""Finding a delimited file's separator and header, under any title rows."""

import csv
import re
from dataclasses import dataclass
from functools import lru_cache

from appusage_cli.core.readers import limits, names
from appusage_cli.core.readers.formats.csv_rows import DELIMITERS
from appusage_cli.core.readers.presets import PRESETS, Preset
from appusage_cli.core.readers.settings import Reading
from appusage_cli.core.readers.times.shapes import shape_of
from appusage_cli.core.util.errors import DataError


@dataclass(frozen=True)
class Header:
    columns: tuple[str, ...]
    delimiter: str
    line: int
    """0 if the names are not in the file."""
    padded: bool = False
    """A space follows each separator."""
    layout: Preset | None = None


def find_header(name: str, lines: list[str], reading: Reading) -> Header:
    """The first line that names two of user, app and time, or else the likeliest line."""
    if given := _given(lines, reading):
        return given
    best, best_rank = Header((), ",", 0), (-1, 0)
    chosen = reading.user_col, reading.app_col, reading.time_col
    for number, line in enumerate(lines[: limits.TITLE_LINES + 1], 1):
        rank, header = _as_header(line, number, chosen)
        if rank > best_rank:
            best, best_rank = header, rank
        if rank[0] >= 2:
            break
    if any(_is_data(line, best) for line in lines[: best.line]):
        raise DataError(f"{name} has no header; name its columns, as in --header user,app,time")
    return best


def _given(lines: list[str], reading: Reading) -> Header | None:
    rows = [line.strip() for line in lines[:9] if line.strip()]
    if reading.header:
        return _unnamed(tuple(map(str.strip, reading.header.split(","))), rows, None)
    spaced = [re.sub(r'[\s;|"]+|,(?=.*,)|,(?=\d*\.)', " ", row[:200]).strip() for row in rows]
    for preset in (preset for preset in PRESETS if preset.header):
        fits = sum(bool(re.fullmatch(preset.row, row)) for row in spaced)
        has_header = bool(spaced) and any(map(str.isalpha, spaced[0][:2]))
        if reading.preset == preset.name or (
            not reading.preset and not has_header and 2 * fits > len(rows)
        ):
            return _unnamed(preset.header, rows, preset)
    return None


def _unnamed(columns: tuple[str, ...], rows: list[str], layout: Preset | None) -> Header:
    def fits(delimiter: str) -> int:
        return sum(len(_cells(row, delimiter)) == len(columns) for row in rows)

    delimiter = max(DELIMITERS + " ", key=fits)
    return Header(columns, delimiter, 0, delimiter == " ", layout)


@lru_cache(maxsize=16)
def _as_header(
    line: str, number: int, chosen: tuple[str | None, ...]
) -> tuple[tuple[int, int], Header]:
    """How many roles a line names and how many cells it has, split in the way that suits it."""
    ranks = {}
    for delimiter in DELIMITERS:
        cells = _cells(line, delimiter)
        ranks[delimiter] = _roles(cells, chosen), sum(map(bool, cells))
    delimiter = max(ranks, key=ranks.__getitem__)
    columns = tuple(_cells(line, delimiter))
    return ranks[delimiter], Header(columns, delimiter, number, f"{delimiter} " in line)


def _roles(cells: list[str], chosen: tuple[str | None, ...]) -> int:
    if any(map(shape_of, cells)):
        return 0
    present = set(map(names.plain, cells))
    found = (
        any(names.is_among(cell, names.USER) for cell in cells),
        any(names.is_among(cell, names.APP) for cell in cells),
        any(map(names.is_time_like, cells)),
    )
    return sum(
        known or bool(name and names.plain(name) in present)
        for known, name in zip(found, chosen, strict=True)
    )


def _is_data(line: str, header: Header) -> bool:
    cells = _cells(line, header.delimiter)
    if tuple(cells) == header.columns:
        return any(map(shape_of, cells)) and not any(map(names.is_time_like, cells))
    return len(cells) == len(header.columns) > 2 and any(
        all(cells) and shape_of(cell) and names.is_time_like(column)
        for cell, column in zip(cells, header.columns, strict=True)
    )


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []
    return [cell.strip() for cell in row]
