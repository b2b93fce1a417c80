"""Private folders for the files of one run."""

from __future__ import annotations

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

from appusage_cli.core.storage.local import open_descriptor, write_errors

COPY_BYTES = 2**24
SCRATCH_PREFIX = "appusage-"
# Made once the folder is locked, so a marked folder that is not locked has lost its process.
# It names the host, since a lock on a folder does not reach across a network.
SCRATCH_MARKER = f".appusage-scratch-{os.uname().nodename}"

_scratch_folders: ContextVar[tuple[Path, ...]] = ContextVar("scratch_folders", default=())


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private folder under TMPDIR, which does not outlast the next run even after a kill."""
    _remove_abandoned_scratch()
    with tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX) as name, _claim(Path(name)):
        Path(name, SCRATCH_MARKER).touch()
        _scratch_folders.set((*_scratch_folders.get(), folder := Path(name).absolute()))
        try:
            yield folder
        finally:
            _scratch_folders.set(tuple(each for each in _scratch_folders.get() if each != folder))


def current_scratch() -> Path:
    """The oldest scratch folder that is open, which outlasts the others."""
    return _scratch_folders.get()[0]


def copy_to_scratch(source: BinaryIO, name: str) -> Path:
    copy = current_scratch() / os.urandom(8).hex() / name
    with write_errors(copy):
        copy.parent.mkdir()
        target = copy.open("wb")
    # Reading stands apart, since a source that has gone is no failed write.
    with target:
        while block := source.read(COPY_BYTES):
            with write_errors(copy):
                target.write(block)
                target.flush()
    return copy


def _remove_abandoned_scratch() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{SCRATCH_PREFIX}*"):
        with suppress(OSError):
            if folder.lstat().st_uid == os.getuid() and (folder / SCRATCH_MARKER).exists():
                with _claim(folder):
                    shutil.rmtree(folder)


@contextmanager
def _claim(folder: Path) -> Iterator[None]:
    with open_descriptor(folder, os.O_RDONLY) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
