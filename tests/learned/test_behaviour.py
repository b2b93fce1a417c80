"""What a user of `habit` and `blend` should see."""

import math
import random
from datetime import timedelta

import pytest

from tests.logs import MONDAY, hourly, phone_rows, random_rows

both = pytest.mark.parametrize("method", ["habit", "blend"])


@pytest.fixture
def predictor(cli, write_log, tmp_path):
    """Mine some rows, and get a function that lists apps and their probabilities at a time."""

    def mine(rows, method):
        patterns = tmp_path / "patterns.parquet"
        cli("mine", write_log(rows), "--out", patterns)

        def predict(time, *options):
            rows = cli.rows(
                "predict", patterns, "--method", method, "--at", time, "-k", 500, *options
            )
            return {row["app"]: row["score"] for row in rows}

        return predict

    return mine


@both
@pytest.mark.parametrize("apps", [1, 150])
def test_every_known_app_has_a_probability_and_some_is_left_for_new_ones(predictor, method, apps):
    rows = random_rows(1, 500, apps)
    predict = predictor(rows, method)
    # A user's only app cannot be launched again within the merge gap.
    soon = timedelta(seconds=5 if apps > 1 else 65)
    for pause in soon, timedelta(hours=9), timedelta(days=400):
        listed = predict(rows[-1][2] + pause)
        assert set(listed) == {app for _, app, _ in rows}
        assert 0.5 < sum(listed.values()) < 1


def test_noise_gets_about_even_odds_with_far_more_apps_than_the_shortlist_holds(cli, write_log):
    apps = 80
    log = write_log(random_rows(4, 1500, apps))
    rows = cli.rows("evaluate", log, "--method", "habit", "--method", "blend", "-k", 1)
    assert [row["log_loss"] for row in rows] == pytest.approx([math.log(apps)] * 2, abs=0.15)


@both
def test_one_launch_is_enough_for_a_cautious_answer(predictor, method):
    listed = predictor(hourly("u", ["Mail"]), method)(MONDAY + timedelta(hours=1))
    assert list(listed) == ["Mail"]
    assert 0.05 < listed["Mail"] < 0.9


@both
def test_a_first_day_already_shows_the_favourite(predictor, method):
    listed = predictor(hourly("u", "abacadaaea"), method)(MONDAY + timedelta(hours=10))
    assert next(iter(listed)) == "a"


@both
def test_an_app_installed_yesterday_counts_for_more_than_its_share(predictor, method):
    rows = phone_rows(days=28, users=["ana"])
    yesterday = MONDAY + timedelta(days=27, hours=9, minutes=17)
    rows += hourly("ana", ["Game"] * 12, yesterday)
    listed = predictor(sorted(rows, key=lambda row: row[2]), method)(yesterday + timedelta(days=1))
    assert listed["Game"] > 2 * 12 / len(rows)


def test_blend_lists_an_app_that_is_newer_than_the_patterns(predictor, write_log):
    predict, today = predictor(phone_rows(days=14, users=["ana"]), "blend"), MONDAY + timedelta(14)
    recent = write_log(hourly("ana", ["Game"] * 6, today), "recent.csv")
    assert "Game" in list(predict(today + timedelta(hours=6), "--recent", recent))[:2]


def test_habit_puts_a_rare_alarm_first_at_its_time_only(predictor):
    rng, rows = random.Random(0), []
    for day in (MONDAY + timedelta(days) for days in range(28)):
        rows += [("u", "Alarm", day + timedelta(hours=7, minutes=rng.gauss(0, 1)))]
        rows += [
            ("u", rng.choice(["Chat", "Chat", "Mail", "News"]), day + timedelta(hours=hour))
            for hour in (rng.uniform(6, 23) for _ in range(60))
        ]
    predict = predictor(sorted(rows, key=lambda row: row[2]), "habit")
    at_seven, at_noon = (list(predict(MONDAY + timedelta(28, hours=hour))) for hour in (7, 12))
    assert (at_seven[0], at_noon[0], at_noon[-1]) == ("Alarm", "Chat", "Alarm")
