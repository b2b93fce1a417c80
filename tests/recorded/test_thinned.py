"""A feed that loses most rows of each user still shows most of its users."""

import random
from datetime import datetime, timedelta

import pytest

LOST = "2025-03-21..2025-03-30"


@pytest.fixture(scope="module")
def rows():
    rng, start = random.Random(0), datetime(2025, 3, 1, 8)
    return [
        (f"u{user}", f"app{n % 3}", start + timedelta(days=day, minutes=30 * n))
        for user in range(25)
        for day in range(45)
        for n in range(20)
        if not 20 <= day < 30 or rng.random() < 0.06
    ]


def test_files_with_duplicates_and_their_store_find_it_alike(cli, write_log, rows, tmp_path):
    log = write_log(rows + rows[::2])
    cli("ingest", log, "--store", tmp_path / "store")
    for source in log, tmp_path / "store":
        [gap] = cli.rows("tcw", source, "--gaps")
        assert (f"{gap['first_day']}..{gap['last_day']}", gap["cause"]) == (LOST, "trickle")


def test_duplicates_of_most_days_do_not_make_the_others_look_thin(cli, write_log, rows):
    whole = [row for row in rows if row[2] < datetime(2025, 3, 21)]
    log = write_log(whole + [row for row in whole if row[2].day < 15] * 7)
    assert cli.rows("tcw", log, "--gaps", "--until", "2025-03-20") == []


def test_what_is_left_enters_nobodys_rate(cli, write_log, rows):
    log = write_log(rows)
    days = cli.rows("daily", log, "--jobs", 1)
    assert {(day["launches"], day["outages"]) for day in days} == {(20, None), (None, LOST)}
    assert all(day["observed"] for day in cli.rows("daily", log, "--recorded", "all", "--jobs", 1))
    habit = cli.rows("mine", log, "--user", "u0", "--habits", "--jobs", 1)[0]
    assert (habit["occasions"], habit["outages"]) == (35, LOST)
