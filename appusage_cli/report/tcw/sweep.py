"""The grid of rules."""

from appusage_cli.core.retention.census import Label
from appusage_cli.core.retention.result import TcwResult
from appusage_cli.report.display import Display, percent
from appusage_cli.report.tcw.groups import Rows, per_group


def grid(result: TcwResult) -> list[Display]:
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
    return per_group(result, result.sweep, draw)
