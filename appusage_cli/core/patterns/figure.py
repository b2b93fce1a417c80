"""The data of the thesis's Figure 4.1: how one series' period shows."""

from dataclasses import dataclass

import numpy as np

from appusage_cli.core.events.launches import Launches
from appusage_cli.core.patterns.app_history import histories
from appusage_cli.core.patterns.discovery import discover
from appusage_cli.core.patterns.patterns import HOUR
from appusage_cli.core.patterns.settings import Mining
from appusage_cli.core.patterns.thesis.periods import (
    autocorrelation,
    periodogram,
    shuffled_top,
    shuffler,
)
from appusage_cli.core.patterns.timelines import Timelines
from appusage_cli.core.util import clock
from appusage_cli.core.util.arrays import Floats, Ints


@dataclass(frozen=True)
class PeriodFigure:
    start: int
    """The wall clock at the first slot."""
    slot_hours: float
    history: Ints
    """Launches per slot."""
    hours: Floats
    power: Floats
    """The periodogram: periods, longest first, and the power of each."""
    cut: float
    """The top power of the shuffled copies. Only the shuffle test decides by it."""
    autocorrelation: Floats
    """At lags of 0, 1, 2... slots."""
    period_hours: float
    """The period that mining finds with these settings; NaN if none."""


def period_figure(launches: Launches, series: int, mining: Mining) -> PeriodFigure:
    """The figure of one series of merged launches, whose user has a launch."""
    user = launches.series_user[series]
    own, series = launches.of_users(np.array([user])), int(series - launches.first_series[user])
    [(_, history)] = histories(own, Timelines.of(own), np.array([series]), mining.slot)
    counts, random = history.counts, shuffler(own, series, mining)
    power, slot_hours = periodogram(counts)[1:], history.slot / HOUR
    return PeriodFigure(
        start=clock.FIRST_MONDAY + history.start * clock.MINUTE,
        slot_hours=slot_hours,
        history=counts,
        hours=len(counts) * slot_hours / np.arange(1, len(power) + 1),
        power=power,
        cut=max(shuffled_top(counts, random) for _ in range(mining.shuffle_count)),
        autocorrelation=autocorrelation(counts),
        period_hours=float(discover(own, mining).period_hours[series]),
    )
