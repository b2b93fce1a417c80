"""Months, ISO weeks and days as consecutive numbers. A day is its distance from 1970-01-01."""

from dataclasses import dataclass
from datetime import date, timedelta

from appusage_cli.core.retention.settings import Period

DAY_ZERO = date(1970, 1, 1)
# Weeks count from this many days before day zero: a Monday, and earlier than any log.
FIRST_MONDAY = DAY_ZERO.toordinal() - 1


def date_of(day: int) -> date:
    return DAY_ZERO + timedelta(days=day)


def day_of(moment: date) -> int:
    return (moment - DAY_ZERO).days


@dataclass(frozen=True)
class Calendar:
    unit: Period

    def period_of(self, day: int) -> int:
        if self.unit == "month":
            moment = date_of(day)
            return moment.year * 12 + moment.month - 1
        return (day + FIRST_MONDAY) // self._days

    def period_sql(self, day: str) -> str:
        """`period_of` for an SQL expression of type DATE."""
        if self.unit == "month":
            return f"year({day}) * 12 + month({day}) - 1"
        return f"({day} - date '0001-01-01') // {self._days}"

    def first_day(self, period: int) -> int:
        if self.unit == "month":
            return day_of(date(period // 12, period % 12 + 1, 1))
        return period * self._days - FIRST_MONDAY

    def length(self, period: int) -> int:
        return self.first_day(period + 1) - self.first_day(period)

    def name(self, period: int) -> str:
        """`2025-02`, `2025-W07` or `2025-02-10`."""
        pattern = {"month": "%Y-%m", "week": "%G-W%V", "day": "%Y-%m-%d"}[self.unit]
        return date_of(self.first_day(period)).strftime(pattern)

    @property
    def _days(self) -> int:
        return 7 if self.unit == "week" else 1
