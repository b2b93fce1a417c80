"""The store's two locks. The system releases them however a process ends.

Writers take turns on one. Readers share the other, which only the rewriting of files takes from
them: a plain ingest adds a file, and so never waits for a reader.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from appusage_cli.core.base.feedback import note

WRITERS, READERS = ".lock", ".readers"


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    waiting = f"waiting for another ingest into {folder}"
    with _locked(folder / WRITERS, os.O_RDWR | os.O_CREAT, fcntl.LOCK_EX, waiting):
        if not (folder / READERS).exists():
            (folder / READERS).touch()
        yield


def reading(folder: Path) -> AbstractContextManager[None]:
    """It needs no right to write, and does without the lock in a copy that lacks hidden files."""
    if not (folder / READERS).exists():
        return nullcontext()
    waiting = f"waiting while {folder} is rewritten"
    return _locked(folder / READERS, os.O_RDONLY, fcntl.LOCK_SH, waiting)


def rewriting(folder: Path) -> AbstractContextManager[None]:
    waiting = f"waiting for the commands that are reading {folder}"
    return _locked(folder / READERS, os.O_RDWR, fcntl.LOCK_EX, waiting)


@contextmanager
def _locked(path: Path, flags: int, kind: int, waiting: str) -> Iterator[None]:
    descriptor = os.open(path, flags, 0o666)
    try:
        try:
            fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
        except BlockingIOError:
            note(waiting)
            fcntl.flock(descriptor, kind)
        yield
    finally:
        os.close(descriptor)
