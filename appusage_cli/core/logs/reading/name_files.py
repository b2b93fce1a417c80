"""The small files of app names that options take: lists, and maps from old names to new."""

import re
import unicodedata
from io import StringIO
from pathlib import Path

from appusage_cli.core.base.errors import DataError
from appusage_cli.core.logs.reading.formats.csv_rows import DELIMITERS, split_rows
from appusage_cli.core.logs.reading.formats.encoding import encoding_of

COMMENT = "# "
QUOTED = re.compile(r'"((?:[^"]|"")+)"')
FIX = "save it as UTF-8"


def read_names(path: Path) -> list[str]:
    """One name a line, which a spreadsheet may have put in quotes."""
    lines = (line.strip() for line in _lines(path))
    return [_unquoted(line) for line in lines if line and not line.startswith(COMMENT)]


def read_renamings(path: Path) -> dict[str, str]:
    lines, renamings = _lines(path), dict[str, str]()
    delimiter = max(DELIMITERS, key=lambda mark: sum(mark in line for line in lines))
    for number, cells in split_rows(iter(lines), delimiter, padded=True):
        names = [name for cell in cells or () if (name := cell.strip())]
        if cells is not None and (not names or names[0].startswith(COMMENT)):
            continue
        if len(names) != 2:
            raise DataError(f"{path}, line {number}: expected an app and its new name")
        for old in forms_of(names[0]):
            if renamings.setdefault(old, names[1]) != names[1]:
                raise DataError(f"{path}, line {number}: {old!r} already has another name")
    return renamings


def forms_of(name: str) -> set[str]:
    """macOS writes an accent as a character of its own."""
    return {name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)}


def _lines(path: Path) -> list[str]:
    """Read once, as it may be a pipe."""
    try:
        data = Path(path).read_bytes()
        text = data.decode(encoding_of(data, str(path), FIX))
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeError as error:
        raise DataError(f"{path} is not text; {FIX}") from error
    return [line.removeprefix("\ufeff") for line in StringIO(text, newline=None)]


def _unquoted(line: str) -> str:
    return match[1].replace('""', '"') if (match := QUOTED.fullmatch(line)) else line
