"""A failure or a kill at any write leaves the old store or the new one, and the next run heals."""

import errno
import itertools
import multiprocessing
import os
import resource
import shutil
import signal
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest

from appusage_cli.core.ingestion import ingest
from appusage_cli.core.readers.settings import Reading
from appusage_cli.core.store import parquet
from appusage_cli.core.store.settings import Forgetting
from appusage_cli.core.store.store import Store, is_store
from appusage_cli.core.util.errors import DataError
from appusage_cli.core.util.workers import Resources
from tests.released import V1
from tests.store import contents, day_of, events, in_order, scanned, start

WRITES = [
    (Path, "write_bytes"),
    (pq.ParquetWriter, "write_table"),
    (parquet, "file_checksum"),
    (os, "fsync"),
    (Path, "replace"),
]


@contextmanager
def before_each_write(action):
    def spied(name, real):
        def write(*arguments, **options):
            action(name, arguments[0])
            return real(*arguments, **options)

        return write

    with pytest.MonkeyPatch.context() as patch:
        for owner, name in WRITES:
            patch.setattr(owner, name, spied(name, getattr(owner, name)))
        yield


def at_write(number, fault):
    writes = itertools.count()
    return before_each_write(lambda *_: next(writes) == number and fault())


def full_disk(number, change):
    """Run the change with a fault at one write, and say whether it got that far."""

    def fail():
        raise OSError(errno.ENOSPC, "full")

    try:
        with at_write(number, fail):
            change()
    except DataError as error:
        assert "No space left on device" in str(error)
        return True
    return False


def kill(number, change):
    def doomed():
        with at_write(number, lambda: os.kill(os.getpid(), signal.SIGKILL)):
            change()

    process = multiprocessing.get_context("fork").Process(target=doomed)
    process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return bool(process.exitcode)


# The days that the store has, whether a file is added, and the options.
CHANGES = {
    "first ingest": ([], True, Reading(), Forgetting()),
    "new column": ([1], True, Reading(keep=("plan",)), Forgetting()),
    "forget": ([1, 2], False, Reading(), Forgetting(("ben",), "2025-03-02")),
}


def seen(store):
    return events(store) if is_store(store) else []


@pytest.mark.parametrize(
    "name, fault", [*((name, kill) for name in CHANGES), ("new column", full_disk)]
)
def test_a_fault_at_each_write(add, write_log, store, tmp_path, name, fault):
    days, adds, reading, forgetting = CHANGES[name]
    for day in days:
        add(day_of(day))
    log = write_log([(*row, "pro") for row in day_of(3)], header=("user", "app", "time", "plan"))
    old = in_order(row for day in days for row in day_of(day))
    new = in_order(old + day_of(3)) if adds else day_of(2, ["ana"])
    outcomes = []
    for number in itertools.count():
        copy = tmp_path / f"copy{number}"
        if days:
            shutil.copytree(store, copy)

        def change(copy=copy):
            ingest([log] * adds, copy, reading, forgetting, Resources(jobs=1))

        if not fault(number, change):
            break
        outcomes.append(seen(copy))
        if forgetting:
            assert scanned(copy) == outcomes[-1]
        if days and adds:
            # Other readers see a committed file once it has its name.
            unnamed = any(s.path.suffix == ".tmp" for s in Store.read(copy).segments[days[-1] :])
            assert len(pd.read_parquet(copy)) == len(old if unnamed else outcomes[-1])
        # Once a change is committed, any run finishes it.
        if outcomes[-1] == new:
            ingest([], copy, Reading(), Forgetting(), Resources(jobs=1))
        else:
            change()
        frame = pd.read_parquet(copy)
        assert in_order(zip(frame.user, frame.app, frame.time.astype(str), strict=True)) == new
        assert ("plan" in frame) == bool(reading.keep)
        assert not list(copy.glob("*.tmp"))
    committed = outcomes.index(new)
    assert committed > 0
    assert outcomes == [old] * committed + [new] * (len(outcomes) - committed)


@pytest.mark.parametrize("fault", [kill, full_disk])
def test_a_fault_in_the_first_commit_on_a_version_1_store(write_log, tmp_path, fault):
    added = [("zoë", "Mail", "2025-04-01 08:00:00")]
    old, log, outcomes = events(V1 / "store"), write_log(added), []
    for number in itertools.count():
        copy = shutil.copytree(V1 / "store", tmp_path / f"copy{number}")

        def change(copy=copy):
            ingest([log], copy, Reading(), Forgetting(), Resources(jobs=1))

        if not fault(number, change):
            break
        outcomes.append(events(copy))
        change()
        assert events(copy) == old + added
        assert len(pd.read_parquet(copy)) == len(old + added)
    committed = outcomes.index(old + added)
    assert committed > 0
    assert outcomes == [old] * committed + [old + added] * (len(outcomes) - committed)


def test_every_rename_is_on_disk_before_success_is_reported(add, store):
    steps = []

    def log(name, subject):
        if name in ("fsync", "replace"):
            steps.append((name, os.stat(subject).st_ino))  # noqa: PTH116

    with before_each_write(log):
        add(day_of(1))
    renames = [at for at, (name, _) in enumerate(steps) if name == "replace"]
    assert len(renames) == 3
    assert steps[0] == ("fsync", store.parent.stat().st_ino)
    for at in renames:
        assert steps[at - 1] == ("fsync", steps[at][1])
        assert steps[at + 1] == ("fsync", store.stat().st_ino)


def test_a_write_that_the_system_refuses(add, write_log, store):
    add(day_of(1))
    before, log = contents(store), write_log(day_of(2, map(str, range(3000))))

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))

    process = start("ingest", log, "--store", store, preexec_fn=limit)
    error = process.communicate()[1]
    assert (process.returncode, error.count("\n")) == (1, 1)
    assert "File too large" in error
    assert contents(store) == before
