"""`tcw` for people."""

from appusage_cli.core.retention.result import TcwResult
from appusage_cli.report.display import Display
from appusage_cli.report.tcw import ratios, retention, scores, sweep

VIEWS = {
    "ratios": ratios.revisits,
    "totals": ratios.totals,
    "compare": scores.comparison,
    "sweep": sweep.grid,
    "lifecycle": retention.lifecycle,
    "cohorts": retention.cohorts,
}


def displays(result: TcwResult) -> list[Display]:
    shown = [view for name in result.returns.views or ["ratios"] for view in VIEWS[name](result)]
    return [*shown, *scores.audience(result)]
