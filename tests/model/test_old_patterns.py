"""`predict` when time has passed, or clocks have changed, since the patterns were mined."""

from datetime import UTC, datetime, timedelta

from tests.logs import hourly
from tests.released import V1

LIMIT = {"APPUSAGE_MAX_AGE": "2d"}


def lately(apps):
    return hourly("u", apps, datetime.now(UTC).replace(tzinfo=None) - timedelta(hours=9))


def test_old_patterns_say_their_age_and_fail_a_limit(cli, mined):
    for patterns in mined(hourly("u", "abc")), V1 / "patterns.parquet":
        assert "days old (2025-03-" in cli("predict", patterns, "--tz", "UTC").stderr
        assert "more than --max-age" in cli.error("predict", patterns, "--tz", "UTC", env=LIMIT)
    assert cli("predict", mined(lately("abc")), "--tz", "UTC", env=LIMIT).stderr == ""


def test_recent_launches_count_for_the_age_only_if_the_method_sees_them(cli, mined, write_log):
    call = "predict", mined(hourly("u", "abc")), "--tz", "UTC", "--recent"
    assert cli(*call, write_log(lately("ab"), "new.csv"), env=LIMIT).stderr == ""
    cli.error(*call, write_log(lately("ab"), "new.csv"), "--method", "habit", env=LIMIT)
    cli.error(*call, write_log([("u", "a", "2099-01-01 08:00")], "new.csv"), env=LIMIT)


def test_a_mined_row_from_a_wrong_clock_hides_no_recent_launch(cli, mined, write_log):
    rows = hourly("u", "abcd" * 30)
    patterns = mined([*rows[:-2], ("u", "a", "2036-01-01 00:00:00")])
    asked = "--recent", write_log(rows, "new.csv"), "--method", "rup", "--at", rows[-1][2]
    assert cli.rows("predict", patterns, *asked)[0]["app"] == "d"


def test_the_newest_offset_holds_even_if_it_is_zero(cli, mined, write_log):
    summer, winter = ("u", "a", "2025-10-25T08:00+01:00"), ("u", "b", "2025-10-27T08:00+00:00")
    at = "--at", "2025-10-28T08:00Z", "-k", 1

    def clock(patterns, *options):
        return cli.rows("predict", patterns, *at, *options)[0]["time"][11:16]

    assert clock(mined([summer])) == "09:00"
    assert clock(mined([summer]), "--recent", write_log([winter], "new.csv")) == "08:00"
    assert clock(mined([summer, winter])) == "08:00"
