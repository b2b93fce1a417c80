"""A store in a bucket keeps the promises of one on a disk."""

import copy
import io
import itertools
import subprocess
import sys
import threading

import pandas as pd
import pyarrow.parquet as pq
import pytest

from appusage_cli import core
from appusage_cli.core.dataset.dataset import Dataset
from tests.project import ROOT
from tests.released import V1
from tests.store import events

SERVICE = ROOT / "sample_data/service.csv"
INGEST = [sys.executable, "-m", "appusage_cli", "ingest", "--store"]


@pytest.fixture
def night(write_log):
    def write(day):
        rows = [(user, "Mail", f"2025-03-{day:02} 08:00:01") for user in ("ana", "ben")]
        return write_log(rows, f"night{day}.csv")

    return write


def users_in(bucket):
    """Of every object that holds rows, hidden or not."""
    files = [data for data in bucket.contents().values() if data.startswith(b"PAR1")]
    tables = [pq.read_table(io.BytesIO(data)) for data in files]
    return {user for t in tables if "user" in t.column_names for user in t["user"].to_pylist()}


def is_commit(request):
    return request.command == "PUT" and request.path.endswith("/_meta.json")


def test_it_gives_the_tables_of_its_files_and_can_be_copied_to_a_disk(cli, bucket, tmp_path):
    store = bucket / "data/store"
    assert cli.rows("ingest", SERVICE, "--store", store)[0]["added"]
    assert not cli.rows("ingest", SERVICE, "--store", f"{store}/")[0]["added"]
    for call in ["tcw"], ["tcw", "--totals", "--since", "2025-03-01"], ["mine"]:
        assert cli.rows(*call, store) == cli.rows(*call, SERVICE)
    copy = bucket.download("data/store/", tmp_path / "copy")
    assert len(pd.read_parquet(copy)) == len(events(copy)) == len(events(SERVICE))


def test_a_store_of_version_1_opens_and_grows(cli, bucket, night):
    for file in (V1 / "store").iterdir():
        bucket.put(f"store/{file.name}", file.read_bytes())
    assert events(bucket / "store") == events(V1 / "store")
    assert cli.rows("ingest", night(28), "--store", bucket / "store")[0]["added"] == 1


def test_forgetting_erases_and_undo_takes_back(cli, bucket, night):
    store = bucket / "store"
    for day in 1, 2:
        cli("ingest", night(day), "--store", store)
    bucket.put("store/.0123456789abcdef.tmp", next(iter(bucket.contents("store/ingest").values())))
    cli("ingest", "--store", store, "--forget", "ben")
    assert users_in(bucket) == {"ana"}
    cli("ingest", "--store", store, "--undo", 1)
    assert events(store) == [("ana", "Mail", "2025-03-02 08:00:01")]
    assert [row["ingest"] for row in cli.rows("ingest", "--store", store, "--list")] == [2]


def test_forgetting_says_what_a_versioned_bucket_keeps(cli, bucket, night):
    enabled = {"Status": "Enabled"}
    bucket.client.put_bucket_versioning(Bucket=bucket.name, VersioningConfiguration=enabled)
    assert not cli("ingest", night(1), "--store", bucket / "store", "--quiet").stderr
    said = cli("ingest", "--store", bucket / "store", "--forget", "ben", "--quiet").stderr
    assert "old versions" in said


@pytest.mark.parametrize("condition", ["If-Match", "If-None-Match"])
def test_a_server_that_ignores_conditions_is_refused(cli, bucket, relay, night, condition):
    relay.meddle = lambda request: condition in request.headers and request.answer(200, {}, b"")
    error = cli.error("ingest", night(1), "--store", bucket / "store")
    assert "ignores conditional writes" in error
    assert not users_in(bucket)


def test_a_prefix_with_other_objects_is_refused(cli, bucket, night):
    bucket.put("store/notes.txt", b"mine")
    assert "not a store" in cli.error("ingest", night(1), "--store", bucket / "store", status=2)


def test_a_changed_byte_is_noticed(cli, bucket, night):
    cli("ingest", night(1), "--store", bucket / "store")
    [(key, data)] = bucket.contents("store/ingest").items()
    bucket.put(key, data[:20] + bytes([data[20] ^ 1]) + data[21:])
    assert f"{bucket / key} is damaged" in cli.error("tcw", bucket / "store")


def test_ingests_at_once_all_land(bucket, relay, night):
    logs, gate = [night(day) for day in range(1, 4)], threading.Barrier(3)
    commits = itertools.count()

    def all_try_to_commit_together(request):
        if is_commit(request) and next(commits) < len(logs):
            gate.wait(60)

    relay.meddle = all_try_to_commit_together
    call = [*INGEST, bucket / "store"]
    processes = [subprocess.Popen([*call, log], stdout=subprocess.DEVNULL) for log in logs]
    assert [process.wait() for process in processes] == [0] * len(logs)
    assert events(bucket / "store") == events(*logs)
    assert not [key for key in bucket.contents() if key.endswith(".tmp")]


def test_an_ingest_that_loses_to_a_forgetting_keeps_the_user_out(bucket, relay, night):
    store, turns = bucket / "store", itertools.count()
    core.ingest(night(1), store)

    def forget_first(request):
        if is_commit(request) and not next(turns):
            core.ingest([], store, forget="ben")

    relay.meddle = forget_first
    assert core.ingest(night(2), store)["added"].to_pylist() == [1]
    assert users_in(bucket) == {"ana"}


@pytest.mark.parametrize("others", [0, 1])
def test_a_commit_whose_answer_is_lost_counts_once(bucket, relay, night, others):
    store, turns = bucket / "store", itertools.count()

    def lose_the_answer(request):
        if is_commit(request) and not next(turns):
            request.forward()
            if others:
                core.ingest(night(2), store)
            return request.hang_up()
        return False

    relay.meddle = lose_the_answer
    assert core.ingest(night(1), store)["added"].to_pylist() == [2]
    assert len(core.list_ingests(store)) == 1 + others


def test_a_write_that_lands_after_it_was_refused_finds_its_files(bucket, relay, night):
    """The library sends a write again, and the server says 409 while the first is under way."""
    store, held = bucket / "store", []

    def land_late(request):
        if is_commit(request) and not held:
            held.append(copy.copy(request))
            return request.refuse(409, "ConditionalRequestConflict")
        if len(held) == 1 and request.command == "PUT":
            held.append(held[0].forward())
        return False

    relay.meddle = land_late
    core.ingest(night(1), store)
    assert held[1][0] == 200
    assert events(store) == events(night(1))


def test_a_reader_sees_one_version(bucket, relay, night):
    store, turns = bucket / "store", itertools.count()
    for day in 1, 2:
        core.ingest(night(day), store)

    def forget_between_two_files(request):
        if request.command == "GET" and "/ingest-" in request.path and next(turns) == 1:
            subprocess.run([*INGEST, store, "--forget", "ben", "--quiet"], check=True)

    relay.meddle = forget_between_two_files
    with Dataset([store]) as dataset:
        [shard] = dataset.shards()
        core.ingest([], store, forget="ana")
        assert shard.events()["user"].to_pylist() == ["ana", "ana"]


def test_a_change_that_is_cut_off_at_any_write_is_all_or_nothing(bucket, relay, night, tmp_path):
    before = events(night(1))
    after = [event for event in events(night(1), night(2)) if event[0] == "ana"]
    outcomes = []
    for writes in itertools.count(3):
        store, left = bucket / f"store{writes}", [writes]
        relay.meddle = lambda request: False
        core.ingest(night(1), store)

        def cut_off(request, left=left):
            left[0] -= request.command in ("PUT", "DELETE")
            return left[0] < 0 and request.refuse(403, "AccessDenied")

        relay.meddle = cut_off
        try:
            core.ingest(night(2), store, forget="ben")
        except core.DataError:
            relay.meddle = lambda request: False
        else:
            break
        outcomes.append([before, after].index(events(store)))
        core.ingest(night(2), store, forget="ben")
        assert events(store) == after
        assert len(pd.read_parquet(bucket.download(f"store{writes}/", tmp_path / f"{writes}"))) == 2
    assert set(outcomes) == {0, 1} and outcomes == sorted(outcomes)
    assert users_in(bucket) == {"ana"}
