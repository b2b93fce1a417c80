"""The default's specific times, with their spread, support and days."""

import numpy as np
import pytest

from tests.patterns.logs import (
    WEEKDAYS,
    WEEKEND,
    alarm,
    at,
    at_random,
    in_words,
    loosely,
    mined,
    of_many,
)


@pytest.mark.parametrize(("days", "kept", "noise"), [(28, 1, 0), (28, 1, 30), (365, 0.85, 300)])
def test_an_alarm_has_its_three_times_and_no_other(days, kept, noise):
    def log(rng):
        rings = loosely(rng, alarm(days, night=23 + 55 / 60), kept=kept)
        return np.r_[rings, at_random(rng, noise, days, between=(8, 23))]

    times, right = of_many(log).specific_times, 0
    for user in range(100):
        own = times.where(times.series == user)
        order = np.argsort((own.minute - 60) % 1440)
        right += own.weekdays[order].tolist() == [0b0011111, 0b1100000, 0b1111111] and np.allclose(
            (own.minute[order] - 60) % 1440 + 60, [420, 570, 1435], atol=15
        )
    assert right >= 93


@pytest.mark.parametrize(
    ("hours", "words"),
    [
        (alarm(), "daily; 07:00 on weekdays, 09:30 at weekends, 23:30"),
        (at([7, 8]), "daily; 07:00, 08:00"),
        (
            np.r_[at(7, on=WEEKDAYS), at(7.5, on=WEEKEND)],
            "daily; 07:00 on weekdays, 07:30 at weekends",
        ),
        (
            np.r_[at(7, on=[6, 0, 1, 2, 3]), at(9.5, on=[4, 5])],
            "daily; 07:00 on Mon/Tue/Wed/Thu/Sun, 09:30 on Fri/Sat",
        ),
        (np.r_[at(7, 700), at(9, 350) + 700 * 24], "daily; 09:00"),
    ],
)
def test_times_and_their_days(hours, words):
    assert in_words(hours) == words


@pytest.mark.parametrize("settings", [{}, {"thesis": True, "period_test": "cycles"}])
def test_a_peak_lies_across_midnight(settings):
    hours = at(24, 56) + np.tile([-10 / 60, 10 / 60], 28)
    times = mined(hours + np.random.default_rng(0).normal(0, 0.05, 56), **settings).specific_times
    assert ((times.minute + 720) % 1440).tolist() == pytest.approx([720], abs=2)
    assert times.spread.tolist() == pytest.approx([10], abs=1)
    assert times.support[0] > 0.95


@pytest.mark.parametrize("between", [(8, 23), (9, 17), (18, 33)])
def test_a_stretch_of_the_day_is_no_specific_time(between):
    found = of_many(lambda rng: at_random(rng, rng.integers(20, 900), between=between), count=200)
    assert len(set(found.specific_times.series)) <= 8


def test_hours_that_a_logger_rounded_are_no_specific_times():
    found = of_many(lambda rng: np.floor(at_random(rng, 400, between=(8, 23))))
    assert len(set(found.specific_times.series)) <= 4


def test_a_rounded_log_gives_its_time_as_recorded():
    noise = np.floor(at_random(np.random.default_rng(0), 40, between=(10, 23)))
    assert in_words(np.r_[at(7, 56), noise]) == "daily; 07:00"


@pytest.mark.parametrize(("minutes", "kept"), [(5, 0.9), (15, 0.5), (40, 0.8)])
def test_spread_and_support_are_the_planted_ones(minutes, kept):
    times = of_many(lambda rng: loosely(rng, at(13, 150), minutes, kept), count=20).specific_times
    assert len(times.series) == 20
    assert times.minute.mean() == pytest.approx(780, abs=2)
    assert times.spread.mean() == pytest.approx(minutes, rel=0.1)
    assert times.support.mean() == pytest.approx(kept, abs=0.04)


def test_a_long_break_costs_no_support():
    hours = np.r_[at(7), at(7) + 24 * 200]
    assert mined(hours).specific_times.support == pytest.approx([1], abs=0.05)


@pytest.mark.parametrize("days", [60, 200])
def test_clus_is_a_share_of_occasions_at_any_length(days):
    rng = np.random.default_rng(0)
    hours = np.r_[at(7, days), rng.choice(at(13, days), int(0.4 * days), replace=False)]
    assert in_words(hours, clus=30) == "daily; 07:00, 13:00"
    assert in_words(hours, clus=50) == "daily; 07:00"


@pytest.mark.parametrize("days", [60, 200])
def test_var_is_a_height_above_the_background_at_any_length(days):
    noise = at_random(np.random.default_rng(0), 8 * days, days, between=(10, 22))
    hours = np.r_[at([4, 15], days), noise]
    assert len(mined(hours).specific_times.minute) == 2
    assert in_words(hours, var=1000) == "daily; 04:00"
