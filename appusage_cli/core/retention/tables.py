"""The tables of `tcw` that need no score, each built from the counts."""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import date
from functools import cache, cached_property
from itertools import accumulate
from typing import Any

from appusage_cli.core.dataset.recorded import RecordedDays, runs_of
from appusage_cli.core.retention.counts import GroupCounts, Label, PeriodCounts, RetentionCounts
from appusage_cli.core.retention.periods import Calendar, Coverage
from appusage_cli.core.retention.settings import Returns, Rule, most_countable
from appusage_cli.core.retention.statistics import ratio, welch, wilson
from appusage_cli.core.tables import Table, TableRegistry
from appusage_cli.core.util.clock import date_of
from appusage_cli.core.util.feedback import note, warn
from appusage_cli.core.util.settings import format_duration

STATUSES = ("new", "returning", "resurrected", "dormant", "lapsed")

Rows = Iterable[tuple[Any, ...]]

# All that precedes a launch is a pilot, if it has under this share of one period's activity.
PILOT_SHARE = 0.05


@dataclass(frozen=True)
class TcwResult:
    rule: Rule
    returns: Returns
    gaps: list[str]
    """The runs of periods that were not recorded well enough, such as `2025-03 to 2025-04`."""
    recorded: RecordedDays
    tables: dict[str, Table]
    """Those that were asked for, `totals`, `gaps`, and those that judge the score.
    Under `--by`, each starts with the group's column."""

    @property
    def first_period(self) -> str:
        """The name of the log's first period, in which old users look new."""
        calendar = Calendar(self.returns.period)
        return calendar.name(calendar.period_of(self.recorded.first))

    @property
    def table(self) -> Table:
        """The first table that was asked for, or else the paper's, as scripts get it.

        Every row names the log's outages, which explain the rows that are left out.
        """
        name = self.returns.tables[0]
        table, outages = self.tables[name], self.recorded.outages_text
        if name == "gaps":
            return table
        return Table({**table.columns, "outages": str}, [(*row, outages) for row in table.rows])


@dataclass(frozen=True)
class CountedLog:
    """What a table is built from."""

    rule: Rule
    returns: Returns
    coverage: Coverage
    counts: RetentionCounts
    history: RetentionCounts
    """The `counts` with the events before `--since`, for the tables that tell who is new."""

    @cached_property
    def groups(self) -> GroupCounts:
        return self.counts.groups()

    @cached_property
    def known(self) -> frozenset[int]:
        """The whole periods, also before `--since`."""
        return replace(self.coverage, since=None).whole

    def knows_who_is_new(self, period: int) -> bool:
        """Those who first came during an outage look new in the period after it.

        But a log has to start somewhere, and one with a small pilot starts at its launch.
        """
        calendar, recorded = self.coverage.calendar, self.coverage.recorded
        before, days = calendar.days(period - 1), calendar.days(period)
        if period - 1 in self.known or not recorded.missing(before):
            return True
        earlier = recorded.user_days(range(recorded.first, before.start))
        return earlier <= PILOT_SHARE * recorded.user_days(days)


TABLES = TableRegistry[CountedLog]()


def build_tables(log: CountedLog) -> TcwResult:
    returns, coverage = log.returns, log.coverage
    if returns.by and list(log.groups) == [None]:
        note(f"no event has a value in the column {returns.by!r}, so --by makes one group")
    wanted = {"totals", "gaps", *returns.tables}
    if returns.applies_rule:
        wanted.add("ratios")
    tables = {name: build(log) for name, build in TABLES.items() if name in wanted}
    outages = coverage.recorded.outages_text
    if outages and returns.tables[0] in tables and not tables[returns.tables[0]].rows:
        # No row is left to say so.
        warn(f"the table is empty, and these days were not recorded: {outages}")
    gaps = coverage.names(coverage.spoiled - coverage.reported)
    return TcwResult(log.rule, returns, gaps, coverage.recorded, tables)


def group_column(by: str, others: Collection[str]) -> str:
    """The `--by` column keeps its name, unless one of ours has it."""
    return f"by_{by}" if by.lower() in {*others, "outages"} else by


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
        "missing_days": int,
    }
    name, missing = log.coverage.calendar.name, cache(log.coverage.missing_days)
    rows = [
        (label, name(period), *_ratio_figures(counts), missing(period) + missing(period + 1))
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
    name, whole, rows = log.coverage.calendar.name, sorted(log.coverage.whole), []
    first = log.coverage.calendar.period_of(log.coverage.recorded.first)
    for label, periods in log.history.groups().items():
        active = list(periods)
        seen_before = [0, *accumulate(counts.new for counts in periods.values())]
        for period in whole[bisect_left(whole, active[0]) :]:
            now = periods.get(period, PeriodCounts())
            before = periods.get(period - 1, PeriodCounts())
            resurrected = now.users - now.new - before.returned
            lapsed = seen_before[bisect_left(active, period)] - before.users - resurrected
            new = now.new if log.knows_who_is_new(period) else None
            # After a gap, nobody can tell who was active in the period before.
            others: Iterable[int | None] = [None] * 4
            if period - 1 in log.known or period == first:
                others = before.returned, resurrected, before.users - before.returned, lapsed
            rows.append((label, name(period), now.users, new, *others))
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
    cohorts = {period for period in whole if log.knows_who_is_new(period)}
    for label, periods in log.history.groups().items():
        sizes = {first: n.new for first, n in periods.items() if n.new and first in cohorts}
        for first, size in sizes.items():
            for period in whole[bisect_left(whole, first) :]:
                age, active = period - first, log.history.cohorts[label, first, period]
                rows.append((label, names[first], names[period], age, size, active, active / size))
    return grouped_table(log.returns.by, columns, rows)


@TABLES.register("gaps")
def gaps(log: CountedLog) -> Table:
    """The outages of the whole log, and the days whose rows come from a wrong clock."""
    columns = {"first_day": date, "last_day": date, "days": int, "cause": str, "usual_users": int}
    recorded = log.coverage.recorded
    found: list[tuple[range, str, int | None]] = [
        *((days, cause, round(recorded.usual_users(days))) for days, cause in recorded.outages),
        *((days, "wrong clock", None) for days in runs_of(recorded.wrong_clock)),
    ]
    found.sort(key=lambda gap: gap[0].start)
    rows = [(date_of(days[0]), date_of(days[-1]), len(days), *rest) for days, *rest in found]
    return Table(columns, rows)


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
