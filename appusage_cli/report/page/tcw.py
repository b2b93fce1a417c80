"""The story of `tcw`: a section for each view that was asked for."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from appusage_cli.core.regularity.result import TcwResult
from appusage_cli.report.display import number
from appusage_cli.report.page import returners
from appusage_cli.report.page.returners import Finding
from appusage_cli.report.page.story import Section, Story
from appusage_cli.report.plots import retention, returns
from appusage_cli.report.plots.groups import Groups
from appusage_cli.report.plots.sheet import Picture
from appusage_cli.report.tcw import VIEWS
from appusage_cli.report.tcw.scores import audience

Draw = Callable[[TcwResult, Groups], Picture]


class View(NamedTuple):
    heading: str
    finding: Finding
    draw: Draw


SHOWN = {
    "ratios": View("Regular users against all", returners.ratios, returns.ratios),
    "totals": View("The size of the log", returners.totals, retention.totals),
    "compare": View("Ways to pick who returns", returners.compare, returns.classifiers),
    "sweep": View("Other rules", returners.sweep, returns.rules),
    "lifecycle": View("Coming and going", returners.lifecycle, retention.lifecycle),
    "cohorts": View("How long users stay", returners.cohorts, retention.cohorts),
}


def story(result: TcwResult) -> Story:
    sections = [_section(result, name) for name in result.returns.views or ["ratios"]]
    plot = [picture for section in sections for picture in section.pictures]
    if tables := audience(result):
        draw = partial(returns.calibration, subject="the audience's score")
        pictures = _drawn(result, "audience_calibration", draw)
        sections.append(Section("The audience", pictures=pictures, tables=tables))
    sections[0] = replace(sections[0], headlines=returners.headlines(result))
    if len(sections) == 1:
        sections[0] = replace(sections[0], heading="")
    return Story("Who comes back", _subtitle(result), sections, plot)


def _section(result: TcwResult, name: str) -> Section:
    view, table, unit = SHOWN[name], getattr(result, name), result.returns.period
    if not table or not table.rows:
        reason = f"The log has too few whole {unit}s in a row for this."
        return Section(view.heading, pictures=[Picture.absent(reason)])
    groups = Groups(result, table)
    findings = [
        f"{title}: {finding}" if title else finding
        for title, rows in zip(groups.titles, groups.rows, strict=True)
        if (finding := view.finding(result, rows))
    ]
    pictures = [view.draw(result, groups)]
    if name == "compare":
        pictures += _drawn(result, "calibration", returns.calibration)
    return Section(view.heading, findings, pictures, VIEWS[name](result))


def _drawn(result: TcwResult, name: str, draw: Draw) -> list[Picture]:
    table = getattr(result, name)
    return [draw(result, Groups(result, table))] if table and table.rows else []


def _subtitle(result: TcwResult) -> str:
    totals, unit = result.totals, result.returns.period
    if not totals.rows:
        return "There are no events to count."
    ends = min(totals.column("first_period")), max(totals.column("last_period"))
    groups = f", in {number(len(totals.rows))} groups" * (len(totals.rows) > 1)
    return f"{unit.capitalize()} by {unit}, {' to '.join(dict.fromkeys(ends))}{groups}."
