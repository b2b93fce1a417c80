"""All users at once, in pictures whose size does not depend on how many there are."""

from heapq import nsmallest

import numpy as np
from matplotlib.axes import Axes

from appusage_cli.core.model.summary import CohortUsage
from appusage_cli.core.tables import Table
from appusage_cli.core.util.arrays import Floats
from appusage_cli.report.display import percent
from appusage_cli.report.mine.times import week
from appusage_cli.report.plots.canvas import Canvas, Plot
from appusage_cli.report.plots.charts import Row, amount, bars, name_ticks, scale
from appusage_cli.report.plots.labels import short
from appusage_cli.report.plots.styles import BLUE, Style

MOST_APPS = 12
MOST_BINS = 24


def shared_week(cohort: CohortUsage) -> Plot:
    caption = "All launches, by the hour on each user's own clock."
    return week("Everyone's week", caption, cohort.week.astype(float), "launches")


def favourites(cohort: CohortUsage, most: int = MOST_APPS) -> list[str]:
    return nsmallest(most, cohort.launches, key=lambda app: (-cohort.launches[app], app))


def top_apps(cohort: CohortUsage) -> Plot:
    total = cohort.launches.total()
    shares = {app: cohort.launches[app] / total for app in favourites(cohort)}
    rows = [Row(app, part, percent(part), Style(BLUE, "s")) for app, part in shares.items()]
    return Plot(
        "The most launched apps",
        "Each app's share of all launches.",
        "Bars: " + ", ".join(f"{short(row.name)} {row.label}" for row in rows) + ".",
        lambda sheet: bars(sheet, {"": rows}, rows[0].value),
    )


def spread(statistics: Table) -> Plot:
    def column(name: str) -> Floats:
        return np.array(statistics.column(name), float)

    measures = {
        "Launches per active day": column("launches") / column("active_days"),
        "Active days": column("active_days"),
        "Apps": column("apps"),
        "Apps with a period": column("periodic_apps"),
    }

    def draw(sheet: Canvas) -> None:
        for axes, values in zip(sheet.panels(list(measures), 70), measures.values(), strict=True):
            _histogram(sheet, axes, np.round(values).astype(int))

    medians = (f"{name.lower()} {amount(float(np.median(v)))}" for name, v in measures.items())
    return Plot(
        "How users differ",
        "The height of a bar is a number of users. A last bar marked + holds all the rest.",
        f"Four histograms of users. The medians are: {', '.join(medians)}.",
        draw,
    )


def _histogram(sheet: Canvas, axes: Axes, values: np.ndarray) -> None:
    width = int(np.quantile(values, 0.99)) // MOST_BINS + 1
    users = np.bincount(np.minimum(values // width, MOST_BINS))
    # A bar of one value stands over it; a wider one starts at its least.
    starts = np.arange(len(users)) - 0.5 * (width == 1)
    axes.bar(starts + 0.5, users, 0.86, color=BLUE)
    axes.set_xlim(starts[0], max(starts[-1] + 1, 6))
    scale(axes, 0, users.max() * 1.05, amount, whole=True)
    every = 4 if len(users) > 12 else 1
    places = range(0, len(users), every)
    name_ticks(sheet, axes, {n: amount(n * width) + "+" * (n == MOST_BINS) for n in places})
