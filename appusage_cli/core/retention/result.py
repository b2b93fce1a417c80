"""What `tcw` found."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from appusage_cli.core.retention.settings import Returns, Rule
from appusage_cli.core.tables import Table


@dataclass(frozen=True)
class TcwResult:
    """A table that was not asked for is None. Under `--by`, each starts with the group's column."""

    rule: Rule
    returns: Returns
    gaps: list[str]
    """The runs of periods that have no event at all, such as `2025-03 to 2025-04`."""
    totals: Table
    ratios: Table | None
    """The paper's table; None if only totals, lifecycle or cohorts were asked for."""
    sweep: Table | None
    lifecycle: Table | None
    cohorts: Table | None
    compare: Table | None = None
    calibration: Table | None = None
    """With `compare`: the score against what happened, by tenths of the scale."""
    audience_quality: Table | None = None
    """With `audience`: how its probability did in past periods."""
    audience_calibration: Table | None = None

    @property
    def table(self) -> Table:
        """The first table that was asked for, or else the paper's."""
        return getattr(self, next(iter(self.returns.views), "ratios"))


def group_column(by: str, others: Collection[str]) -> str:
    """The `--by` column keeps its name, unless one of ours has it."""
    return f"by_{by}" if by.lower() in others else by


def grouped_table(
    by: str | None, columns: Mapping[str, type], rows: Iterable[tuple[Any, ...]]
) -> Table:
    """From rows that start with their group's label."""
    if by is None:
        return Table(columns, [row[1:] for row in rows])
    return Table({group_column(by, columns): str, **columns}, list(rows))
