"""The small files of apps and ids that options take: lists, and maps from old names to new."""

import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from io import StringIO
from itertools import chain, islice
from pathlib import Path

from appusage_cli.core.readers.formats.csv_rows import DELIMITERS, is_blank, split_rows
from appusage_cli.core.readers.formats.text import detect_encoding
from appusage_cli.core.readers.ids import FLOAT, SCIENTIFIC, tidy
from appusage_cli.core.readers.names import APP, USER, is_among, words
from appusage_cli.core.storage import STANDARD_INPUT, storage_for
from appusage_cli.core.util.errors import DataError

COMMENT = "# "
QUOTED = re.compile(r'"((?:[^"]|"")+)"')
FIRST_CELL = re.compile(rf"({QUOTED.pattern}|[^{DELIMITERS}]+)(?=[{DELIMITERS}])")
SAMPLE_LINES = 10_000
FIX = "save it as UTF-8"
OLD_NAME = (*APP, *USER, frozenset(["old", "oldname", "oldid", "from", "name", "id"]))
CATEGORY_WORDS = frozenset(["category", "genre", "group"])

Row = tuple[int, list[str]]
"""The number of a line, and its cells."""


def read_names(path: Path) -> list[str]:
    """One name a line, which a spreadsheet may have put in quotes or before empty cells."""
    lines = (line.strip().rstrip(DELIMITERS) for line in _lines(path))
    return [_unquoted(line) for line in lines if line and not line.startswith(COMMENT)]


@dataclass(frozen=True, eq=False)
class AppMap:
    """New names for apps. A whole name wins over the patterns, and of those the first that fits."""

    names: dict[str, str]

    @cached_property
    def patterns(self) -> dict[str, str]:
        """In which `*` is any text."""
        return {old: new for old, new in self.names.items() if "*" in old}

    def get(self, app: str) -> str | None:
        fitting = (new for pattern, new in self.patterns.items() if _fits(app, pattern))
        return self.names.get(app) or next(fitting, None)

    def get_in_any_case(self, app: str) -> str | None:
        return self.names.get(app) or self._casefolded.get(app.casefold())

    @cached_property
    def _casefolded(self) -> "AppMap":
        names: dict[str, str] = {}
        for old, new in self.names.items():
            names.setdefault(old.casefold(), new)
        return AppMap(names)


def read_app_map(path: Path) -> AppMap:
    return _app_map(path, _pairs(_rows(path)))


def read_categories(path: Path) -> AppMap:
    """A header may name the columns in any order, and among others, as an app catalogue does."""
    rows = list(_without_title(_rows(path)))
    header = rows[0][1] if rows else []
    apps = [n for n, name in enumerate(header) if is_among(name, OLD_NAME)]
    kinds = [n for n, name in enumerate(header) if CATEGORY_WORDS.intersection(words(name))]
    if not (apps and kinds):
        # `_pairs` takes a header of two cells for a pair, whose category would get rows.
        has_header = len(_filled(header)) == 2 and is_among(_filled(header)[0], OLD_NAME)
        return _app_map(path, _pairs(rows[has_header:]))
    names: dict[str, str] = {}
    for app in apps:
        pairs = [(n, _filled(row[app : app + 1] + row[kinds[0] :][:1])) for n, row in rows[1:]]
        pairs = [(number, pair) for number, pair in pairs if len(pair) == 2]
        if names:
            # Two apps may share a label, so only the first column must be free of conflicts.
            pairs = list({pair[0]: (number, pair) for number, pair in reversed(pairs)}.values())
        names |= {a: c for a, c in _app_map(path, pairs).names.items() if a not in names}
    return AppMap(names)


def _app_map(path: Path, pairs: Iterable[Row]) -> AppMap:
    renamings: dict[str, str] = {}
    for number, names in pairs:
        if len(names) != 2:
            raise DataError(f"{path}, line {number}: expected an app and its new name")
        new = tidy(names[1])
        for old in sorted(forms_of(names[0])):
            if renamings.setdefault(old, new) != new:
                raise DataError(f"{path}, line {number}: {old!r} already has another name")
    return AppMap(renamings)


def read_user_map(path: Path) -> dict[str, str]:
    """By id, the id of the same person."""
    persons: dict[str, str] = {}
    for number, ids in _pairs(_rows(path)):
        if len(ids) != 2:
            raise DataError(f"{path}, line {number}: expected an id and the id that it belongs to")
        old, new = _id(ids[0], path), _id(ids[1], path)
        if persons.setdefault(old, new) != new:
            raise DataError(f"{path}, line {number}: {old!r} already belongs to another id")
    return persons


def read_ids(path: Path) -> list[str]:
    """One id a line. Remarks may follow it in further cells, so a line counts in both ways."""
    lines = read_names(path)
    first_cells = (_unquoted(cell[0]) for line in lines if (cell := FIRST_CELL.match(line)))
    return [_id(each, path) for each in (*lines, *first_cells)]


def _id(text: str, path: Path) -> str:
    """As the readers give it, also if a spreadsheet has saved the file."""
    if text[-2:-1] == "." and re.fullmatch(FLOAT, text):
        return text[:-2]
    if "+" in text and re.fullmatch(SCIENTIFIC, text):
        raise DataError(f"{path}: the id {text!r} has lost its digits; save the ids as text")
    return tidy(text)


def forms_of(name: str) -> set[str]:
    """macOS writes an accent as a character of its own."""
    return {name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)}


def _fits(name: str, pattern: str) -> bool:
    return fnmatchcase(name, re.sub(r"[?[]", r"[\g<0>]", pattern))


def _rows(path: Path) -> Iterator[Row]:
    lines = _lines(path)
    delimiter = max(DELIMITERS, key=lambda mark: sum(mark in line for line in lines[:SAMPLE_LINES]))
    for number, cells in split_rows(iter(lines), delimiter, padded=True):
        if cells is None:
            raise DataError(f"{path}, line {number}: broken quotes")
        if not is_blank(cells) and not cells[0].startswith(COMMENT):
            yield number, [cell.strip() for cell in cells]


def _pairs(rows: Iterable[Row]) -> Iterator[Row]:
    """Each row's names, without the title above them or the remarks that a header announces."""
    rows = _without_title(rows)
    start = list(islice(rows, SAMPLE_LINES))
    header = start.pop(0)[1] if start and _is_header(start[0][1]) else []
    used = [n for n, name in enumerate(header) if name and any(any(r[n : n + 1]) for _, r in start)]
    remarks = {n for n, name in enumerate(header) if name} - {*used[:2]}
    for number, cells in chain(start, rows):
        yield number, [cell for n, cell in enumerate(cells) if cell and n not in remarks]


def _without_title(rows: Iterable[Row]) -> Iterator[Row]:
    """From the first row that has two cells, if there is one."""
    rows, title = iter(rows), []
    for row in rows:
        if len(_filled(row[1])) > 1:
            return chain([row], rows)
        title.append(row)
    return iter(title)


def _is_header(cells: list[str]) -> bool:
    """Only a wide one matters: a header of two cells renames an app that no log has."""
    names = _filled(cells)
    return len(names) > 2 and is_among(names[0], OLD_NAME)


def _filled(cells: Iterable[str]) -> list[str]:
    return [cell for cell in cells if cell]


def _lines(path: Path) -> list[str]:
    """Read once, as it may be a pipe."""
    piped = str(path) == STANDARD_INPUT
    try:
        data = sys.stdin.buffer.read() if piped else storage_for(path).read_bytes(path)
        text = data.decode(detect_encoding(data, str(path), FIX))
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeError as error:
        raise DataError(f"{path} is not text; {FIX}") from error
    return [line.removeprefix("\ufeff") for line in StringIO(text, newline=None)]


def _unquoted(line: str) -> str:
    return match[1].replace('""', '"') if (match := QUOTED.fullmatch(line)) else line
