"""Which days of a log an analysis sees."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

from appusage_cli.core.base.clock import DAY, HOUR, TICK, moment_of, ticks
from appusage_cli.core.base.errors import DataError, SettingError, require
from appusage_cli.core.base.settings import conform, option
from appusage_cli.core.base.zones import zone_named

# Wider than any log, and safe to compute with.
FIRST_DAY, LAST_DAY = date(1000, 1, 1), date(9000, 1, 1)


@dataclass(frozen=True)
class Span:
    since: str | None = option(None, "First day: a date, 90d or last-month.", metavar="DAY")
    until: str | None = option(None, "Last day, included.", metavar="DAY")
    max_age: timedelta | None = option(None, "Fail if the newest event is older than this.")

    def __post_init__(self) -> None:
        conform(self)
        first, last = self.days(None)
        require(
            not (first and last and first > last),
            f"--since {self.since} is after --until {self.until}",
        )
        require(self.max_age is None or self.max_age > timedelta(0), "--max-age must be above 0")

    def days(self, zone: str | None) -> tuple[date | None, date | None]:
        """The first and last day, both included. Relative ones count from today in `zone`."""
        first = None if self.since is None else read_days("--since", self.since, zone)[0]
        last = None if self.until is None else read_days("--until", self.until, zone)[1]
        return first, last

    def clock(self, zone: str | None) -> range:
        """The local times that lie within the span."""
        first, last = self.days(zone)
        return range(midnight(first or FIRST_DAY), midnight(last or LAST_DAY) + DAY)

    def check_age(self, newest: int | None, zone: str | None) -> None:
        """Fail if the newest instant is too old. It must be before `latest_credible()`."""
        if self.max_age is None:
            return
        if newest is None:
            raise DataError("the log has no event up to now, so it fails --max-age")
        age = ticks(now()) - newest
        if age * TICK > self.max_age:
            moment = moment_of(newest).replace(tzinfo=UTC).astimezone(zone_named(zone or "UTC"))
            ago = f"{age / DAY:,.1f} days" if age > 2 * DAY else f"{age / HOUR:.1f} hours"
            raise DataError(
                f"the newest event is {ago} old ({moment:%Y-%m-%d %H:%M}), more than --max-age"
            )


def now() -> datetime:
    return datetime.now(UTC)


def latest_credible() -> int:
    """A later instant comes from a wrong clock, and must not hide a dead feed."""
    return ticks(now()) + DAY


def today(zone: str | None) -> date:
    return now().astimezone(zone_named(zone or "UTC")).date()


def midnight(day: date) -> int:
    return ticks(datetime.combine(day, time()))


def read_days(flag: str, text: str | date, zone: str | None) -> tuple[date, date]:
    """The first and last day that a date, `90d`, `12w` or `last-month` stands for."""
    spelled = str(text).strip().lower()
    if spelled == "last-month":
        last = today(zone).replace(day=1) - timedelta(days=1)
        return last.replace(day=1), last
    try:
        if ago := re.fullmatch(r"(\d{1,5}) ?([dw])", spelled):
            day = today(zone) - timedelta(days=int(ago[1]) * (7 if ago[2] == "w" else 1))
        else:
            day = datetime.strptime(spelled, "%Y-%m-%d").date()
    except ValueError:
        raise SettingError(
            f"{flag} {text!r} is not a day such as 2025-03-01, 90d or last-month"
        ) from None
    require(FIRST_DAY <= day <= LAST_DAY, f"{flag} {text} is out of range")
    return day, day
