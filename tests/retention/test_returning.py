"""`--return-where`, and the ways of counting that must agree."""

import random
import subprocess
import sys
from collections import Counter
from datetime import date, datetime, timedelta, timezone

import pytest

from appusage_cli.core.dataset.dataset import Dataset
from appusage_cli.core.retention import analysis
from appusage_cli.core.util.clock import day_of
from tests.logs import SERVICE
from tests.retention import literal
from tests.retention.logs import counts_of


@pytest.mark.parametrize("slot", ["3h", "10m"])
def test_only_events_that_meet_the_condition_are_returns(cli, log, events, slot):
    active = literal.times_by_period(events, "month")
    bought = literal.times_by_period([event for event in events if event[1] == "b"], "month")
    asked = "tcw", log, "--until", "2025-06-30", "--slot", slot
    plain, rows = cli.rows(*asked), cli.rows(*asked, "--return-where", "App = b")
    assert [(r["users"], r["regular"]) for r in rows] == [(r["users"], r["regular"]) for r in plain]
    months = list(active)
    for row, month, following in zip(rows, months, months[1:], strict=False):
        assert row["returned"] == len(active[month].keys() & bought[following].keys())
    cohorts = cli.rows(*asked, "--return-where", "app = b", "--cohorts")
    first = [row["active"] for row in cohorts if row["cohort"] == "2025-01"]
    january = active[date(2025, 1, 1)].keys()
    assert first == [len(january), *(len(january & bought[month].keys()) for month in months[1:])]


def test_the_condition_may_name_any_column(cli, tmp_path):
    cli("ingest", SERVICE, "--store", tmp_path / "store", "--keep", "plan")
    asked = "--return-where", "plan = pro", "--by", "plan"
    rows = cli.rows("tcw", SERVICE, *asked)
    assert rows == cli.rows("tcw", tmp_path / "store", *asked)
    assert {(row["plan"], row["returned"] > 0) for row in rows} == {("free", False), ("pro", True)}


def test_a_wrong_condition_names_its_option(cli):
    assert "'paid' for --return-where" in cli.error("tcw", SERVICE, "--return-where", "paid = 1")
    assert "--return-where: expected" in cli.error(
        "tcw", SERVICE, "--return-where", "a b", status=2
    )
    assert "--where" in cli.error("tcw", SERVICE, "--return-where", "a=b", "--lifecycle", status=2)


@pytest.mark.parametrize("options", [[], ["--window", "2d"], ["--totals"]])
def test_one_event_under_two_offsets_counts_once(cli, write_log, events, tmp_path, options):
    local = [(u, app, t.replace(tzinfo=timezone(timedelta(hours=-5)))) for u, app, t in events]
    in_utc = [(u, app, f"{t + timedelta(hours=5):%FT%T}Z") for u, app, t in events]
    files = write_log(local, "local.csv"), write_log(in_utc, "utc.csv")
    cli("ingest", *files, "--store", tmp_path / "store")
    once = cli.rows("tcw", files[0], *options)
    assert (
        cli.rows("tcw", *files, *options) == cli.rows("tcw", tmp_path / "store", *options) == once
    )


def test_a_sorted_store_counts_as_sql_does(cli, write_log, events, tmp_path, monkeypatch):
    rows = [row for row in events if not date(2025, 3, 9) < row[2].date() < date(2025, 3, 20)]
    rows += [("u1", "a", datetime(2000, 1, 1)), ("stray", "a", datetime(2036, 1, 1))]
    random.Random(0).shuffle(rows)
    for part in range(3):
        cli("ingest", write_log(rows[part::3]), "--store", tmp_path / "store")
    with Dataset([tmp_path / "store"]) as dataset:
        user_days = {(user, day_of(time.date())) for user, _, time in rows if time.year == 2025}
        assert dataset.recorded.users == Counter(day for _, day in user_days)
    for options in [
        [],
        ["--lifecycle", "--period", "week", "--until", "2025-05-20"],
        ["--window", "12h", "--slot", "1h", "--split", "--period", "day"],
        ["--since", "2025-02-01", "--outage", "2025-06-03"],
        ["--since", "2025-03-11", "--until", "2025-03-12"],
    ]:
        monkeypatch.setattr(analysis, "FEWEST_SORTED_ROWS", 10**9)
        in_sql = cli.rows("tcw", tmp_path / "store", *options)
        with monkeypatch.context() as patch:
            patch.setattr(analysis, "FEWEST_SORTED_ROWS", 1)
            patch.setattr(analysis, "open_database", None)
            assert cli.rows("tcw", tmp_path / "store", *options) == in_sql
    assert counts_of(cli.rows("tcw", write_log(rows))) == counts_of(
        cli.rows("tcw", tmp_path / "store")
    )


def test_a_sorted_store_loads_no_database():
    script = "import sys, appusage_cli.cli.tcw, appusage_cli.core.retention.sorted_store\n"
    script += "import appusage_cli.core.retention.analysis; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "numpy" in loaded and not {"duckdb", "pandas", "pyarrow.compute"} & set(loaded)
