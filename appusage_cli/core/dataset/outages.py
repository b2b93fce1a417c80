"""Telling the outages of a whole log from its weekends, holidays and quiet seasons.

The main evidence is the number of users who were active on each day, which no duplicate can change.
`user_days.py` applies the same test of a silence to each user. A day is its distance from
1970-01-01. This module loads no numpy, since a plain `tcw` does without.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from functools import cached_property
from itertools import groupby, pairwise
from math import ceil, sqrt
from statistics import fmean, median

from appusage_cli.core.util.clock import date_of, day_of, weekday_of

# A silence is measured in the days of usual activity that it misses: a day off counts for nothing.
SHORTEST_SILENCE = 0.5
FEWEST_INTERVALS = 4
USUAL_QUANTILE = 0.9
# A silence or a level is judged against this many active days on each side.
NEARBY_INTERVALS, NEARBY_DAYS = 28, 14
# Where hardly a day is silent, a silence that misses this many active users is an outage.
FEWEST_MISSED_USERS = 15
RARE_SILENCE_SHARE = 0.2

# A weekday with less than this share of a usual day's users is a day off.
DAY_OFF = 0.3
# A log with a weekday under this share follows a working week, and so has holidays.
QUIET_WEEKDAY = 0.6
LONG_WEEKEND_DAYS, EASTER_DAYS = 2.5, 5
YEAR_END = (12, 19), (1, 8)
# The days from a closing to the next: a month; or a year, by the sun or by 12 or 13 moons.
CLOSING_CYCLES = (28, 30, 31), (354, 364, 365, 366, 384)
# Two lulls are alike if this share of the longer one falls on the same dates.
ALIKE = 0.6
# The last days of a month count as one date, since not every month has them.
MONTH_END, FEWEST_MONTHS = 29, 3
# With more, the log is no steady feed, and only a month with no event counts as a gap.
MOST_QUIET_DATES = 12

# Shares of the usual number of users. A trickle starts under the first and ends over the second.
TRICKLE, RECOVERY = 0.2, 0.4
# If the log then goes on at another level, its audience has changed, and a lull is no surprise.
SAME_LEVEL, DEEP_TRICKLE = 1.75, 0.04
# A level that has held for this many days is the usual one.
SETTLING_DAYS = 56
# What a log returns to after a peak is the lower quartile of this many full days before.
BASELINE_DAYS = 70
PARTIAL_DAY = 0.7
STANDARD_ERRORS = 3.5


def longest_pause(usual: float) -> float:
    """The longest plausible interval between active days, given the usual longest one.

    It grows faster than the usual one, because occasional use comes in bursts.
    """
    return 4.5 * usual**1.5


class UsualActivity:
    """What the days of a log are usually like, and which of them fall far short of it."""

    def __init__(self, users: Mapping[int, int]) -> None:
        """`users` has the number of users on each active day, and is not empty."""
        self.users, self.active_days = users, sorted(users)

    def weight(self, day: int) -> float:
        """The day's usual activity as a share of a full day's."""
        if self._quiet_dates and min(date_of(day).day, MONTH_END) in self._quiet_dates:
            return 0.0
        return self._weekday_weights[weekday_of(day)]

    def level(self, days: range, reach: int = NEARBY_DAYS) -> float:
        """The users of a full day, on the quieter side of these days."""
        return min(self._levels_around(days, reach), default=0.0)

    def silences(self, end: int) -> Iterator[range]:
        """The implausible runs of days with no event, up to and including `end`."""
        for before, after in pairwise([*self.active_days, end + 1]):
            if after - before > 1 and self.is_implausible(range(before + 1, after)):
                yield range(before + 1, after)

    def is_implausible(self, silence: range) -> bool:
        """The silence may also lie before the first active day, or after the last."""
        missed = self._missed(silence)
        if missed < SHORTEST_SILENCE or self._is_holiday(silence):
            return False
        if len(self._quiet_dates) > MOST_QUIET_DATES:
            return False
        at = bisect_left(self.active_days, silence.start)
        before = self._intervals[max(at - 1 - NEARBY_INTERVALS, 0) : max(at - 1, 0)]
        others = sorted(before + self._intervals[at : at + NEARBY_INTERVALS])
        if len(others) < FEWEST_INTERVALS - 1:
            return False
        pauses = sum(interval >= 1 + SHORTEST_SILENCE for interval in others)
        steady = pauses <= RARE_SILENCE_SHARE * len(others)
        if steady and missed * self.level(silence) >= FEWEST_MISSED_USERS:
            return True
        return 1 + missed > longest_pause(others[ceil(USUAL_QUANTILE * len(others)) - 1])

    def trickles(self, end: int) -> Iterator[range]:
        """The runs of days on which the log drops at once to a small part of its users."""
        start, found = self.active_days[0] + 1, set[int]()
        while start < end:
            stop = start + 1
            if self.weight(start) >= DAY_OFF and self._falls_short(start, TRICKLE):
                [level, *_] = self._levels_around(range(start, stop))
                while stop <= end and self._is_low(stop, RECOVERY * level):
                    stop += 1
                days = self._without_last_days_off(range(start, stop))
                if self._is_trickle(days) and not self._ends_a_peak(days, found):
                    found.update(days)
                    yield days
            start = stop

    def is_partial(self, day: int) -> bool:
        """Whether a day on which recording began or stopped has far too few users."""
        expected = self.level(range(day, day + 1)) * self.weight(day)
        return _is_far_below(self.users.get(day, 0), expected, PARTIAL_DAY)

    def _falls_short(self, day: int, share: float) -> bool:
        at = bisect_left(self._full_days, day)
        if at < FEWEST_INTERVALS:
            return False
        expected = median(self._levels[max(at - NEARBY_DAYS, 0) : at]) * self.weight(day)
        return _is_far_below(self.users.get(day, 0), expected, share)

    def _is_low(self, day: int, level: float) -> bool:
        return self.users.get(day, 0) < level * max(self.weight(day), DAY_OFF)

    def _without_last_days_off(self, days: range) -> range:
        return days[: 1 + max(n for n, day in enumerate(days) if self.weight(day) >= DAY_OFF)]

    def _is_trickle(self, days: range) -> bool:
        seen = self._seen(days)
        if not seen or self._is_holiday(days):
            return False
        levels = self._levels_around(days)
        if len(levels) == 1 and len(days) > SETTLING_DAYS:
            return False
        # Those who take weekends off take holidays too, and leave about as few behind.
        share = TRICKLE / 2 if self._has_days_off else TRICKLE
        unsettled = len(levels) == 1 and days.start - self.active_days[0] < SETTLING_DAYS
        if unsettled or levels[0] > SAME_LEVEL * levels[-1]:
            share = DEEP_TRICKLE
        return _is_far_below(seen, min(levels) * self._missed(days), share)

    def _ends_a_peak(self, days: range, trickles: set[int]) -> bool:
        """Whether the log only falls back to where it was, as after a campaign."""
        at = bisect_left(self._full_days, days.start)
        before = range(max(at - BASELINE_DAYS, 0), at)
        levels = sorted(self._levels[n] for n in before if self._full_days[n] not in trickles)
        baseline = levels[len(levels) // 4] if levels else 0
        return self._seen(days) >= RECOVERY * baseline * self._missed(days)

    def _is_holiday(self, days: range) -> bool:
        """A log with a working week also has single holidays, long weekends, Easter and Christmas.

        They are about as quiet as its quietest weekday. Where weekends have users, so do they.
        """
        quietest = min(self._weekday_weights)
        if quietest >= QUIET_WEEKDAY:
            return False
        if _is_far_below(self._seen(days) / len(days), quietest * self.level(days), TRICKLE):
            return False
        working = [day for day in days if self.weight(day) >= QUIET_WEEKDAY]
        is_long_weekend = len(working) < len(days) and self._missed(days) <= LONG_WEEKEND_DAYS
        if self._has_days_off and (len(working) <= 1 or is_long_weekend):
            return True
        return _may_be_easter(days) or _is_year_end(days, working)

    def _seen(self, days: range) -> int:
        return sum(self.users.get(day, 0) for day in days)

    def _missed(self, days: range) -> float:
        return sum(map(self.weight, days))

    def _levels_around(self, days: range, reach: int = NEARBY_DAYS) -> list[float]:
        """The users of a full day before and after these days, where there are any."""
        start, stop = (bisect_left(self._full_days, day) for day in (days.start, days.stop))
        sides = self._levels[max(start - reach, 0) : start], self._levels[stop : stop + reach]
        return [median(side) for side in sides if side]

    @cached_property
    def _full_days(self) -> list[int]:
        """The active days that are no days off."""
        return [day for day in self.active_days if self.weight(day) >= DAY_OFF]

    @cached_property
    def _levels(self) -> list[float]:
        return [self.users[day] / self.weight(day) for day in self._full_days]

    @cached_property
    def _intervals(self) -> list[float]:
        """From each active day to the next, in days of usual activity."""
        return [1 + self._missed(range(a + 1, b)) for a, b in pairwise(self.active_days)]

    @cached_property
    def _has_days_off(self) -> bool:
        return min(self._weekday_weights) < DAY_OFF

    @cached_property
    def _weekday_weights(self) -> list[float]:
        """Each day is set against its own week, so that no trend, peak or outage counts."""
        shares = defaultdict(list)
        for day in range(self.active_days[0], self.active_days[-1] + 1):
            if week := [self.users[near] for near in range(day - 3, day + 4) if near in self.users]:
                shares[weekday_of(day)].append(min(self.users.get(day, 0) / median(week), 1.5))
        # With too few of a weekday to tell, Saturday and Sunday may be days off.
        weights = [_trimmed_mean(shares[day], default=day < 5) for day in range(7)]
        full = fmean(sorted(weights)[2:])
        return [weight / full if full else 1.0 for weight in weights]

    @cached_property
    def _quiet_dates(self) -> set[int]:
        """The days of the month that are nearly silent in most months, as in a monthly job."""
        quiet: dict[int, dict[date, bool]] = defaultdict(dict)
        days = map(date_of, range(self.active_days[0], self.active_days[-1] + 1))
        for month, dates in groupby(days, lambda day: day.replace(day=1)):
            users = {day.day: self.users.get(day_of(day), 0) for day in dates}
            mean = fmean(users.values())
            for number, count in users.items() if mean else ():
                quiet[min(number, MONTH_END)].setdefault(month, count < RECOVERY * mean)
        return {
            number
            for number, months in quiet.items()
            if sum(months.values()) >= max(FEWEST_MONTHS, 0.75 * len(months))
        }


def thinned_days(users: Mapping[int, int], rows: Mapping[int, int]) -> list[range]:
    """The trickles of a feed that loses most rows of each user, so that many users still show."""
    rows_per_user = {day: rows[day] / users[day] for day in users}
    usual = median(rows_per_user.values()) if users else 0
    if all(rate >= RECOVERY * usual for rate in rows_per_user.values()):
        return []
    activity = UsualActivity({day: min(users[day], ceil(rows[day] / usual)) for day in users})
    return [
        days
        for days in activity.trickles(max(users))
        if median(rows_per_user[day] for day in days if day in users) < RECOVERY * usual
    ]


def closings(lulls: Sequence[range], log: range) -> list[range]:
    """The lulls that come back every year or every month, as when a shop closes for August."""
    found = []
    for cycle in CLOSING_CYCLES:
        series = [days for days in lulls if len(days) < min(cycle)]
        # One month or year without its lull breaks the whole series.
        while series != (kept := [days for days in series if _recurs(days, cycle, series, log)]):
            series = kept
        found += series
    return found


def _recurs(days: range, cycle: Sequence[int], lulls: Sequence[range], log: range) -> bool:
    """Whether a like lull lies one cycle before and one after, as far as the log reaches."""
    recurs = False
    for direction in -1, 1:
        echoes = [range(days.start + direction * n, days.stop + direction * n) for n in cycle]
        if any(_are_alike(echo, lull) for echo in echoes for lull in lulls if lull != days):
            recurs = True
        elif all(echo[0] in log and echo[-1] in log for echo in echoes):
            return False
    return recurs


def _are_alike(one: range, other: range) -> bool:
    shared = min(one.stop, other.stop) - max(one.start, other.start)
    return shared >= ALIKE * max(len(one), len(other))


def _may_be_easter(days: range) -> bool:
    sundays = (date_of(day) for day in days[2:-1] if weekday_of(day) == 6)
    return len(days) <= EASTER_DAYS and any((3, 22) <= (d.month, d.day) <= (4, 25) for d in sundays)


def _is_year_end(days: range, working: Sequence[int]) -> bool:
    """Whether the days hold 25 December or 1 January, and no working day far from them."""
    dates = {day: (date_of(day).month, date_of(day).day) for day in days}
    first, last = YEAR_END
    is_near = not any(last < dates[day] < first for day in working)
    return is_near and not {(12, 25), (1, 1)}.isdisjoint(dates.values())


def _trimmed_mean(shares: Sequence[float], default: float) -> float:
    """Without the lowest, which may be the very day that is in question."""
    if len(shares) < 2:
        return max([float(default), *shares])
    return fmean(sorted(shares)[1:])


def _is_far_below(seen: float, expected: float, share: float) -> bool:
    return seen < share * expected and seen < expected - STANDARD_ERRORS * sqrt(expected)
