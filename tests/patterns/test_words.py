import pytest

from appusage_cli.core.patterns.words import describe, near


@pytest.mark.parametrize(
    ("period", "minutes", "weekdays", "words"),
    [
        (None, [], [], "no period"),
        (float("nan"), [], [], "no period"),
        (24, [], [], "daily; no specific time"),
        (24, [420, 570, 1410], [31, 96, 127], "daily; 07:00 on weekdays, 09:30 at weekends, 23:30"),
        (24.0, [1439.7], [0b101], "daily; 00:00 on Mon/Wed"),
        (1, [15], [127], "hourly; 00:15/01:15/..."),
        (8, [420], [31], "every 8 h; 07:00/15:00/23:00 on weekdays"),
        (8, [479.8], [127], "every 8 h; 00:00/08:00/16:00"),
        (24.8412, [185], [127], "every 24.84 h; 3 h 05 min into the cycle"),
        (48, [1440 + 420], [127], "every 2 days; 07:00"),
        (168, [2 * 1440 + 1140], [4], "weekly; Wed 19:00"),
        (168, [10_079.9], [64], "weekly; Mon 00:00"),
        (336, [8 * 1440], [2], "every 2 weeks; Tue 00:00"),
    ],
)
def test_describe(period, minutes, weekdays, words):
    assert describe(period, minutes, weekdays) == words


@pytest.mark.parametrize(
    ("time", "words"),
    [
        ((24, 425.2, 127), "daily near 07:05"),
        ((24, 570, 96), "daily near 09:30 at weekends"),
        ((48, 60, 127), "every 2 days near 01:00"),
        ((168, 600, 1), "weekly near Mon 10:00"),
        ((7, 60, 127), "every 7 h, 1 h 00 min into the cycle"),
    ],
)
def test_near(time, words):
    assert near(*time) == words
