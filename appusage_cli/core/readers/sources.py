"""From the paths that a user types to plain files: folders, globs, pipes and archives."""

import gzip
import os
import re
import shutil
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path, PurePath, PurePosixPath
from tempfile import NamedTemporaryFile
from typing import IO

from appusage_cli.core.readers import limits
from appusage_cli.core.storage import STANDARD_INPUT, PathLike, storage_for
from appusage_cli.core.util.errors import DataError, require
from appusage_cli.core.util.feedback import note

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
    path: str | None
    """Where its storage has it. None for standard input."""

    @property
    def is_file(self) -> bool:
        """False for a pipe, which can be read only once."""
        return self.path is not None and storage_for(self.path).is_file(self.path)


def expand(paths: Iterable[PathLike]) -> list[Source]:
    """Files in the order given, with folders and globs in order of name, and each file once."""
    sources: dict[str | None, Source] = {}
    for given in (os.fspath(path) for path in paths):
        if given == STANDARD_INPUT:
            sources[None] = Source(given, None)
            continue
        require(given, "the name of a log is empty")
        for name in _files(given):
            sources.setdefault(str(storage_for(name).resolve(name)), Source(shown(name), name))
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
    if not (matches := storage_for(given).matching(given)):
        raise DataError(f"{shown(given)}: no such file or folder")
    files = [file for match in matches for file in _walk(match, frozenset())]
    if not files:
        note(f"{shown(given)} holds no files")
    return files


def _walk(path: str, above: frozenset[str]) -> Iterator[str]:
    storage = storage_for(path)
    if not storage.is_folder(path):
        yield path if "://" in path else str(PurePath(path))
        return
    if (folder := str(storage.resolve(path))) in above:
        return
    entries = [str(entry) for entry in storage.entries(path)]
    if any(PurePath(entry).name == STORE_MARKER for entry in entries):
        raise DataError(f"{shown(path)} is a store; name it on its own, as its own argument")
    for entry in filter(may_be_log, entries):
        yield from _walk(entry, above | {folder})


BLOCK = 2**20
DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile, tarfile.TarError)
UNREAD = {
    b"\x28\xb5\x2f\xfd": "compressed with zstd; unpack it into a pipe and pass -",
    b"\xfd7zXZ": "compressed with xz; unpack it into a pipe and pass -",
    b"BZh9": "compressed with bzip2; unpack it into a pipe and pass -",
    b"\xd0\xcf\x11\xe0": "a spreadsheet; save it as CSV",
}


@dataclass(frozen=True)
class File:
    """Plain bytes on this machine, which can be read more than once."""

    name: str
    path: Path
    origin: str | None = None
    """The source's path, unless this came out of an archive."""

    def companion(self, ending: str, scratch: Path) -> Path | None:
        """The file beside this one whose name has a further `ending`."""
        source = Source(self.name + ending, self.origin and self.origin + ending)
        return local_file(source, scratch).path if source.is_file else None

    def start(self, size: int) -> bytes:
        with self.path.open("rb") as stream:
            return stream.read(size)


def unpack(source: Source, scratch: Path) -> list[File]:
    """The files in a source. An archive's only file goes by the archive's name."""
    try:
        file = local_file(source, scratch)
        room = limits.ARCHIVE_ALLOWANCE + limits.ARCHIVE_GROWTH * file.path.stat().st_size
        files = list(_Unpacker(scratch, room).files(file, depth=0))
    except DAMAGE as error:
        raise DataError(f"{source.name} is damaged or cut short: {error}") from error
    except OSError as error:
        raise DataError(f"cannot read {source.name}: {error.strerror or error}") from error
    return [replace(files[0], name=source.name)] if len(files) == 1 else files


def local_file(source: Source, scratch: Path) -> File:
    """The one place where a source becomes a file here. What is not one already is copied."""
    if source.path and Path(source.path).is_file():
        return File(source.name, Path(source.path).absolute(), source.path)
    with NamedTemporaryFile(dir=scratch, delete=False) as target:
        if source.path is None:
            shutil.copyfileobj(sys.stdin.buffer, target, BLOCK)
        else:
            with storage_for(source.path).open(source.path) as stream:
                shutil.copyfileobj(stream, target, BLOCK)
    return File(source.name, Path(target.name), source.path)


@dataclass
class _Unpacker:
    scratch: Path
    room: int

    def files(self, file: File, depth: int) -> Iterator[File]:
        members = _members(file)
        if members is None:
            yield file
            return
        if depth == limits.ARCHIVE_DEPTH:
            raise DataError(f"{file.name} has archives nested more than {depth} deep")
        for name, stream in members:
            yield from self.files(self._copy(name, stream), depth + 1)
        if depth:
            file.path.unlink()

    def _copy(self, name: str, stream: IO[bytes] | gzip.GzipFile) -> File:
        with stream, NamedTemporaryFile(dir=self.scratch, delete=False) as target:
            while block := stream.read(BLOCK):
                self.room -= target.write(block)
                if self.room < 0:
                    raise DataError(
                        f"{name} unpacks to over {limits.ARCHIVE_GROWTH} times its size; "
                        "if that is right, unpack it first"
                    )
        return File(name, Path(target.name))


def _members(file: File) -> Iterator[tuple[str, IO[bytes] | gzip.GzipFile]] | None:
    start = file.start(265)
    if start.startswith(b"\x1f\x8b"):
        return iter([(file.name, gzip.GzipFile(file.path))])
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return _zip_members(file)
    if start[257:] in (b"ustar\x0000", b"ustar  \0"):
        return _tar_members(file)
    for magic, kind in UNREAD.items():
        if start.startswith(magic):
            raise DataError(f"{file.name} is {kind}")
    return None


def _zip_members(file: File) -> Iterator[tuple[str, IO[bytes]]]:
    with zipfile.ZipFile(file.path) as archive:
        if {"[Content_Types].xml", "content.xml"} & set(archive.namelist()):
            raise DataError(f"{file.name} is a spreadsheet; save it as CSV")
        for entry in sorted(archive.infolist(), key=lambda entry: entry.filename):
            if not entry.is_dir() and (name := _log_name(file, entry.filename)):
                try:
                    yield name, archive.open(entry)
                except RuntimeError as error:
                    raise DataError(
                        f"{name} is encrypted or oddly compressed; unpack it first"
                    ) from error


def _tar_members(file: File) -> Iterator[tuple[str, IO[bytes]]]:
    with tarfile.open(file.path, "r:") as archive:
        for entry in sorted(archive, key=lambda entry: entry.name):
            name = _log_name(file, entry.name) if entry.isfile() else None
            if name and (stream := archive.extractfile(entry)):
                yield name, stream


def _log_name(archive: File, member: str) -> str | None:
    path = PurePosixPath(shown(member).lstrip("/"))
    if path.name == STORE_MARKER:
        raise DataError(f"{archive.name} holds a store; unpack it and name its folder")
    if path.name.endswith(".db-wal"):
        raise DataError(f"{archive.name} holds a database's newest rows apart; unpack it first")
    name = f"{archive.name}/{path}"
    return name if "__MACOSX" not in path.parts and may_be_log(name) else None
