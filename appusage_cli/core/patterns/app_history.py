"""The App-history: launches per slot, over the days that a user's log covers."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from appusage_cli.core.events.launches import Launches
from appusage_cli.core.patterns.patterns import DAY
from appusage_cli.core.patterns.timelines import Timelines
from appusage_cli.core.util.arrays import Floats, Ints

STRAY_SHARE, STRAY_DAYS = 0.1, 365


@dataclass(frozen=True)
class SlotCounts:
    minute: Floats
    """The launches, in order, in minutes since the first Monday. The rest is in minutes too."""
    start: int
    stop: int
    slot: int

    @property
    def counts(self) -> Ints:
        slots = ((self.minute - self.start) // self.slot).astype(np.int64)
        return np.bincount(slots, minlength=(self.stop - self.start) // self.slot)


def histories(
    launches: Launches, lines: Timelines, chosen: Ints, slot: timedelta
) -> Iterator[tuple[int, SlotCounts]]:
    """The history of each chosen series, all of which have a launch."""
    spans: dict[int, tuple[int, int]] = {}
    for series, user in zip(chosen.tolist(), launches.series_user[chosen].tolist(), strict=True):
        if user not in spans:
            first, last = lines.starts[launches.first_series[user : user + 2]]
            spans[user] = covered(lines.minute[first:last])
        own = lines.minute[lines.starts[series] : lines.starts[series + 1]]
        start, stop = spans[user]
        own = own[(own >= start) & (own < stop)]
        yield series, SlotCounts(own, start, stop, slot // timedelta(minutes=1))


def covered(minute: Floats) -> tuple[int, int]:
    """From the first day's start to the last day's end, leaving out strays.

    Strays are among the first or last few launches, beyond a silence that is longer than a year
    and than the others span.
    """
    day = np.sort(minute // DAY)
    few = min(int(STRAY_SHARE * len(day)) + 1, (len(day) - 1) // 2)
    silences = np.diff(day, prepend=day[0]) > max(day[-1 - few] - day[few], STRAY_DAYS)
    stretch = np.cumsum(silences)
    day = day[stretch == stretch[few]]
    return int(day[0]) * DAY, int(day[-1] + 1) * DAY
