"""`tcw`: revisit ratios by period, the grid of rules, and the classifiers side by side."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from appusage_cli.core.base.settings import format_duration
from appusage_cli.core.regularity.result import TcwResult
from appusage_cli.report.display import percent
from appusage_cli.report.plots import marks
from appusage_cli.report.plots.groups import Groups, Timeline
from appusage_cli.report.plots.looks import EVERYONE, GREY, INK, LOOKS, MUTED, Look
from appusage_cli.report.plots.marks import Estimates, Record, Row
from appusage_cli.report.plots.sheet import Picture, Sheet

BEATEN, CHOSEN = Look(GREY, "."), Look(INK, "*")
LABEL_SIZE = 8
ROOM_FOR_NAMES = 1.2


def ratios(result: TcwResult, groups: Groups) -> Picture:
    unit, timeline = result.returns.period, Timeline(result, (r["period"] for r in groups.every))
    lines = {"r_all": EVERYONE, "r_tcw": _look(result)}

    def draw(sheet: Sheet) -> None:
        sheet.key({"regular users": lines["r_tcw"], "all users": lines["r_all"]})
        for axes, rows in groups.panels(sheet):
            marks.scale(axes, 0, 1, marks.share)
            timeline.lay_out(sheet, axes)
            for column, look in lines.items():
                marks.trace(axes, timeline.x, Estimates.of(timeline.aligned(rows), column), look)

    return Picture(
        f"Who comes back the next {unit}",
        f"The share of each {unit}'s users who were active again in the next, with 95% intervals."
        + timeline.note
        + groups.note,
        f"Revisit ratios of regular and of all users, {timeline.names[0]} to {timeline.names[-1]}.",
        draw,
    )


def rule_name(row: Record) -> str:
    return f"{row['threshold']} × {row['slot']} in {row['window']}"


def is_chosen(result: TcwResult, row: Record) -> bool:
    rule = result.rule
    own = format_duration(rule.window), format_duration(rule.slot), rule.threshold
    return (row["window"], row["slot"], row["threshold"]) == own


def rules(result: TcwResult, groups: Groups) -> Picture:
    look = _look(result)

    def draw(sheet: Sheet) -> None:
        sheet.key({"unbeaten": look, "beaten on both": BEATEN, "the rule in use": CHOSEN})
        sheet.top += 4  # for the name of a rule at the very top
        for axes, rows in groups.panels(sheet, right=12):
            everyone = rows[0]["returned"] / rows[0]["users"]
            judged = [row for row in rows if None not in (row["recall"], row["revisit"])]
            best = sorted((row for row in judged if row["best"]), key=lambda row: row["recall"])
            _plane(axes, everyone, judged)
            _points(axes, judged, BEATEN, 7)
            _points(axes, best, look, 5, joined=True)
            _points(axes, [row for row in judged if is_chosen(result, row)], CHOSEN, 11)
            _name_rules(sheet, axes, best)

    counted = "separate runs of slots" if result.rule.split else "active slots"
    return Picture(
        "Precision against recall",
        "Each point is a rule. Upwards is the share of its regular users who came back. "
        f"2 × 3h in 24h means 2 {counted} of 3 hours in a window of 24 hours.{groups.note}",
        "The revisit ratio and the recall of each rule, with a line through the unbeaten ones.",
        draw,
    )


def _plane(axes: Axes, everyone: float, rows: Sequence[Record]) -> None:
    revisits = [everyone, *(row["revisit"] for row in rows)]
    low, high = min(revisits), max(revisits)
    slack = max(0.1 * (high - low), 0.01)
    marks.scale(axes, max(low - slack, 0), min(high + slack, 1.005), marks.share)
    reach = ROOM_FOR_NAMES * max((row["recall"] for row in rows), default=0)
    _shares_across(axes, "recall: the share of returners found", min(reach or 1, 1))
    axes.axhline(everyone, color=GREY, linewidth=0.9, dashes=EVERYONE.dashes)
    right = axes.get_xlim()[1], everyone
    axes.annotate("all users", right, (0, 3), textcoords="offset points", color=MUTED, ha="right")


def _shares_across(axes: Axes, label: str, most: float = 1) -> None:
    axes.set(xlim=(0, most), xlabel=label)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(lambda value, _: marks.share(value))


def _points(
    axes: Axes, rows: Sequence[Record], look: Look, size: float, joined: bool = False
) -> None:
    x, y = ([row[name] for row in rows] for name in ("recall", "revisit"))
    axes.plot(x, y, look.marker + "-" * joined, color=look.colour, ms=size, lw=1, clip_on=False)


def _name_rules(sheet: Sheet, axes: Axes, best: Sequence[Record]) -> None:
    """Above and to the right of an unbeaten rule there is no other point."""
    (left, top, width, height), (low, high) = sheet.place_of(axes), axes.get_ylim()
    free_x, free_y = -np.inf, -np.inf
    for row in best:
        x = row["recall"] / axes.get_xlim()[1] * width + 5
        y = (high - row["revisit"]) / (high - low) * height - 4
        length = sheet.lettering.width(rule_name(row)) * LABEL_SIZE / sheet.lettering.size
        if (x > free_x or y > free_y) and x + length < width + 12:
            sheet.write(rule_name(row), left + x, top + y, width, size=LABEL_SIZE)
            free_x, free_y = x + length + 6, y + marks.LABEL_HEIGHT


def classifiers(result: TcwResult, groups: Groups) -> Picture:
    def bar(row: Record) -> Row:
        label = f"{percent(row['revisit'])} of {percent(row['share'])}"
        return Row(row["method"], row["revisit"] or 0, label, LOOKS[row["method"]])

    bars = {t: list(map(bar, rows)) for t, rows in zip(groups.titles, groups.rows, strict=True)}
    return Picture(
        "How many of those picked came back",
        "Each classifier's revisit ratio, and the share of all users that it picked." + groups.note,
        "Bars: " + ", ".join(f"{row.name} {row.label}" for row in map(bar, groups.rows[0])) + ".",
        lambda sheet: marks.bars(sheet, bars, 1),
    )


def calibration(result: TcwResult, groups: Groups, subject: str = "the score") -> Picture:
    def draw(sheet: Sheet) -> None:
        for axes, rows in groups.panels(sheet):
            marks.scale(axes, 0, 1, marks.share)
            _shares_across(axes, "expected to come back")
            axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.9, dashes=EVERYONE.dashes)
            expected = Estimates.of(rows, "expected").value
            marks.trace(axes, expected, Estimates.of(rows, "revisit"), LOOKS["score"])

    return Picture(
        f"Calibration of {subject}",
        "The share who came back, by tenths of the scale. On the dashed line, the score was right."
        + groups.note,
        f"The share of users who came back against the share that {subject} expected.",
        draw,
    )


def _look(result: TcwResult) -> Look:
    return LOOKS["split" if result.rule.split else "tcw"]
