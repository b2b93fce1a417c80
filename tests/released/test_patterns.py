import csv
from collections import Counter
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from appusage_cli import core
from tests.released import V1

METHODS = "gfp", "tfp", "pp", "aup-np", "aup-ap", "habit", "rup", "frecency", "markov", "blend"


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", ["patterns", "thesis"])
def test_it_gives_the_answers_of_its_release(cli, name, method):
    with (V1 / f"{name}-answers.csv").open(encoding="utf-8") as file:
        expected = [row for row in csv.DictReader(file) if row["method"] == method]
    rows = cli.rows(
        *("predict", V1 / f"{name}.parquet", "--method", method, "--recent", V1 / "recent.csv"),
        *("-k", 3, "--at", "2025-03-25 07:00", "--at", "2025-03-29 21:30"),
    )
    assert expected
    assert [(r["user"], r["time"], r["app"]) for r in rows] == [
        (r["user"], r["time"], r["app"]) for r in expected
    ]
    scores = [float(row["score"]) for row in expected]
    assert [row["score"] for row in rows] == pytest.approx(scores, rel=1e-4)


def test_it_offers_a_newcomer_no_private_app(cli, write_log, tmp_path):
    # The file has two users. With a twin for one, the apps that both open have three.
    rows = pq.read_table(V1 / "patterns.parquet")
    twin = rows.filter(pc.field("user") == rows["user"][0])
    rows = pa.concat_tables([rows, twin.set_column(0, "user", pa.array(["twin"] * len(twin)))])
    pq.write_table(rows, three := tmp_path / "three.parquet")
    shared = {app for app, users in Counter(rows["app"].to_pylist()).items() if users == 3}
    assert "Mail" in shared and "Bank" not in shared
    asked = "--user", "new", "--at", "2025-03-29 21:30", "--method", "habit", "-k", 99
    recent = write_log([("new", "Mail", "2025-03-29 21:00:00")])
    for file, wanted in (V1 / "patterns.parquet", set()), (three, shared):
        for options in ["--population"], ["--recent", recent]:
            assert {row["app"] for row in cli.rows("predict", file, *asked, *options)} == wanted
        live = core.LivePredictor(file, "new").predict(datetime(2025, 3, 29), k=99)
        assert {app for app, _ in live} == wanted
