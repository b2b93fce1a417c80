"""Lifecycle and cohorts."""

from appusage_cli.core.retention.census import Label
from appusage_cli.core.retention.result import TcwResult
from appusage_cli.core.retention.retention import STATUSES
from appusage_cli.core.tables import Table
from appusage_cli.report.display import Display, number, percent
from appusage_cli.report.tcw.groups import Rows, per_group

MOST_AGES = 10


def lifecycle(result: TcwResult) -> list[Display]:
    unit, columns = result.returns.period, ["users", *STATUSES]
    meaning = (
        f"Returning users were also active the {unit} before, and resurrected ones only earlier. "
        f"Of the absent, the dormant were active the {unit} before, and the lapsed only earlier."
    )

    def draw(label: Label, rows: Rows) -> list[Display]:
        lines = [[row["period"], *(number(row[name]) for name in columns)] for row in rows]
        return [Display("Lifecycle", [unit, *columns], lines, "lrrrrrr", [meaning])]

    return per_group(result, result.lifecycle, draw)


def cohorts(result: TcwResult) -> list[Display]:
    assert result.cohorts
    unit, table = result.returns.period, result.cohorts
    young = [
        row for row, age in zip(table.rows, table.column("age"), strict=True) if age <= MOST_AGES
    ]
    notes = [f"The first cohort also holds those who began before the log's first {unit}."]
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
        title = f"Share of each cohort that is active so many {unit}s after its first"
        header = ["cohort", "users", *(f"+{age}" for age in ages)]
        return [Display(title, header, lines, "lr" + "r" * len(ages), notes)]

    return per_group(result, Table(table.columns, young), draw)
