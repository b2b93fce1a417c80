"""The examples of the thesis's chapter 5."""

import pytest

from tests.predictors.people import MINUTE, lists, past_and_queries, with_specific_times

HOUR, DAY = 60 * MINUTE, 1440 * MINUTE


def last_query(training, time):
    return past_and_queries({"u": [*training, ("Gmail", time)]}, trained=[len(training)])


def test_100_launches_of_1000_have_global_probability_one_tenth():
    training = [("Other" if n % 10 else "Gmail", n * HOUR) for n in range(1000)]
    assert lists("gfp", *last_query(training, 1000 * HOUR), 5) == [
        pytest.approx({"Other": 0.9, "Gmail": 0.1})
    ]


def test_50_launches_of_a_buckets_100_have_temporal_probability_one_half():
    day = [("Gmail", 10 * HOUR), ("Maps", 11 * HOUR - 1), ("News", 11 * HOUR)]
    training = [(app, n * DAY + time) for n in range(50) for app, time in day]
    found = lists("tfp", *last_query(training, 50 * DAY + 10 * HOUR + 30 * MINUTE), 5)
    assert found == [{"Gmail": 0.5, "Maps": 0.5}]


@pytest.mark.parametrize(
    ("minute", "distances"),
    [
        (9 * 60 + 30, {"Gmail": 67, "Calendar": 80, "Alarm": 120}),
        (23 * 60 + 55, {"Alarm": 20, "Gmail": 100, "Calendar": 655}),
        (10 * 60 + 50, {"Calendar": 1, "Gmail": 147, "Alarm": 200}),
    ],
)
def test_periodicity_weighs_the_nearest_specific_time(minute, distances):
    past, queries = last_query([("Alarm", 0), ("Calendar", 1), ("Gmail", 2)], DAY + minute * MINUTE)
    times = {0: (1440, [450, 15]), 1: (1440, [650]), 2: (1440, [503, 1335])}
    [found] = lists("pp", with_specific_times(past, times), queries, 5)
    total = sum(1 / distance for distance in distances.values())
    assert list(found) == list(distances)
    assert found == pytest.approx({app: 1 / away / total for app, away in distances.items()})
