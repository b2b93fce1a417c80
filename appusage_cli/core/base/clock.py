"""Times inside the analyses are int64 microseconds since 1970-01-01 00:00."""

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY

# Periods are phased from here, so that a phase reads as a time of the day or of the week.
FIRST_MONDAY = 4 * DAY
