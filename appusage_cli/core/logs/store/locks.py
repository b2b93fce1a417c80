"""The store's two locks. The system releases them however a process ends.

Writers take turns on a lock file. Readers share a lock on the folder, which only the rewriting of
files takes from them: a plain ingest adds a file, and so never waits for a reader.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from appusage_cli.core.base.feedback import note

LOCK = ".lock"


def writing(folder: Path) -> AbstractContextManager[None]:
    waiting = f"waiting for another ingest into {folder}"
    return _locked(folder / LOCK, os.O_RDWR | os.O_CREAT, fcntl.LOCK_EX, waiting)


def reading(folder: Path) -> AbstractContextManager[None]:
    return _locked(folder, os.O_RDONLY, fcntl.LOCK_SH, f"waiting while {folder} is rewritten")


def rewriting(folder: Path) -> AbstractContextManager[None]:
    waiting = f"waiting for the commands that are reading {folder}"
    return _locked(folder, os.O_RDONLY, fcntl.LOCK_EX, waiting)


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
