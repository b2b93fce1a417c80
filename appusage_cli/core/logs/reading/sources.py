"""From the paths that a user types to the files that they mean."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath

from appusage_cli.core.base.errors import DataError, require
from appusage_cli.core.base.feedback import note
from appusage_cli.core.base.files import STANDARD_INPUT, PathLike, matching

STORE_MARKER = "_meta.json"

# Passed over in a folder or an archive, though read when named outright.
BOOKKEEPING = ("_success", "_metadata", "_common_metadata", "__macosx", "thumbs.db", "desktop.ini")
SIDE_FILES = ("-wal", "-shm", "-journal", ".crc", "~")
DOCUMENTS = (".md", ".pdf", ".html", ".png", ".jpg", ".svg", ".py", ".sh", ".ipynb")
ENDINGS = re.compile(
    r"(\.(csv|tsv|txt|log|jsonl?|ndjson|parquet|db|sqlite|gz|tgz|tar|zip))+$", re.I
)


@dataclass(frozen=True)
class Source:
    name: str
    """What messages and tallies call it."""
    path: Path | None
    """None for standard input."""


def expand(paths: Iterable[PathLike]) -> list[Source]:
    """Files in the order given, with folders and globs in order of name, and each file once."""
    sources: dict[str | None, Source] = {}
    for given in (os.fspath(path) for path in paths):
        if given == STANDARD_INPUT:
            sources[None] = Source(given, None)
            continue
        require(given, "the name of a log is empty")
        for name in _files(given):
            sources.setdefault(os.path.realpath(name), Source(shown(name), Path(name)))
    return list(sources.values())


def shown(name: str) -> str:
    """A file's name as valid text, whatever bytes it is made of."""
    return os.fsencode(name).decode(errors="backslashreplace")


def stem(path: PathLike) -> str:
    """A file's name without endings such as `.csv.gz`."""
    name = PurePath(path).name
    return ENDINGS.sub("", name) or name


def may_be_log(entry: str) -> bool:
    """Whether to read something that was met in a folder or an archive."""
    name = PurePath(entry).name.lower()
    if name.startswith(".") or name in BOOKKEEPING or name.endswith(SIDE_FILES):
        return False
    if name.endswith(DOCUMENTS) or name.startswith(("readme", "license", "licence")):
        note(f"{shown(entry)} is not a log and was passed over")
        return False
    return True


def _files(given: str) -> list[str]:
    if not (matches := matching(given)):
        raise DataError(f"{shown(given)}: no such file or folder")
    files = [file for match in matches for file in _walk(Path(match), frozenset())]
    if not files:
        note(f"{shown(given)} holds no files")
    return files


def _walk(path: Path, above: frozenset[Path]) -> Iterator[str]:
    if not path.is_dir():
        yield str(path)
    elif (path / STORE_MARKER).exists():
        raise DataError(f"{shown(str(path))} is a store; name it on its own, as its own argument")
    elif (folder := path.resolve()) not in above:
        for entry in sorted(path.iterdir()):
            if may_be_log(str(entry)):
                yield from _walk(entry, above | {folder})
