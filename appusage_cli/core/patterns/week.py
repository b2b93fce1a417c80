"""Days and weeks in the units of a pattern: minutes, and sets of weekdays as bits from Monday."""

HOUR = 60
DAY = 24 * HOUR
WEEK = 7 * DAY

WEEKDAYS, WEEKEND, EVERY_DAY = 0b0011111, 0b1100000, 0b1111111
