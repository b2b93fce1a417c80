"""Times inside the analyses are int64 microseconds since 1970-01-01 00:00."""

from datetime import datetime, timedelta

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY

# Periods are phased from here, so that a phase reads as a time of the day or of the week.
FIRST_MONDAY = 4 * DAY

EPOCH = datetime(1970, 1, 1)
TICK = timedelta(microseconds=1)


def ticks(moment: datetime) -> int:
    """What the clock shows, whatever its zone."""
    return (moment.replace(tzinfo=None) - EPOCH) // TICK


def moment_of(microseconds: int) -> datetime:
    return EPOCH + int(microseconds) * TICK
