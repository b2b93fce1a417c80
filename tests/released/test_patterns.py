import csv

import pytest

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
