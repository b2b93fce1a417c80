"""From the census to the tables that need no score."""

from functools import partial

from appusage_cli.core.retention.census import Census
from appusage_cli.core.retention.coverage import Coverage
from appusage_cli.core.retention.ratios import RATIO_COLUMNS, TOTAL_COLUMNS, ratio_rows, total_rows
from appusage_cli.core.retention.result import TcwResult, grouped_table
from appusage_cli.core.retention.retention import (
    COHORT_COLUMNS,
    LIFECYCLE_COLUMNS,
    cohort_rows,
    lifecycle_rows,
)
from appusage_cli.core.retention.settings import Returns, Rule
from appusage_cli.core.retention.sweep import SWEEP_COLUMNS, sweep_rows
from appusage_cli.core.util.feedback import note


def tabulate(census: Census, coverage: Coverage, rule: Rule, returns: Returns) -> TcwResult:
    groups, table = census.groups(), partial(grouped_table, returns.by)
    if returns.by and list(groups) == [None]:
        note(f"no event has a value in the column {returns.by!r}, so --by makes one group")
    # Generators: rows that nobody asked for are never made.
    ratios, sweep = ratio_rows(groups, coverage), sweep_rows(census, rule, groups)
    lifecycle, cohorts = lifecycle_rows(groups, coverage), cohort_rows(groups, census, coverage)
    return TcwResult(
        rule=rule,
        returns=returns,
        gaps=list(map(coverage.span_name, coverage.gaps)),
        totals=table(TOTAL_COLUMNS, total_rows(groups, census, coverage)),
        ratios=table(RATIO_COLUMNS, ratios) if returns.applies_rule else None,
        sweep=table(SWEEP_COLUMNS, sweep) if returns.sweep else None,
        lifecycle=table(LIFECYCLE_COLUMNS, lifecycle) if returns.lifecycle else None,
        cohorts=table(COHORT_COLUMNS, cohorts) if returns.cohorts else None,
    )
