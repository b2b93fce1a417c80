"""The tables of `tcw` that need no score, each built from the counts."""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from appusage_cli.core.retention.counts import GroupCounts, Label, PeriodCounts, RetentionCounts
from appusage_cli.core.retention.periods import Coverage
from appusage_cli.core.retention.settings import Returns, Rule, most_countable
from appusage_cli.core.retention.statistics import ratio, welch, wilson
from appusage_cli.core.tables import Table, TableRegistry
from appusage_cli.core.util.feedback import note
from appusage_cli.core.util.settings import format_duration

STATUSES = ("new", "returning", "resurrected", "dormant", "lapsed")

Rows = Iterable[tuple[Any, ...]]


@dataclass(frozen=True)
class TcwResult:
    rule: Rule
    returns: Returns
    gaps: list[str]
    """The runs of periods that have no event at all, such as `2025-03 to 2025-04`."""
    tables: dict[str, Table]
    """Those that were asked for, `totals`, and those that judge the score.
    Under `--by`, each starts with the group's column."""

    @property
    def table(self) -> Table:
        """The first table that was asked for, or else the paper's."""
        return self.tables[self.returns.tables[0]]


@dataclass(frozen=True)
class CountedLog:
    """What a table is built from."""

    rule: Rule
    returns: Returns
    counts: RetentionCounts
    coverage: Coverage

    @cached_property
    def groups(self) -> GroupCounts:
        return self.counts.groups()


TABLES = TableRegistry[CountedLog]()


def build_tables(log: CountedLog) -> TcwResult:
    returns, coverage = log.returns, log.coverage
    if returns.by and list(log.groups) == [None]:
        note(f"no event has a value in the column {returns.by!r}, so --by makes one group")
    wanted = {"totals", *returns.tables}
    if returns.applies_rule:
        wanted.add("ratios")
    tables = {name: build(log) for name, build in TABLES.items() if name in wanted}
    return TcwResult(log.rule, returns, list(map(coverage.span_name, coverage.gaps)), tables)


def group_column(by: str, others: Collection[str]) -> str:
    """The `--by` column keeps its name, unless one of ours has it."""
    return f"by_{by}" if by.lower() in others else by


def grouped_table(by: str | None, columns: Mapping[str, type], rows: Rows) -> Table:
    """From rows that start with their group's label."""
    if by is None:
        return Table(columns, [row[1:] for row in rows])
    return Table({group_column(by, columns): str, **columns}, list(rows))


@TABLES.register("ratios")
def ratios(log: CountedLog) -> Table:
    """The paper's Table 3: revisit ratios, with Welch's test."""
    columns = {
        "period": str,
        **dict.fromkeys(["users", "returned", "regular", "regular_returned"], int),
        **dict.fromkeys(["r_all", "r_tcw", "t", "df", "p"], float),
        "significance": str,
        **dict.fromkeys(["recall", "lift"], float),
        **dict.fromkeys(["r_all_low", "r_all_high", "r_tcw_low", "r_tcw_high"], float),
        **dict.fromkeys(["r_rest", "t_rest", "df_rest", "p_rest"], float),
        "significance_rest": str,
    }
    rows = [
        (label, log.coverage.calendar.name(period), *_ratio_figures(counts))
        for label, periods in log.groups.items()
        for period, counts in periods.items()
        if period in log.coverage.reported
    ]
    return grouped_table(log.returns.by, columns, rows)


def _ratio_figures(counts: PeriodCounts) -> tuple[Any, ...]:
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


@TABLES.register("totals")
def totals(log: CountedLog) -> Table:
    """The paper's Table 1, over the whole log. Events are null unless they were counted."""
    columns = {
        **dict.fromkeys(["first_period", "last_period"], str),
        **dict.fromkeys(["events", "user_periods", "users"], int),
    }
    rows = [
        (
            label,
            *map(log.coverage.calendar.name, [min(periods), max(periods)]),
            log.counts.events.get(label),
            sum(counts.users for counts in periods.values()),
            sum(counts.new for counts in periods.values()),
        )
        for label, periods in log.groups.items()
    ]
    return grouped_table(log.returns.by, columns, rows)


@TABLES.register("lifecycle")
def lifecycle(log: CountedLog) -> Table:
    """Dormant users were active in the period before, and lapsed ones only earlier.

    It covers whole periods only, since a part of one understates returns. So do the cohorts.
    """
    columns = {"period": str, **dict.fromkeys(["users", *STATUSES], int)}
    coverage, whole, rows = log.coverage, sorted(log.coverage.whole), []
    for label, periods in log.groups.items():
        seen = 0
        for period in whole[bisect_left(whole, min(periods)) :]:
            now = periods.get(period, PeriodCounts())
            before = periods.get(period - 1, PeriodCounts())
            resurrected = now.users - now.new - before.returned
            dormant, lapsed = before.users - before.returned, seen - before.users - resurrected
            # After a gap, nobody can tell who was active in the period before.
            known = period - 1 in coverage.whole or not seen
            others = (before.returned, resurrected, dormant, lapsed) if known else (None,) * 4
            rows.append((label, coverage.calendar.name(period), now.users, now.new, *others))
            seen += now.new
    return grouped_table(log.returns.by, columns, rows)


@TABLES.register("cohorts")
def cohorts(log: CountedLog) -> Table:
    columns = {
        **dict.fromkeys(["cohort", "period"], str),
        **dict.fromkeys(["age", "users", "active"], int),
        "retention": float,
    }
    whole, rows = sorted(log.coverage.whole), []
    names = {period: log.coverage.calendar.name(period) for period in whole}
    for label, periods in log.groups.items():
        sizes = {first: counts.new for first, counts in periods.items() if counts.new}
        for first, size in sizes.items():
            for period in whole[bisect_left(whole, first) :]:
                age, active = period - first, log.counts.cohorts[label, first, period]
                rows.append((label, names[first], names[period], age, size, active, active / size))
    return grouped_table(log.returns.by, columns, rows)


@TABLES.register("sweep")
def sweep(log: CountedLog) -> Table:
    """Precision against recall over a grid of rules, with the reported periods pooled."""
    columns = {
        **dict.fromkeys(["window", "slot"], str),
        **dict.fromkeys(["threshold", "users", "returned", "regular", "regular_returned"], int),
        **dict.fromkeys(["share", "revisit", "recall"], float),
        "best": bool,
    }
    rows = []
    for label in log.groups:
        rules = list(_sweep_rows(log.counts, log.rule, label))
        points = {row[-2:] for row in rules if None not in row[-2:]}
        best = {point for point in points if not any(_beats(rival, point) for rival in points)}
        rows += [(label, *row, row[-2:] in best) for row in rules]
    return grouped_table(log.returns.by, columns, rows)


def _sweep_rows(counts: RetentionCounts, rule: Rule, label: Label) -> Rows:
    slot_counts = range(1, max(rule.sweep_thresholds) + 1)
    for window, slot in rule.sweep_shapes:
        back = {n: counts.sweep[window, slot, label, n, True] for n in slot_counts}
        gone = {n: counts.sweep[window, slot, label, n, False] for n in slot_counts}
        returned = sum(back.values())
        users = returned + sum(gone.values())
        for threshold in rule.sweep_thresholds:
            if users and threshold <= most_countable(window // slot, rule.split):
                hits = sum(back[n] for n in slot_counts if n >= threshold)
                regular = hits + sum(gone[n] for n in slot_counts if n >= threshold)
                yield (
                    *(format_duration(window), format_duration(slot), threshold),
                    *(users, returned, regular, hits),
                    *(regular / users, ratio(hits, regular), ratio(hits, returned)),
                )


def _beats(rival: tuple[float, ...], point: tuple[float, ...]) -> bool:
    return rival != point and rival[0] >= point[0] and rival[1] >= point[1]
