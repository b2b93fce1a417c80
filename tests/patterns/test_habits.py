"""Habits as they are now: `mine --habits`, their forecasts, and what `predict` makes of them."""

import re

import numpy as np
import pandas as pd
import pytest

from appusage_cli import core
from tests.patterns.logs import at, at_random, found_in, launches_of, loosely, rows_of

AFTERWARDS = "2025-05-26"


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    """Twelve weeks of four people, each with one timed app beside three that keep no time."""
    rng = np.random.default_rng(0)
    timed = {
        "moved": at(7, 84) + 2 * (np.arange(84) >= 42),
        "outage": at(7, 84),
        "quit": at(22.5, 42),
        "seldom": at(7, 84)[::3],
    }
    rows = []
    for user, hours in timed.items():
        apps = {app: at_random(rng, 330, 84, (8, 23)) for app in ("Chat", "Mail", "Web")}
        for app, own in (apps | {"Timed": loosely(rng, hours, 3, kept=1)}).items():
            lost = (user == "outage") & np.isin(own // 24, [*range(20, 32), *range(50, 62)])
            rows += rows_of(own[~lost], user, app)
    path = tmp_path_factory.mktemp("habits") / "log.csv"
    pd.DataFrame(rows, columns=["user", "app", "time"]).to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def habits(log):
    return core.mine(log, log.with_name("patterns.parquet"), habits=True).to_pandas()


@pytest.fixture
def predicted(log, habits):
    def run(user, time):
        path = log.with_name("patterns.parquet")
        answer = core.predict(path, users=user, at=f"{AFTERWARDS} {time}", explain=True)
        return answer.to_pandas().set_index("app")

    return run


def test_an_outage_costs_no_occasion_and_is_named(cli, log, habits):
    [habit] = habits.query("user == 'outage'").itertuples()
    assert (habit.hits, habit.occasions, habit.current) == (60, 60, True)
    assert habit.support > 0.95
    assert habit.outages == "2025-03-23..2025-04-03 2025-04-22..2025-05-03"
    [usage] = cli.rows("mine", log, "--user", "outage")
    assert (usage["days"], usage["missing_days"], usage["outages"]) == (60, 24, habit.outages)
    assert "2025-03-23..2025-04-03" in cli("mine", log, "--user", "outage", "--quiet").stdout
    patterns = pd.read_parquet(log.with_name("patterns.parquet")).set_index(["user", "app"])
    assert patterns.global_frequency["outage", "Timed"] == 1


def test_the_thesis_counts_calendar_days(cli, log):
    [usage] = cli.rows("mine", log, "--user", "outage", "--thesis")
    assert (usage["days"], usage["missing_days"]) == (84, 0)


def test_a_time_that_moved_is_two_habits_and_the_new_one_is_predicted(habits, predicted):
    old, new = habits.query("user == 'moved'").itertuples()
    assert [old.specific_time, new.specific_time] == pytest.approx([420, 540], abs=2)
    assert (old.current, str(old.last_day)) == (False, "2025-04-13")
    assert (new.current, str(new.first_day)) == (True, "2025-04-14")
    assert old.support < 0.01 < 0.95 < new.support
    assert re.fullmatch(r"on 42 of 42 days, 08:[45]\d to 09:[01]\d", new.description)
    now, formerly = predicted("moved", "09:00"), predicted("moved", "07:00")
    assert now.index[0] == "Timed" != formerly.index[0]
    assert re.match(r"daily near 0(9:0|8:5)", now.why["Timed"])
    assert formerly.why["Timed"].startswith("no longer a habit near 0")


def test_an_app_that_was_given_up_is_no_habit_and_comes_last(cli, log, habits, predicted):
    [habit] = habits.query("user == 'quit'").itertuples()
    assert (habit.current, habit.hits, habit.occasions) == (False, 42, 42)
    assert predicted("quit", "22:30").index[-1] == "Timed"
    shown = cli("mine", log, "--user", "quit").stdout
    assert re.search(r"2025-04-14 +Timed +stopped", shown)
    assert "No app keeps to a specific time" in shown


def test_apps_that_keep_no_time_have_no_row(habits):
    assert set(habits.app) == {"Timed"}


def test_a_rare_app_is_not_called_daily(cli, write_log):
    rng = np.random.default_rng(0)
    rare = 24 * rng.choice(168, 16, replace=False) + rng.normal(20, 0.3, 16)
    log = write_log(rows_of(rare, app="Bank") + rows_of(at_random(rng, 900, 168), app="Web"))
    assert "daily" not in cli.rows("mine", log, "--user", "ana")[0]["habits"]
    assert re.search(r"Bank +16 +0.1 +16 of 168", cli("mine", log).stdout)


def test_a_short_log_of_ones_own_is_told_as_such(cli, tmp_path):
    log = tmp_path / "own.csv"
    log.write_text("\n".join(["app,time", *(",".join(row[1:]) for row in rows_of(at(7, 3)))]))
    shown = cli("mine", log, "--habits", "--changes").stdout
    assert "Your habits" in shown and "Your changes" in shown
    assert shown.count("the log has 3 days") == 2


def test_an_outage_is_named_once(cli, log):
    shown = cli("mine", log, "--habits", "--changes", "--quiet").stdout
    assert shown.count("Not recorded for outage") == 1


def habits_of(make, users=40):
    rng = np.random.default_rng(0)
    return found_in(launches_of({f"u{n}": {"a": make(rng)} for n in range(users)})).habits


@pytest.mark.parametrize("both", [True, False])
def test_two_times_an_hour_apart_are_two(both):
    habits = habits_of(lambda rng: loosely(rng, at([7, 8], 84), kept=0.9 if both else 0.5))
    assert habits.minute.reshape(-1, 2) == pytest.approx(np.tile([420, 480], (40, 1)), abs=8)
    assert (habits.window_end[::2] <= habits.window_start[1::2] + 1).all()


@pytest.mark.parametrize("minutes", [2, 10, 30])
@pytest.mark.parametrize(("days", "kept"), [(28, 0.9), (120, 0.5)])
def test_the_support_is_the_chance_of_a_coming_launch_in_the_window(minutes, days, kept):
    def make(rng):
        return np.r_[loosely(rng, at(23.9, days), minutes, kept), at(14.6, days + 1)]

    habits = habits_of(make)
    habits = habits.where(abs(habits.minute - 876) > 100)
    width = (habits.window_end - habits.window_start) % 1440
    coming = np.random.default_rng(1).normal(23.9 * 60, minutes, (1000, 1))
    inside = ((coming - habits.window_start) % 1440 <= width).mean()
    assert len(habits) == 40 and inside > 0.93 and width.mean() < 6.5 * minutes
    assert habits.support.mean() == pytest.approx(kept * inside, abs=0.05)


@pytest.mark.parametrize(("missed", "current"), [(1, True), (4, True), (8, False)])
def test_a_habit_outlasts_a_few_misses_but_not_a_week(missed, current):
    habits = habits_of(lambda rng: np.r_[at(7, 60), at(12, 60 + missed)], users=1)
    assert habits.current.tolist() == [current, True]


@pytest.mark.parametrize(("weeks", "current"), [("x.x.x....xxxx", True), ("xxxxx.x....x.", False)])
def test_recent_weeks_weigh_most(weeks, current):
    own = [168 * week + 10 for week, mark in enumerate(weeks) if mark == "x"]
    found = found_in(launches_of({"ana": {"a": own, "b": at(20, 86)}}))
    assert found.habits.current[found.habits.series == 0].tolist() == [current]


@pytest.mark.parametrize(("last_hour", "current"), [(19, True), (23, False)])
def test_an_outage_ends_no_habit_until_it_is_missed(last_hour, current):
    day = np.arange(8, 20) + 0.5
    others = np.r_[at(day, 40), 60 * 24 + np.array([8, last_hour])]
    found = found_in(launches_of({"ana": {"a": at(22, 40), "b": others}}))
    assert found.habits.current[found.habits.series == 0].tolist() == [current]
