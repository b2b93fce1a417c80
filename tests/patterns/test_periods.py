"""The default detector finds the periods that are there, and no others."""

from dataclasses import replace

import numpy as np
import pytest

from appusage_cli.core.patterns.discovery import discover
from appusage_cli.core.patterns.settings import Mining
from appusage_cli.core.util.clock import DAY, HOUR
from tests.patterns.logs import (
    WEEKDAYS,
    WEEKEND,
    at,
    at_random,
    every,
    in_bursts,
    in_words,
    launches_of,
    loosely,
    mined,
    of_many,
)


@pytest.mark.parametrize(
    ("period", "how"),
    [
        *((period, {}) for period in (2, 7, 8, 11, 12, 17, 24, 36, 48, 72, 168)),
        *((period, {"days": 14}) for period in (8, 17, 24)),
        *((period, {"minutes": 45}) for period in (8, 17, 48, 168)),
        *((period, {"kept": 0.4}) for period in (8, 17, 24)),
        *((period, {"noise": 2}) for period in (8, 24, 48)),
        *((period, {"minutes": 0, "kept": 1, "noise": 0}) for period in (8, 12, 48, 96, 168)),
        (336, {"days": 180}),
    ],
)
def test_a_planted_period_is_found_exactly(period, how):
    found = of_many(lambda rng: every(rng, period, **how)).period_hours
    assert np.mean(found == period) >= 0.95


@pytest.mark.parametrize("period", [7, 7.3, 24, 24.84, 168])
def test_a_period_keeps_its_phase_for_ten_years(period):
    patterns = of_many(lambda rng: every(rng, period, days=3650), count=3)
    drift_in_hours = (patterns.period_hours - period) * 3650 * 24 / period
    assert np.abs(drift_in_hours).max() < 0.25
    assert patterns.specific_times.series.tolist() == [0, 1, 2]


def test_a_period_shows_through_daytime_use():
    found = of_many(lambda rng: np.r_[every(rng, 11), at_random(rng, 150, between=(8, 23))])
    assert np.mean(found.period_hours == 11) >= 0.95


NO_PERIOD = {
    "poisson": lambda rng: at_random(rng, rng.integers(20, 600)),
    "few": lambda rng: at_random(rng, rng.integers(3, 20)),
    "sessions": lambda rng: in_bursts(rng, at_random(rng, rng.integers(10, 80))),
    "binges of days": lambda rng: in_bursts(rng, at_random(rng, 8, days=180), size=20, gap=3),
    "losing interest": lambda rng: rng.exponential(200, rng.integers(20, 500)),
    "logged to the hour": lambda rng: np.floor(at_random(rng, rng.integers(50, 600))),
    "logged to the hour, at half past": lambda rng: np.floor(at_random(rng, 300)) + 0.5,
}


@pytest.mark.parametrize("kind", NO_PERIOD)
def test_chance_passes_no_more_often_than_the_level(kind):
    assert np.mean(of_many(NO_PERIOD[kind], count=400).period_hours > 0) <= 0.01


def test_daytime_use_is_daily_or_nothing():
    found = of_many(lambda rng: at_random(rng, rng.integers(5, 900), between=(9, 17)), count=300)
    assert np.mean((found.period_hours == 24) | np.isnan(found.period_hours)) >= 0.99


def test_an_app_used_all_day_is_daily_by_its_nights():
    hours = at_random(np.random.default_rng(0), 6000, between=(6, 24))
    assert in_words(hours) == "no specific time"
    assert mined(hours).period_hours.tolist() == [24]


@pytest.mark.parametrize(
    ("hours", "words"),
    [
        (at(7, days=4), "daily; 07:00"),
        (at([8, 20]), "every 12 h; 08:00/20:00"),
        (at([8, 20], on=WEEKDAYS), "every 12 h; 08:00/20:00 on weekdays"),
        (at([8, 14, 20]), "daily; 08:00, 14:00, 20:00"),
        (at([8, 13, 20]), "daily; 08:00, 13:00, 20:00"),
        (at([7, 16.6]), "daily; 07:00, 16:36"),
        (at(8, on=WEEKDAYS), "daily; 08:00 on weekdays"),
        (at(18, on=[2]), "weekly; Wed 18:00"),
        (at(10, 56, WEEKEND), "weekly; Sat 10:00, Sun 10:00"),
        (at(18, 56, [0, 2, 4]), "weekly; Mon 18:00, Wed 18:00, Fri 18:00"),
        (np.r_[at(9, 56, [0]), at(17, 56, [2])], "weekly; Mon 09:00, Wed 17:00"),
        (at(7)[::2], "every 2 days; 07:00"),
    ],
)
def test_a_period_is_told_from_its_fractions_and_multiples(hours, words):
    assert in_words(hours) == words


def test_a_habit_that_creeps_is_still_daily():
    assert mined(at(7, 100) + np.arange(100) / 30).period_hours[0] == 24


def test_p_falls_with_more_data_and_strength_with_more_noise():
    rng = np.random.default_rng(0)
    noisy = np.r_[loosely(rng, at(7, 56), kept=0.5), at_random(rng, 150)]
    patterns = mined(at(7, 7), at(7, 56), noisy, at_random(rng, 50))
    assert 0.01 > patterns.period_p[0] > patterns.period_p[1]
    assert 1 >= patterns.period_strength[1] > 0.95 > 0.6 > patterns.period_strength[2] > 0.2
    assert np.isnan([patterns.period_p[3], patterns.period_strength[3]]).all()


@pytest.mark.parametrize("thesis", [False, True])
def test_the_wall_clock_may_go_back(thesis):
    launches = launches_of({"ana": {"Alarm": at([7, 23.5], 56)}})
    jumbled = launches.where(np.random.default_rng(0).permutation(len(launches)))
    ours, expected = (discover(each, Mining(thesis=thesis)) for each in (jumbled, launches))
    assert ours.period_hours.tolist() == expected.period_hours.tolist()
    assert ours.specific_times.minute.tolist() == expected.specific_times.minute.tolist() != []


def test_habits_follow_the_wall_clock_and_not_the_instant():
    launches = launches_of({"ana": {"Alarm": at(7, 56)}})
    summer = launches.wall > launches.wall[0] + 28 * DAY
    patterns = discover(replace(launches, instant=launches.wall - summer * HOUR), Mining())
    assert patterns.specific_times.minute.tolist() == pytest.approx([420])
