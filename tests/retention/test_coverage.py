"""Where a log ends, and what is made of its gaps."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from appusage_cli.core.retention.periods import DailyEventBounds
from tests.logs import SERVICE
from tests.retention.logs import at, daily

BOTH_WAYS = pytest.mark.parametrize("way", [[], ["--window", "2d"]], ids=["sql", "batches"])
CROWD = [f"u{n}" for n in range(30)]


def periods(cli, *arguments):
    return [row["period"] for row in cli.rows("tcw", *arguments)]


def test_a_month_needs_the_whole_next_one(cli, write_log):
    log = write_log(daily("2025-01-10", "2025-03-30"))
    assert periods(cli, log) == ["2025-01"]
    note = cli("tcw", log).stderr
    assert "2025-02 and 2025-03" in note and "2025-03-30" in note and "--until" in note
    assert periods(cli, log, "--until", "2025-03-31") == ["2025-01", "2025-02"]
    assert periods(cli, log, "--until", "2025-02-27") == []
    assert periods(cli, log, "--since", "2025-02-01", "--until", "2025-03-31") == ["2025-02"]


@BOTH_WAYS
@pytest.mark.parametrize(
    ("tail", "is_stray"),
    [
        (at("2031-01-01"), True),
        (at("2025-03-31", "2031-01-01"), True),
        (at("2025-03-31") * 50, True),
        (at("2025-03-31 09:00:00", "2025-03-31 09:00:01"), True),
        (at("2025-03-31 09:00:00", "2025-03-31 09:00:01", "2025-03-31 09:00:02"), False),
        (at("2025-03-24", "2025-03-31"), True),
        (at("2025-03-17", "2025-03-24", "2025-03-31"), False),
    ],
)
def test_strays_do_not_extend_the_log(cli, write_log, way, tail, is_stray):
    # A median day has 30 events, in 60 rows.
    log = write_log(daily("2025-01-20", "2025-03-10", CROWD) * 2 + tail)
    assert periods(cli, log, *way) == ["2025-01", "2025-02"][: 2 - is_stray]
    assert ("strays" in cli("tcw", log, *way).stderr) == is_stray


def test_standard_input_may_be_counted_twice(cli, write_log):
    log = write_log(daily("2025-01-20", "2025-03-10") + at("2025-03-31") * 2)
    assert len(cli.rows("tcw", "-", stdin=log.read_bytes())) == 1


@settings(max_examples=300)
@given(
    st.dictionaries(
        st.integers(0, 60), st.lists(st.sampled_from([1, 2, 3, 25, 40]), min_size=3, max_size=3)
    )
)
def test_bounds_that_settle_the_end_give_the_true_one(days):
    least, true, most = (Counter({day: sorted(n)[i] for day, n in days.items()}) for i in range(3))
    if DailyEventBounds(least, most).settles_the_end:
        assert DailyEventBounds(least, most).last_day == DailyEventBounds(true, true).last_day


@BOTH_WAYS
def test_an_empty_month_is_a_gap(cli, write_log, way):
    log = write_log(daily("2025-01-01", "2025-02-28") + daily("2025-05-01", "2025-06-30"))
    assert periods(cli, log, *way) == ["2025-01", "2025-05"]
    result = cli("tcw", log, *way)
    assert "gap in the data: no events in 2025-03 to 2025-04" in result.stderr
    assert "2025-03 to 2025-04 gap" in " ".join(result.stdout.split())


def test_a_dead_feed_is_a_gap_too(cli, write_log):
    arguments = write_log(daily("2025-01-01", "2025-02-28")), "--until", "2025-03-31"
    assert periods(cli, *arguments) == ["2025-01"]
    assert "no events in 2025-03" in cli("tcw", *arguments).stderr


def test_nothing_is_inferred_across_a_gap(cli, write_log, listed):
    log = write_log(daily("2025-01-01", "2025-01-31") + daily("2025-03-01", "2025-04-30"))
    lifecycle = [(row["period"], row["returning"]) for row in cli.rows("tcw", log, "--lifecycle")]
    assert lifecycle == [("2025-01", 0), ("2025-03", None), ("2025-04", 1)]
    assert [row["age"] for row in cli.rows("tcw", log, "--cohorts")] == [0, 2, 3]
    assert [row["returned"] for row in listed("--users", log)] == [None, True, None]


def test_a_short_log_is_pointed_to_shorter_periods(cli, write_log):
    log = write_log(daily("2020-12-21", "2021-01-12"))
    assert cli.rows("tcw", log) == []
    assert "--period week" in cli("tcw", log).stderr
    assert periods(cli, log, "--period", "week") == ["2020-W52", "2020-W53"]
    assert periods(cli, log, "--period", "day")[-1] == "2021-01-11"


@pytest.mark.parametrize("rows", [[], at("2025-01-05")], ids=["empty", "one event"])
@pytest.mark.parametrize("by", [[], ["--by", "app"]])
def test_next_to_nothing_gives_empty_tables(cli, write_log, listed, rows, by):
    log, views = write_log(rows), ["--compare", "--sweep", "--lifecycle", "--cohorts"]
    assert cli("tcw", log, *by, "--format", "csv").stdout.count("\n") == 1
    assert ("too short" if rows else "no events") in cli("tcw", log, *by).stderr
    for flag in "--users", "--audience":
        found = listed(flag, log, *by, *views, "--totals")
        assert [row["score"] for row in found] == [None] * len(rows)


def test_a_month_that_since_cuts_short_is_pointed_out(cli, write_log):
    log = write_log(daily("2025-01-01", "2025-02-28"))
    note = cli("tcw", log, "--since", "2025-01-30").stderr
    assert "2025-01 rests on its last 2 of 31 days; --since 2025-01-01" in note
    assert "rests on" not in cli("tcw", log, "--since", "2025-01-01").stderr


def test_a_rule_that_no_period_has_room_for_is_pointed_out(cli, write_log):
    asked = "tcw", write_log(daily("2025-01-01", "2025-01-20")), "--window", "7d", "--slot", "1d"
    assert "nobody can be regular" in cli(*asked, "--period", "day").stderr
    assert "nobody can be regular" not in cli(*asked, "--period", "week", "--threshold", 7).stderr


def test_a_cut_by_until_is_not_blamed_on_the_log(cli):
    notes = cli("tcw", SERVICE, "--until", "2025-06-30").stderr
    assert "left out 2025-06: --until is 2025-06-30, before the next month is over" in notes


def test_a_sweep_of_dates_names_the_sweep_as_the_cause(cli, write_log):
    log = write_log([("ana", "Mail", "2025-01-13")])
    assert "--sweep tries slots" in cli.error(
        "tcw", log, "--window", "7d", "--slot", "1d", "--sweep"
    )
