"""Lifecycle and cohorts. Both cover whole periods only, since a part of one understates returns."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import Any

from appusage_cli.core.retention.census import Census, Counts, Groups
from appusage_cli.core.retention.coverage import Coverage

STATUSES = ("new", "returning", "resurrected", "dormant", "lapsed")

LIFECYCLE_COLUMNS = {"period": str, **dict.fromkeys(["users", *STATUSES], int)}
COHORT_COLUMNS = {
    **dict.fromkeys(["cohort", "period"], str),
    **dict.fromkeys(["age", "users", "active"], int),
    "retention": float,
}


def lifecycle_rows(groups: Groups, coverage: Coverage) -> Iterator[tuple[Any, ...]]:
    """Dormant users were active in the period before, and lapsed ones only earlier."""
    whole = sorted(coverage.whole)
    for label, periods in groups.items():
        seen = 0
        for period in whole[bisect_left(whole, min(periods)) :]:
            now, before = periods.get(period, Counts()), periods.get(period - 1, Counts())
            resurrected = now.users - now.new - before.returned
            dormant, lapsed = before.users - before.returned, seen - before.users - resurrected
            # After a gap, nobody can tell who was active in the period before.
            known = period - 1 in coverage.whole or not seen
            others = (before.returned, resurrected, dormant, lapsed) if known else (None,) * 4
            yield label, coverage.calendar.name(period), now.users, now.new, *others
            seen += now.new


def cohort_rows(groups: Groups, census: Census, coverage: Coverage) -> Iterator[tuple[Any, ...]]:
    whole = sorted(coverage.whole)
    names = {period: coverage.calendar.name(period) for period in whole}
    for label, periods in groups.items():
        sizes = {first: counts.new for first, counts in periods.items() if counts.new}
        for first, size in sizes.items():
            for period in whole[bisect_left(whole, first) :]:
                active = census.cohorts[label, first, period]
                yield (
                    label,
                    names[first],
                    names[period],
                    period - first,
                    size,
                    active,
                    active / size,
                )
