"""What the pictures of `tcw` share: a panel per `--by` group, and an axis of periods."""

from collections.abc import Iterable, Sequence
from datetime import date

import numpy as np
from matplotlib.axes import Axes

from appusage_cli.core.base.arrays import Floats
from appusage_cli.core.base.table import Table
from appusage_cli.core.regularity.periods import Calendar, day_of
from appusage_cli.core.regularity.result import TcwResult
from appusage_cli.report.display import count
from appusage_cli.report.plots.lettering import short
from appusage_cli.report.plots.looks import WASH
from appusage_cli.report.plots.marks import Record, name_ticks
from appusage_cli.report.plots.sheet import Sheet
from appusage_cli.report.tcw.groups import by_label, label_name

MOST_GROUPS = 6


class Groups:
    """The rows of the largest groups, by title. Without `--by` there is one, with no title."""

    def __init__(self, result: TcwResult, table: Table) -> None:
        by, groups = result.returns.by, by_label(result, table)
        sizes = {label: row["users"] for label, [row] in by_label(result, result.totals).items()}
        largest = sorted(groups, key=lambda label: -sizes[label])[:MOST_GROUPS]
        self.titles = [f"{short(by)} = {short(label_name(g))}" if by else "" for g in largest]
        self.rows: list[Sequence[Record]] = [groups[label] for label in largest]
        self.every = [row for rows in self.rows for row in rows]
        rest = len(groups) - len(largest)
        self.note = f" Not drawn: {count(rest, 'smaller group')}." if rest else ""

    def panels(self, sheet: Sheet, right: float = 22) -> Iterable[tuple[Axes, Sequence[Record]]]:
        height = 190 if len(self.rows) == 1 and not sheet.narrow else 130
        return zip(sheet.panels(self.titles, height, right), self.rows, strict=True)


class Timeline:
    """Every period from the first to the last of those named, so that a gap takes up room."""

    def __init__(self, result: TcwResult, names: Iterable[str]) -> None:
        calendar = Calendar(result.returns.period)
        known = set(names)
        first, last = (calendar.period_of(day_of(_start(n))) for n in (min(known), max(known)))
        self.names = [calendar.name(period) for period in range(first, last + 1)]
        self.x: Floats = np.arange(len(self.names), dtype=float)
        self.missing = np.array([name not in known for name in self.names])

    def aligned(self, rows: Iterable[Record]) -> list[Record]:
        """A row per period, empty where there is none."""
        by_period = {row["period"]: row for row in rows}
        return [by_period.get(name, {}) for name in self.names]

    def lay_out(self, sheet: Sheet, axes: Axes) -> None:
        axes.set_xlim(-0.5, len(self.names) - 0.5)
        name_ticks(sheet, axes, dict(enumerate(self.names)))
        starts, stops = np.flatnonzero(np.diff(np.pad(self.missing, 1))).reshape(-1, 2).T
        gaps = list(zip(starts - 0.5, stops - starts, strict=True))
        axes.broken_barh(gaps, (0, 1), transform=axes.get_xaxis_transform(), color=WASH, zorder=0)

    @property
    def note(self) -> str:
        return " Shaded stretches have no figures." if self.missing.any() else ""


def _start(period: str) -> date:
    """`2025-02`, `2025-W07` or `2025-02-10`."""
    return date.fromisoformat(f"{period}-01" if len(period) == len("2025-02") else period)
