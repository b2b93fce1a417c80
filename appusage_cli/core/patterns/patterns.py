"""What mining finds, as arrays over the series of a `Launches`."""

from dataclasses import dataclass

from appusage_cli.core.base.arrays import Floats, Ints


@dataclass(frozen=True)
class SpecificTimes:
    """One element per specific time, in order of series and minute."""

    series: Ints
    minute: Floats
    """Minutes into the period, which is phased from Monday 1970-01-05 00:00."""
    spread: Floats
    """The standard deviation of its launches, in minutes."""
    support: Floats
    """The share of its occasions, on the days when it holds, that had a launch."""
    weekdays: Ints
    """The days on which it holds: bit 0 is Monday, and 127 is every day."""


@dataclass(frozen=True)
class Patterns:
    """One element per series. A series with no launch has zeros and no period."""

    launches: Ints
    global_frequency: Floats
    temporal_frequency: Floats
    """Series by buckets of the day."""
    period_hours: Floats
    """NaN where there is no period, as are the next two."""
    period_p: Floats
    period_strength: Floats
    specific_times: SpecificTimes
