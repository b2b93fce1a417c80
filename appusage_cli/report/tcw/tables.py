"""The tables of `tcw` as people read them."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from appusage_cli.core.dataset.recorded import listed
from appusage_cli.core.dataset.span import days_text
from appusage_cli.core.retention.counts import Label
from appusage_cli.core.retention.statistics import ratio
from appusage_cli.core.retention.tables import STATUSES, TcwResult
from appusage_cli.core.tables import Table
from appusage_cli.core.util.settings import format_duration
from appusage_cli.report.display import MISSING, Display, count, number, p_value, percent
from appusage_cli.report.tcw import scores
from appusage_cli.report.tcw.groups import Rows, by_label, label_name, per_group

COUNTS = ("users", "returned", "regular", "regular_returned")
MOST_AGES = 10


def ratios(result: TcwResult) -> list[Display]:
    return per_group(result, result.tables["ratios"], partial(_revisits, result))


def totals(result: TcwResult) -> list[Display]:
    by, unit = result.returns.by, result.returns.period
    header = [f"{unit}s", "events", f"user-{unit}s", "unique users"]
    rows = [
        [label_name(label)] * bool(by)
        + [_span(row), *(number(row[name]) for name in ("events", "user_periods", "users"))]
        for label, [row] in by_label(result, result.tables["totals"]).items()
    ]
    return [Display("Totals", [by, *header] if by else header, rows, "l" * bool(by) + "lrrr")]


def _revisits(result: TcwResult, label: Label, rows: Rows) -> Iterator[Display]:
    unit, rule = result.returns.period, result.rule
    lines = [_ratio_cells(row) for row in rows]
    if rows:
        gaps = [[gap, "gap", *[""] * 8] for gap in result.gaps]
        lines = sorted(lines + gaps) + [_pooled(rows)] * (len(rows) > 1)
    meaning = (
        f"R is the percentage {returning(result)} in the next {unit}. Regular: at least "
        f"{count(rule.threshold, 'separate run' if rule.split else 'active slot')} of "
        f"{format_duration(rule.slot)} in a window of {format_duration(rule.window)}."
    )
    whole_log = [
        f"{_span(row)}: {count(row['users'], 'unique user')}, "
        f"{count(row['user_periods'], f'user-{unit}')}."
        for row in by_label(result, result.tables["totals"]).get(label, [])
    ]
    yield Display(
        f"Who comes back the next {unit}",
        [unit, "users", "regular", "R(TCW)", "R(all)", "t", "df", "p", "recall", "lift"],
        lines,
        "lrrrrrrrrr",
        [meaning, "Welch's test of all against regular: ** p < 0.01, * p < 0.05.", *whole_log],
    )
    if rows:
        yield Display(
            "95% intervals, and the test of the other users against the regular",
            [unit, "R(TCW)", "R(all)", "R(rest)", "t", "df", "p"],
            [_certainty(row) for row in rows],
            "lrrrrrr",
        )


def _ratio_cells(row: dict[str, Any]) -> list[str]:
    return [
        row["period"],
        *(number(row["users"]), number(row["regular"])),
        *(_points(row["r_tcw"]), _points(row["r_all"])),
        *_test(row, ""),
        *(percent(row["recall"]), number(row["lift"], 2)),
    ]


def _pooled(rows: Rows) -> list[str]:
    """It has no test: the same people recur from period to period, so they are not independent."""
    users, returned, regular, hits = (sum(row[name] for row in rows) for name in COUNTS)
    r_tcw, r_all = ratio(hits, regular), ratio(returned, users)
    return [
        *("pooled", number(users), number(regular), _points(r_tcw), _points(r_all), "", "", ""),
        *(percent(ratio(hits, returned)), number(ratio(r_tcw, r_all), 2)),
    ]


def _certainty(row: dict[str, Any]) -> list[str]:
    intervals = [
        MISSING if row[r] is None else f"{_points(row[f'{r}_low'])}-{_points(row[f'{r}_high'])}"
        for r in ("r_tcw", "r_all")
    ]
    return [row["period"], *intervals, _points(row["r_rest"]), *_test(row, "_rest")]


def _test(row: dict[str, Any], suffix: str) -> list[str]:
    t, df, p, stars = (row[name + suffix] for name in ("t", "df", "p", "significance"))
    if p is None:
        return [MISSING] * 3
    return [f"{t:.3f}", f"{df:.1f}", f"{p_value(p)} {stars:2}"]


def _points(share: float | None) -> str:
    """A percentage as the paper prints it."""
    return MISSING if share is None else f"{100 * share:.2f}"


def _span(totals: dict[str, Any]) -> str:
    return " to ".join(dict.fromkeys([totals["first_period"], totals["last_period"]]))


def lifecycle(result: TcwResult) -> list[Display]:
    unit, columns = result.returns.period, ["users", *STATUSES]
    meaning = (
        f"Returning users were also active the {unit} before, and resurrected ones only earlier. "
        f"Of the absent, the dormant were active the {unit} before, and the lapsed only earlier."
    )

    def draw(label: Label, rows: Rows) -> list[Display]:
        lines = [[row["period"], *(number(row[name]) for name in columns)] for row in rows]
        return [Display("Lifecycle", [unit, *columns], lines, "lrrrrrr", [meaning])]

    return per_group(result, result.tables["lifecycle"], draw)


def cohorts(result: TcwResult) -> list[Display]:
    unit, table = result.returns.period, result.tables["cohorts"]
    young = [
        row for row, age in zip(table.rows, table.column("age"), strict=True) if age <= MOST_AGES
    ]
    notes = []
    if result.first_period in table.column("cohort"):
        notes.append(f"The first cohort also holds those who began before the log's first {unit}.")
    notes += [f"--format csv gives the later {unit}s too."] * (len(young) < len(table.rows))

    def draw(label: Label, rows: Rows) -> list[Display]:
        ages = range(1, max((row["age"] for row in rows), default=0) + 1)
        cells = {(row["cohort"], row["age"]): percent(row["retention"], 0) for row in rows}
        lines = [
            [
                row["cohort"],
                number(row["users"]),
                *(cells.get((row["cohort"], n), "") for n in ages),
            ]
            for row in rows
            if row["age"] == 0
        ]
        title = f"Share of each cohort that is {returning(result)} so many {unit}s after its first"
        header = ["cohort", "users", *(f"+{age}" for age in ages)]
        return [Display(title, header, lines, "lr" + "r" * len(ages), notes)]

    return per_group(result, Table(table.columns, young), draw)


def sweep(result: TcwResult) -> list[Display]:
    def draw(label: Label, rows: Rows) -> list[Display]:
        lines = [
            [
                *(row["window"], row["slot"], str(row["threshold"])),
                *(percent(row[name]) for name in ("share", "revisit", "recall")),
                "*" * row["best"],
            ]
            for row in rows
        ]
        title = f"{'Split' if result.rule.split else 'TCW'} rules, all {unit}s pooled"
        header = ["window", "slot", "threshold", "share", "revisit", "recall", "best"]
        notes = ["* No other rule beats this one on both revisit ratio and recall."]
        return [Display(title, header, lines, "rrrrrrl", notes)]

    unit = result.returns.period
    return per_group(result, result.tables["sweep"], draw)


def gaps(result: TcwResult) -> list[Display]:
    lines = [
        [str(first), str(last), number(days), cause, number(users)]
        for first, last, days, cause, users in result.tables["gaps"].rows
    ]
    header = ["first day", "last day", "days", "cause", "usual users a day"]
    notes = [] if lines else ["Every day from the log's first to its last was recorded."]
    return [Display("Days that no figure counts", header, lines, "llrlr", notes)]


def outage_notes(result: TcwResult) -> list[str]:
    days = [days_text(outage.days) for outage in result.recorded.outages]
    return [f"Not recorded: {listed(days)}."] if days else []


def returning(result: TcwResult) -> str:
    """What counts as coming back."""
    condition = result.returns.return_where
    return f"active with {condition}" if condition else "active"


DISPLAYS = {
    "ratios": ratios,
    "totals": totals,
    "compare": scores.comparison,
    "sweep": sweep,
    "lifecycle": lifecycle,
    "cohorts": cohorts,
    "gaps": gaps,
}


def displays(result: TcwResult) -> list[Display]:
    shown = [display for name in result.returns.tables for display in displays_of(result, name)]
    return [*shown, *scores.audience(result)]


def displays_of(result: TcwResult, name: str) -> list[Display]:
    """A table with no layout of its own is shown as it is."""
    if name in DISPLAYS:
        shown = DISPLAYS[name](result)
        if shown and name != "gaps":
            shown[0] = replace(shown[0], notes=[*shown[0].notes, *outage_notes(result)])
        return shown
    table = result.tables[name]
    rows = [[MISSING if value is None else str(value) for value in row] for row in table.rows]
    align = "".join("l" if kind is str else "r" for kind in table.columns.values())
    return [Display(name.capitalize(), list(table.columns), rows, align)]
