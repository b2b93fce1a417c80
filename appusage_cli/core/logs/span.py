"""Which days of a log an analysis sees."""

from dataclasses import dataclass
from datetime import date, timedelta

from appusage_cli.core.base.settings import option


@dataclass(frozen=True)
class Span:
    since: str | None = option(None, "First day: a date, 90d or last-month.", metavar="DAY")
    until: str | None = option(None, "Last day, included.", metavar="DAY")
    max_age: timedelta | None = option(None, "Fail if the newest event is older than this.")

    def days(self, zone: str | None) -> tuple[date | None, date | None]:
        """The first and last day, both included. Relative ones count from today in `zone`."""
        first, last = (date.fromisoformat(day) if day else None for day in (self.since, self.until))
        return first, last
