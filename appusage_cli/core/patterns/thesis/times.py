"""Specific times: the mean launch time in each peak of each behaviour (section 4.3.2)."""

from collections.abc import Iterator

import numpy as np

from appusage_cli.core.events.launches import Launches
from appusage_cli.core.patterns.app_history import histories
from appusage_cli.core.patterns.patterns import DAY, SpecificTimes
from appusage_cli.core.patterns.settings import Mining
from appusage_cli.core.patterns.thesis.periods import MOST_SLOTS
from appusage_cli.core.patterns.thesis.pieces import Pieces, behaviours, cut
from appusage_cli.core.patterns.thesis.segments import may_split, peak_intervals
from appusage_cli.core.patterns.timelines import Timelines
from appusage_cli.core.util.arrays import Bools, Floats, Ints


def published_times(
    launches: Launches, lines: Timelines, period: Floats, mining: Mining
) -> Iterator[SpecificTimes]:
    for series, history in histories(launches, lines, np.flatnonzero(period > 0), mining.slot):
        pieces = cut(history, period[series])
        # No cluster's sum has a wider range than all pieces' sum has from zero.
        widest = np.append(pieces.counts.sum(axis=0), 0)
        if len(widest) > MOST_SLOTS + 1 or not may_split(widest, mining.var):
            continue
        cluster, slot = behaviours(pieces.counts, mining.clus), pieces.minute // history.slot
        for member in (cluster == each for each in np.unique(cluster)):
            for interval in peak_intervals(pieces.counts[member].sum(axis=0), mining.var):
                inside = member[pieces.piece] & np.isin(slot, interval)
                yield _measured(series, pieces, inside, interval[0] * history.slot, period[series])


def _measured(
    series: int, pieces: Pieces, inside: Bools, opening: float, period: float
) -> SpecificTimes:
    wrapped, since_opening = np.divmod(pieces.minute[inside] - opening, period)
    occasion = np.unique(pieces.piece[inside] + wrapped)
    minute = opening + since_opening.mean()
    days = np.unique(_weekday(pieces.start[0] + occasion * period + minute))
    occasions = np.isin(_weekday(pieces.start + minute), days).sum()
    support = len(occasion) / max(occasions, len(occasion))
    time = series, minute % period, since_opening.std(), support, (1 << days).sum()
    return SpecificTimes(*(np.array([value]) for value in time))


def _weekday(minute: Floats) -> Ints:
    return (minute // DAY % 7).astype(np.int64)
