"""Which days of a log an analysis sees, and what people say of its outages."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, timedelta
from itertools import product

from appusage_cli.core.util import clock
from appusage_cli.core.util.clock import (
    DAY,
    FIRST_DAY,
    HOUR,
    LAST_DAY,
    MICROSECOND,
    date_of,
    day_of,
    from_micros,
    midnight,
    read_days,
    to_micros,
)
from appusage_cli.core.util.errors import DataError, require
from appusage_cli.core.util.settings import check_types, option
from appusage_cli.core.util.zones import zone_named

ALL_DAYS = range(day_of(FIRST_DAY), day_of(LAST_DAY) + 1)


@dataclass(frozen=True)
class Span:
    since: str | None = option(
        None, "First day: a date, 90d, yesterday, last-week or last-month.", metavar="DAY"
    )
    until: str | None = option(None, "Last day, included.", metavar="DAY")
    max_age: timedelta | None = option(None, "Fail if the newest event is older than this.")
    outages: tuple[str, ...] = option(
        (),
        "Count these days as not recorded, and leave out their rows; may be repeated.",
        flag="--outage",
        metavar="DAY..DAY",
        advanced=True,
    )
    recorded: tuple[str, ...] = option(
        (),
        "These days, or all, were recorded and their clock was right; may be repeated.",
        metavar="DAY..DAY",
        advanced=True,
    )

    def __post_init__(self) -> None:
        check_types(self)
        first, last = self.days(None)
        require(
            not (first and last and first > last),
            f"--since {self.since} is after --until {self.until}",
        )
        require(self.max_age is None or self.max_age > timedelta(0), "--max-age must be above 0")
        for outage, days in product(self.outage_days, self.recorded_days):
            both = range(max(outage.start, days.start), min(outage.stop, days.stop))
            require(days == ALL_DAYS or not both, "--outage and --recorded name the same days")

    @property
    def outage_days(self) -> tuple[range, ...]:
        return _read_ranges("--outage", self.outages)

    @property
    def recorded_days(self) -> tuple[range, ...]:
        if "all" in map(str.lower, self.recorded):
            return (ALL_DAYS,)
        return _read_ranges("--recorded", self.recorded)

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
        age = to_micros(clock.now()) - newest
        if age * MICROSECOND > self.max_age:
            moment = from_micros(newest).replace(tzinfo=UTC).astimezone(zone_named(zone or "UTC"))
            ago = f"{age / DAY:,.1f} days" if age > 2 * DAY else f"{age / HOUR:.1f} hours"
            raise DataError(
                f"the newest event is {ago} old ({moment:%Y-%m-%d %H:%M}), more than --max-age"
            )


def latest_credible() -> int:
    """A later instant comes from a wrong clock, and must not hide a dead feed."""
    return to_micros(clock.now()) + DAY


def days_text(days: range) -> str:
    """`2025-05-02..2025-05-31`, or one date."""
    return "..".join(dict.fromkeys(str(date_of(day)) for day in (days[0], days[-1])))


def _read_ranges(flag: str, texts: Iterable[str]) -> tuple[range, ...]:
    """Each text holds days and `FIRST..LAST`, with commas or spaces between."""
    ranges = []
    for text in " ".join(texts).replace(",", " ").split():
        first, dots, last = text.partition("..")
        start = day_of(read_days(flag, first, None)[0])
        stop = day_of(read_days(flag, last if dots else first, None)[1]) + 1
        require(start < stop, f"{flag} {text} ends before it starts")
        ranges.append(range(start, stop))
    return tuple(ranges)


ALL_TIME = Span().clock(None)
