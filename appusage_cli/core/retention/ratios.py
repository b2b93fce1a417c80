"""The paper's tables: revisit ratios with Welch's test, and the totals of its Table 1."""

from collections.abc import Iterator
from typing import Any

from appusage_cli.core.retention.census import Census, Counts, Groups
from appusage_cli.core.retention.coverage import Coverage
from appusage_cli.core.retention.statistics import ratio, welch, wilson

RATIO_COLUMNS = {
    "period": str,
    **dict.fromkeys(["users", "returned", "regular", "regular_returned"], int),
    **dict.fromkeys(["r_all", "r_tcw", "t", "df", "p"], float),
    "significance": str,
    **dict.fromkeys(["recall", "lift"], float),
    **dict.fromkeys(["r_all_low", "r_all_high", "r_tcw_low", "r_tcw_high"], float),
    **dict.fromkeys(["r_rest", "t_rest", "df_rest", "p_rest"], float),
    "significance_rest": str,
}
TOTAL_COLUMNS = {
    **dict.fromkeys(["first_period", "last_period"], str),
    **dict.fromkeys(["events", "user_periods", "users"], int),
}


def ratio_rows(groups: Groups, coverage: Coverage) -> Iterator[tuple[Any, ...]]:
    for label, periods in groups.items():
        for period, counts in periods.items():
            if period in coverage.reported:
                yield label, coverage.calendar.name(period), *_figures(counts)


def _figures(counts: Counts) -> tuple[Any, ...]:
    everyone = counts.returned, counts.users
    regular = counts.regular_returned, counts.regular
    rest = counts.returned - counts.regular_returned, counts.users - counts.regular
    test, test_of_rest = welch(*everyone, *regular), welch(*rest, *regular)
    return (
        *(counts.users, counts.returned, counts.regular, counts.regular_returned),
        *(ratio(*everyone), ratio(*regular), *test, test.stars),
        ratio(counts.regular_returned, counts.returned),
        ratio(ratio(*regular), ratio(*everyone)),
        *(*wilson(*everyone), *wilson(*regular)),
        *(ratio(*rest), *test_of_rest, test_of_rest.stars),
    )


def total_rows(groups: Groups, census: Census, coverage: Coverage) -> Iterator[tuple[Any, ...]]:
    """Over the whole log. Events are missing unless they were counted."""
    for label, periods in groups.items():
        yield (
            label,
            *map(coverage.calendar.name, [min(periods), max(periods)]),
            census.events.get(label),
            sum(counts.users for counts in periods.values()),
            sum(counts.new for counts in periods.values()),
        )
