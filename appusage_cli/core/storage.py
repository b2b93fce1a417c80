"""Every listing, read, commit and lock of a user's files goes through a `Storage`.

Only private scratch files, which are always on this machine, are opened without it.
"""

from __future__ import annotations

import fcntl
import glob
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

from appusage_cli.core.util.errors import DataError, SettingError, require
from appusage_cli.core.util.feedback import note

if TYPE_CHECKING:
    from pyarrow.parquet import ParquetFile

PathLike = str | os.PathLike[str]

STANDARD_INPUT = "-"
# pandas and DuckDB both pass over such a name when they read a folder.
DRAFT_NAME = re.compile(r"\.[0-9a-f]{16}\.tmp")

# `Path` leaves one slash of the two.
ADDRESS = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+):/")

SCRATCH_PREFIX = "appusage-"
# Made once the folder is locked, so a marked folder that is not locked has lost its process.
# It names the host, since a lock on a folder does not reach across a network.
SCRATCH_MARKER = f".appusage-scratch-{os.uname().nodename}"


class Access(NamedTuple):
    """Who, beside its owner, may read a file."""

    group: int
    by_group: bool
    by_others: bool

    def allows(self, group: int) -> int:
        """The permissions that a file of `group` may have, to let nobody else in."""
        by_group = self.by_group if group == self.group else self.by_others
        return stat.S_IRWXU | stat.S_IRWXG * by_group | stat.S_IRWXO * self.by_others


_input_access: ContextVar[frozenset[Access]] = ContextVar("input_access", default=frozenset())


class Storage:
    """The local file system."""

    def exists(self, path: PathLike) -> bool:
        return Path(path).exists()

    def is_file(self, path: PathLike) -> bool:
        """False for a pipe, which can be read only once."""
        return Path(path).is_file()

    def is_folder(self, path: PathLike) -> bool:
        return Path(path).is_dir()

    def size(self, path: PathLike) -> int:
        return Path(path).stat().st_size

    def resolve(self, path: PathLike) -> Path:
        """The one name that all names of a file lead to."""
        try:
            return Path(path).resolve()
        except RuntimeError:
            raise DataError(f"{path} is a loop of symbolic links") from None

    def entries(self, folder: PathLike) -> list[Path]:
        return sorted(Path(folder).iterdir())

    def matching(self, pattern: str) -> list[str]:
        """A real name wins over a pattern, so that `x[1].csv` is not `x1.csv`."""
        if self.exists(pattern):
            return [pattern]
        return sorted(glob.glob(pattern, recursive=True))  # noqa: PTH207

    def access(self, path: Path) -> set[Access]:
        """Of a file, or of a folder and all that it shows. A pipe says nothing of its data."""
        try:
            status = path.stat()
            inside = self.entries(path) if stat.S_ISDIR(status.st_mode) else []
        except OSError:
            return set()
        mode = status.st_mode
        if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
            return set()
        found = {Access(status.st_gid, bool(mode & stat.S_IRGRP), bool(mode & stat.S_IROTH))}
        for entry in inside:
            if not (entry.name.startswith(".") or (entry.is_symlink() and entry.is_dir())):
                found |= self.access(entry)
        return found

    def open(self, path: PathLike) -> BinaryIO:
        return Path(path).open("rb")

    def read_bytes(self, path: PathLike) -> bytes:
        with self.open(path) as file:
            return file.read()

    def open_parquet(self, path: PathLike, **options: Any) -> ParquetFile:
        from pyarrow.parquet import ParquetFile

        return ParquetFile(Path(path).absolute(), **options)

    @contextmanager
    def atomic_write(self, path: PathLike) -> Iterator[Path]:
        """Yield a private draft, which takes the place of `path` if the block succeeds."""
        target = self.resolve(path)
        with write_errors(path):
            draft = self.new_draft(target.parent)
            try:
                yield draft
                self.publish(draft, target)
            finally:
                draft.unlink(missing_ok=True)

    def new_draft(self, folder: Path) -> Path:
        """An empty file that only its owner can read."""
        draft = folder / f".{os.urandom(8).hex()}.tmp"
        draft.touch(mode=0o600, exist_ok=False)
        return draft

    def publish(self, draft: Path, target: Path, like: Path | None = None) -> None:
        """Rename a draft, for good. It gets the permissions of `like`, or else of the file that it
        replaces, within those of the logs: see `no_more_readable_than`."""
        like = like or target
        mode = stat.S_IMODE(like.stat().st_mode) if like.exists() else 0o666 & ~_umask()
        group = draft.stat().st_gid
        for access in _input_access.get():
            mode &= access.allows(group)
        self.sync(draft)
        draft.chmod(mode)
        draft.replace(target)
        # A drop box may be written to, but not opened.
        with suppress(PermissionError):
            self.sync(target.parent)

    def sync(self, path: Path) -> None:
        """Wait until a file's bytes, or a folder's entries, are on the disk."""
        with _descriptor(path, os.O_RDONLY) as descriptor:
            os.fsync(descriptor)

    def remove(self, path: Path) -> None:
        path.unlink()

    def make_folder(self, folder: Path) -> None:
        if not folder.exists():
            self.make_folder(folder.absolute().parent)
            folder.mkdir(exist_ok=True)
            self.sync(folder.absolute().parent)

    @contextmanager
    def lock(self, path: Path, *, shared: bool = False, waiting: str = "") -> Iterator[None]:
        """Hold a lock, which the system releases however the process ends.

        A shared lock needs no right to write, and does without a lock file that is missing, as in
        a copy that lacks hidden files. `waiting` is noted if another process holds the lock.
        """
        if shared and not path.exists():
            yield
            return
        kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        with _descriptor(path, os.O_RDONLY if shared else os.O_RDWR | os.O_CREAT) as descriptor:
            try:
                fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
            except BlockingIOError:
                if waiting:
                    note(waiting)
                fcntl.flock(descriptor, kind)
            yield

    def is_locked(self, path: Path) -> bool:
        with _descriptor(path, os.O_RDWR) as descriptor:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    def make_lock(self, path: Path) -> None:
        """Make a lock's file, so that those who cannot write can share it."""
        if not path.exists():
            path.touch()


def storage_for(path: PathLike) -> Storage:
    """The storage that holds a path."""
    if scheme := ADDRESS.match(os.fspath(path)):
        raise SettingError(f"{path}: {scheme[1]}:// addresses are not supported; name a local path")
    return Storage()


def atomic_write(path: PathLike) -> AbstractContextManager[Path]:
    return storage_for(path).atomic_write(path)


@contextmanager
def no_more_readable_than(inputs: Iterable[PathLike]) -> Iterator[None]:
    """Keep what is published within the block from anyone who cannot read all of the inputs."""
    found = (storage_for(path).access(path) for path in _resolved(inputs))
    outer = _input_access.set(_input_access.get().union(*found))
    try:
        yield
    finally:
        _input_access.reset(outer)


@contextmanager
def write_errors(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise DataError(f"cannot write {path}: {cause}") from error


def check_outputs(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike]) -> None:
    """Refuse, before any work, an output that cannot be written or would replace an input."""
    wanted = [output for output in outputs if output]
    sources = list(_resolved(inputs)) if wanted else []
    taken: set[Path] = set()
    for output in wanted:
        storage = storage_for(output)
        target = storage.resolve(output)
        require(target not in taken, f"{output} is named for two outputs")
        for source in sources:
            require(target != source, f"{output} is also an input; choose another output")
            require(
                source not in target.parents,
                f"{output} is inside an input folder; choose another output",
            )
        require(
            storage.is_file(target) or not storage.exists(target),
            f"{output} is not a file that can be replaced",
        )
        if not storage.is_folder(target.parent):
            raise DataError(f"cannot write {output}: its folder does not exist")
        taken.add(target)


def is_utf8(text: object) -> bool:
    """False for an argument or a path with bytes of another encoding, which SQL cannot hold."""
    return not re.search(r"[\ud800-\udfff]", str(text))


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private folder under TMPDIR, which does not outlast the next run even after a kill."""
    _remove_abandoned_scratch()
    with tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX) as name, _claim(Path(name)):
        Path(name, SCRATCH_MARKER).touch()
        yield Path(name).absolute()


def _remove_abandoned_scratch() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{SCRATCH_PREFIX}*"):
        with suppress(OSError):
            if folder.lstat().st_uid == os.getuid() and (folder / SCRATCH_MARKER).exists():
                with _claim(folder):
                    shutil.rmtree(folder)


@contextmanager
def _claim(folder: Path) -> Iterator[None]:
    with _descriptor(folder, os.O_RDONLY) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield


@contextmanager
def _descriptor(path: Path, flags: int) -> Iterator[int]:
    descriptor = os.open(path, flags, 0o666)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _resolved(inputs: Iterable[PathLike]) -> Iterator[Path]:
    for given in map(os.fsdecode, inputs):
        storage = storage_for(given)
        for name in storage.matching(given) or [given]:
            yield storage.resolve("/dev/stdin" if name == STANDARD_INPUT else name)


def _umask() -> int:
    # It can only be read by setting it. Meanwhile it errs on the private side.
    mask = os.umask(0o077)
    os.umask(mask)
    return mask
