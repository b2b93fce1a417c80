"""Which days of a whole log count as recorded."""

from collections import Counter
from datetime import date

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from appusage_cli.core.dataset.recorded import DailyCounts, RecordedDays
from appusage_cli.core.dataset.span import Span, days_text
from appusage_cli.core.util.clock import day_of, today, weekday_of
from appusage_cli.core.util.errors import SettingError

YEAR = range(day_of(date(2024, 7, 1)), day_of(date(2025, 7, 1)))
EVERY_DAY, OFFICE = [1] * 7, [1] * 5 + [0, 0]
QUIET_WEEKENDS = [1] * 5 + [0.35, 0.35]
THREE_YEARS = range(YEAR.start - 730, YEAR.stop)


def users(level=60, week=EVERY_DAY, days=YEAR, **changes):
    """Poisson counts. A change such as `cut=("2025-03-03..2025-03-09", 0)` scales some days."""
    means = np.array([week[weekday_of(day)] for day in days], float) * level
    for text, factor in changes.values():
        [changed] = Span(outages=[text]).outage_days
        means[changed.start - days.start : changed.stop - days.start] *= factor
    counts = np.random.default_rng(0).poisson(means).tolist()
    return +Counter(dict(zip(days, counts, strict=True)))


def judged(counts, **span):
    return RecordedDays.judge(DailyCounts(counts, counts), Span(**span), None)


@pytest.mark.parametrize(
    ("level", "week", "days", "factor", "is_outage"),
    [
        (60, EVERY_DAY, "2025-03-05", 0, True),
        (60, EVERY_DAY, "2025-03-05..2025-04-20", 0, True),
        (60, EVERY_DAY, "2024-12-24..2025-01-03", 0, True),
        (2, EVERY_DAY, "2025-03-05..2025-03-06", 0, False),
        (0.2, EVERY_DAY, "2025-03-05..2025-03-25", 0, False),
        (900, EVERY_DAY, "2025-03-05..2025-03-25", 0.05, True),
        (900, EVERY_DAY, "2025-03-05..2025-03-25", 0.4, False),
        (900, EVERY_DAY, "2025-01-05..2025-06-30", 0.1, False),
        (60, OFFICE, "2025-03-05", 0, False),
        (60, OFFICE, "2025-04-18..2025-04-21", 0, False),
        (60, OFFICE, "2025-04-17..2025-04-21", 0, False),
        (60, OFFICE, "2025-05-15..2025-05-19", 0, True),
        (60, OFFICE, "2024-12-24..2025-01-03", 0, False),
        (60, OFFICE, "2025-03-04..2025-03-06", 0, True),
        (60, OFFICE, "2025-03-04..2025-03-13", 0, True),
        (900, OFFICE, "2025-03-04..2025-03-13", 0.03, True),
        (60, OFFICE, "2024-12-10..2024-12-26", 0, True),
        (900, QUIET_WEEKENDS, "2024-12-24..2025-01-01", 0.1, False),
        (900, QUIET_WEEKENDS, "2024-12-24..2025-01-01", 0, True),
        (900, [1] * 5 + [0.2, 0.2], "2025-03-07..2025-03-10", 0, True),
    ],
)
def test_a_lull_is_judged_by_the_usual_activity(level, week, days, factor, is_outage):
    recorded = judged(users(level, week, lull=(days, factor)))
    assert recorded.outages_text == (days if is_outage else None)


@pytest.mark.parametrize(
    "level",
    [
        pytest.param(np.geomspace(0.3, 3000, 365), id="growing"),
        pytest.param(np.geomspace(3000, 0.3, 365), id="dying"),
        pytest.param([500] * 150 + [12] * 215, id="a course that ends"),
        pytest.param([20] * 320 + [900] * 20 + [20] * 25, id="a campaign that has just ended"),
        pytest.param(([20] * 33 + [900] * 20) * 2 + [20] * 259, id="two campaigns"),
    ],
)
def test_a_trend_is_no_outage(level):
    assert not judged(users(np.array(level))).outages


def test_a_trickle_is_found_in_a_growing_log_and_after_another_trickle():
    lulls = "2025-01-05..2025-02-10", "2025-03-05..2025-04-25"
    counts = users(np.geomspace(30, 3000, 365), a=(lulls[0], 0.05), b=(lulls[1], 0.05))
    assert judged(counts).outages_text == " ".join(lulls)


@pytest.mark.parametrize(
    ("lulls", "factor", "is_closing"),
    [
        ("2022-08-08..2022-08-26 2023-08-07..2023-08-25 2024-08-05..2024-08-23", 0, True),
        ("2022-07-20..2022-08-30 2023-07-20..2023-08-30 2024-07-22..2024-08-30", 0.04, True),
        ("2023-01-21..2023-01-27 2024-02-10..2024-02-17 2025-01-28..2025-02-04", 0, True),
        ("2022-12-25 2023-12-25 2024-12-25", 0, True),
        ("2022-08-08..2022-08-26 2023-08-07..2023-08-25", 0, False),
        ("2022-08-08..2022-08-26 2023-08-10..2023-08-12 2024-08-05..2024-08-23", 0, False),
        ("2022-07-10..2022-07-20 2022-08-10..2022-08-20", 0, False),
    ],
    ids=["August", "school", "lunar", "one day", "not each year", "unlike", "two months only"],
)
def test_a_lull_that_comes_back_each_year_is_a_closing(lulls, factor, is_closing):
    changes = {text: (text, factor) for text in lulls.split()}
    recorded = judged(users(900, days=THREE_YEARS, **changes))
    assert recorded.outages_text == (None if is_closing else lulls)


def test_a_pattern_of_three_months_is_no_outage():
    days = [day_of(date(2025, month, day)) for month in (1, 2, 3) for day in range(1, 11)]
    assert not judged(Counter(dict.fromkeys(days, 50))).outages


@pytest.mark.parametrize("dates", [[10], [10, 20], range(1, 21), range(1, 29)])
def test_a_monthly_pattern_is_no_outage(dates):
    days = [day_of(date(2001, month, day)) for month in range(1, 6) for day in dates]
    recorded = judged(Counter(dict.fromkeys(days, 100)), until="2001-05-31")
    assert not recorded.outages
    assert not recorded.missing(range(day_of(date(2001, 1, 1)), recorded.end + 1))


def test_until_cannot_vouch_for_a_dead_feed():
    dead = judged(users(), until="2025-07-20")
    assert (dead.outages_text, dead.last) == ("2025-07-01..2025-07-20", YEAR[-1])
    assert judged(users(), until="8999-01-01").end == day_of(today(None))
    weekend = judged(users(week=OFFICE, days=YEAR[:-3]), until="2025-06-29")
    assert not weekend.outages and weekend.last == weekend.end


def test_a_feed_that_still_trickles_has_died_too():
    recorded = judged(users(900, lull=("2025-06-21..2025-06-30", 0.02)))
    assert days_text(range(recorded.last, recorded.last + 1)) == "2025-06-20"


def test_days_on_which_recording_began_or_stopped_are_partial():
    counts = users(900, a=("2024-07-01", 0.3), b=("2025-03-04", 0.4), c=("2025-03-05", 0))
    missing = judged(counts).missing(YEAR)
    assert [days_text(range(d, d + 1)) for d in missing] == [
        "2024-07-01",
        "2025-03-04",
        "2025-03-05",
    ]
    first = range(YEAR.start, YEAR.start + 1)
    assert judged(counts).missing_share(first) == pytest.approx(0.7, abs=0.05)


def test_people_overrule_in_both_directions():
    counts = users(cut=("2025-03-05..2025-03-20", 0))
    assert not judged(counts, recorded=["all"]).outages
    span = {"recorded": ["2025-03-01..2025-03-17"], "outages": ["2025-01-02,2025-01-04"]}
    assert judged(counts, **span).outages_text == "2025-01-02 2025-01-04 2025-03-18..2025-03-20"


@pytest.mark.parametrize("text", ["2025-03-09..2025-03-01", "2025-03-01..", "March", "2025-01-05"])
def test_a_wrong_overruling_is_refused(text):
    with pytest.raises(SettingError, match="--outage"):
        Span(outages=[text], recorded=["2025-01-01..2025-01-31"])


@pytest.mark.parametrize(
    ("distance", "rows", "is_wrong"),
    [(25, 1, False), (40, 12, True), (40, 300, False), (700, 300, False), (9000, 3000, True)],
)
def test_rows_of_a_wrong_clock_are_few_and_far(distance, rows, is_wrong):
    day = YEAR.start - distance
    assert judged(users() + Counter({day: rows})).wrong_clock == (day,) * is_wrong
    assert not judged(users() + Counter({day: rows}), recorded=["all"]).wrong_clock


@pytest.mark.parametrize(
    ("testers", "days", "is_wrong"), [(3, 5, False), (1, 5, True), (9, 1, True)]
)
def test_a_pilot_has_several_users_on_several_days(testers, days, is_wrong):
    pilot = Counter(dict.fromkeys(range(YEAR.start - 120, YEAR.start - 120 + days), testers))
    assert judged(users(200) + pilot).wrong_clock == tuple(pilot) * is_wrong


def test_the_stragglers_of_a_fading_log_are_no_wrong_clock():
    stragglers = Counter({YEAR.stop + day: 1 for day in (1, 4, 9, 21, 66)})
    assert not judged(users(np.geomspace(300, 1, 365)) + stragglers).wrong_clock


def test_a_log_of_two_days_is_too_short_to_call_a_later_month_far():
    assert not judged(Counter({YEAR[0]: 100, YEAR[1]: 100, YEAR[60]: 1})).wrong_clock


def test_an_occasional_users_first_visit_is_no_wrong_clock():
    visits = Counter(dict.fromkeys(YEAR[::12], 9)) + Counter({YEAR.start - 200: 1})
    assert not judged(visits).wrong_clock


@settings(max_examples=300)
@given(
    st.dictionaries(
        st.sampled_from([0, 1, 4000, 9000, 9001, 9002, 9003, 9050, 9400, 9401, 15000]),
        st.lists(st.sampled_from([1, 2, 40, 60, 9000]), min_size=3, max_size=3),
    )
)
def test_duplicates_change_nothing_unless_the_counts_say_so(days):
    least, true, most = (Counter({day: sorted(n)[i] for day, n in days.items()}) for i in range(3))
    if not DailyCounts(least, most).hinges_on_duplicates(Span()):
        found, right = (DailyCounts(least, rows).credible_days(Span()) for rows in (most, true))
        assert found == right
