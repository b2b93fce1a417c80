"""One display for each value of the `--by` column."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from appusage_cli.core.retention.counts import Label
from appusage_cli.core.retention.tables import TcwResult
from appusage_cli.core.tables import Table
from appusage_cli.report.display import Display, count

Rows = list[dict[str, Any]]

MOST_GROUPS = 20


def per_group(
    result: TcwResult, table: Table | None, draw: Callable[[Label, Rows], Iterable[Display]]
) -> list[Display]:
    """Draw the largest groups, each under its name."""
    if table is None:
        return []
    by, groups = result.returns.by, by_label(result, table)
    if by is None or not groups:
        return list(draw(None, groups.get(None, [])))
    sizes = {
        label: rows[0]["users"] for label, rows in by_label(result, result.tables["totals"]).items()
    }
    largest = set(sorted(groups, key=lambda label: -sizes[label])[:MOST_GROUPS])
    shown = [
        replace(display, title=f"{by} = {label_name(label)}: {display.title}")
        for label, rows in groups.items()
        if label in largest
        for display in draw(label, rows)
    ]
    if rest := len(groups) - len(largest):
        left = f"Not shown: {count(rest, 'smaller group')}; --format csv gives all."
        shown[-1] = replace(shown[-1], notes=[*shown[-1].notes, left])
    return shown


def by_label(result: TcwResult, table: Table) -> dict[Label, Rows]:
    groups: dict[Label, Rows] = {}
    for row, record in zip(table.rows, table.records(), strict=True):
        groups.setdefault(row[0] if result.returns.by else None, []).append(record)
    return groups


def label_name(label: Label) -> str:
    return "(none)" if label is None else label
