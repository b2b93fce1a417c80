"""Mining's options, as the command line and sweeps use them."""

from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest

from appusage_cli.core.patterns.settings import Mining
from tests.patterns.logs import alarm, at_random, rows_of


@pytest.fixture
def log(write_log):
    rng = np.random.default_rng(0)
    noise = [rows_of(at_random(rng, 300, 28), app=f"App {number}") for number in range(6)]
    return write_log([row for rows in (rows_of(alarm()), *noise) for row in rows])


@pytest.fixture
def mine(cli, log, tmp_path):
    def run(*options):
        cli("mine", log, "--out", tmp_path / "patterns.parquet", *options)
        columns = ["app", "period_hours", "specific_times"]
        return pq.read_table(tmp_path / "patterns.parquet", columns=columns).to_pylist()

    return run


def test_mine_writes_and_tells_the_alarm(cli, log, mine):
    [periodic] = [row for row in mine() if row["period_hours"]]
    assert periodic == {"app": "Alarm", "period_hours": 24, "specific_times": [420, 570, 1410]}
    told = cli.rows("mine", log, "--user", "ana")[0]["habits"]
    assert told == "Alarm: daily; 07:00 on weekdays, 09:30 at weekends, 23:30"


def test_thesis_stands_for_the_published_parameters(mine):
    spelled = mine("--period-test", "shuffle", "--shuffles", 1, "--clus", 20, "--var", 50)
    assert mine("--thesis") == spelled != mine()
    assert mine("--thesis", "--slot", "3h") != spelled


@pytest.mark.parametrize(
    "options",
    [
        "--bucket 0",
        "--bucket 25h",
        "--bucket 90s",
        "--slot 7h",
        "--slot 0",
        "--period-test fourier",
        "--shuffles 5",
        "--shuffles 0 --thesis",
        "--shuffles 99999 --thesis",
        "--clus -1",
        "--clus nan",
        "--var inf",
        "--merge-gap soon",
    ],
)
def test_a_wrong_value_is_refused_by_name(cli, log, options):
    assert options.split()[0] in cli.error("mine", log, *options.split(), status=2)


def test_settings_survive_a_sweep():
    swept = replace(Mining(thesis=True), clus=5)
    assert (swept.by_shuffle, swept.shuffle_count, swept.clus, swept.var) == (True, 1, 5, 50)
    assert replace(swept, thesis=False) == Mining(clus=5)
