"""What changed: each changed app over the days, and a cohort's changes by week."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from appusage_cli.core.patterns.patterns import HOUR
from appusage_cli.core.patterns.words import time_name
from appusage_cli.core.readers.inputs import SOLE_USER
from appusage_cli.core.tables import Table
from appusage_cli.core.util import clock
from appusage_cli.report.display import count
from appusage_cli.report.mine.person import Person
from appusage_cli.report.mine.tables import NO_CHANGE, no_change
from appusage_cli.report.mine.times import date_ticks
from appusage_cli.report.page.content import listed
from appusage_cli.report.plots.canvas import Canvas, Plot
from appusage_cli.report.plots.charts import MOST_VECTOR_POINTS, amount, scale
from appusage_cli.report.plots.labels import day_name, short
from appusage_cli.report.plots.styles import BLUE, INK, MUTED, RULE, VERMILION, Style

MOST_STRIPS, MOST_SENTENCES, STRIP_HEIGHT, LEFT = 8, 5, 36, 54

Record = Mapping[str, Any]


def change_sentences(person: Person) -> list[str]:
    """The latest change of each of the main apps that changed."""
    strips = _strips(person)[:MOST_SENTENCES]
    latest = sorted((changes[-1] for changes in strips), key=lambda row: row["day"])
    sentences = [
        f"{day_name(row['day'])}: {short(row['app'])} {row['description']}." for row in latest
    ]
    if more := len(person.changes) - len(sentences):
        sentences.append(f"There {'is' if more == 1 else 'are'} {count(more, 'more change')}.")
    return sentences or [no_change(person.recorded_days)]


def own_changes(person: Person) -> Plot:
    if not person.changes:
        return Plot.absent(no_change(person.recorded_days))
    every = _strips(person)
    strips = sorted(every[:MOST_STRIPS], key=lambda changes: changes[0]["day"])

    def draw(canvas: Canvas) -> None:
        key = {"a change": Style(VERMILION, "v")}
        canvas.key(key | {"not recorded": Style(RULE, "s")} if person.outages else key)
        for changes in strips:
            canvas.paragraph(short(changes[0]["app"]), INK, bold=True)
            told = [f"{day_name(row['day'], False)}: {row['description']}" for row in changes[-2:]]
            canvas.paragraph("; ".join(told), MUTED, size=8)
            canvas.top += 7
            axes = canvas.axes(STRIP_HEIGHT, LEFT, right=14, below=18)
            (_times if changes[0]["change"] == "moved" else _amounts)(axes, person, changes)
            for days in person.outages:
                axes.axvspan(days.start, days.stop, color=RULE, linewidth=0, zorder=0)
            for row in changes:
                day = clock.day_of(row["day"])
                axes.axvline(day, color=VERMILION, marker="v", markevery=[1], lw=1, clip_on=False)
            date_ticks(canvas, axes, person.first_day, person.first_day + person.days)

    which = "the most launched apps" if len(every) > len(strips) else "each app"
    return Plot(
        "What changed" if person.id == SOLE_USER else f"What changed for {short(person.id)}",
        f"For {which} that changed: its use on each day or, if its time moved, its launches.",
        " ".join(change_sentences(person)),
        draw,
    )


def _strips(person: Person) -> list[list[Record]]:
    """The changes by app and measure, the most launched app first."""
    grouped = defaultdict(list)
    for row in person.changes:
        grouped[row["app"], row["measure"]].append(row)
    return sorted(
        grouped.values(), key=lambda rows: -person.count(person.series_of[rows[0]["app"]])
    )


def _amounts(axes: Axes, person: Person, changes: Sequence[Record]) -> None:
    launches = person.launches
    own = launches.series == person.series_of[changes[0]["app"]]
    weights = None
    if changes[0]["measure"] == "minutes" and launches.spent is not None:
        weights = np.maximum(launches.spent[own], 0) / clock.MINUTE
    daily = np.bincount(person.day[own], weights, person.days)
    edges = person.first_day + np.arange(person.days + 1)
    axes.stairs(daily, edges, fill=True, color=BLUE, rasterized=person.days > MOST_VECTOR_POINTS)
    top = float(daily.max())
    axes.set_ylim(0, top * 1.05)
    axes.set_yticks([0, top], ["0", amount(top) + ("" if weights is None else " min")])


def _times(axes: Axes, person: Person, changes: Sequence[Record]) -> None:
    series = person.series_of[changes[0]["app"]]
    period, wall = person.period_hours(series) * HOUR, person.launches.wall
    wall = wall[person.launches.series == series]
    times = np.array([changes[-1]["before"], changes[-1]["after"]])
    middle = times[0] + ((times[1] - times[0] + period / 2) % period - period / 2) / 2
    late, marks = (
        (minute - middle + period / 2) % period - period / 2
        for minute in ((wall - clock.FIRST_MONDAY) / clock.MINUTE, times)
    )
    reach = min(2.2 * np.abs(marks).max(), period / 2) if len(changes) == 1 else period / 2
    near = np.abs(late) <= reach
    dense = near.sum() > MOST_VECTOR_POINTS
    axes.plot(wall[near] / clock.DAY, late[near], ".", color=BLUE, ms=5, rasterized=dense)
    axes.set_ylim(reach, -reach)
    # Names that would touch leave only the newer.
    named = slice(0 if np.ptp(marks) > 0.5 * reach else 1, None)
    axes.set_yticks(marks[named], [time_name(period, time)[:9] for time in times[named]])


def cohort_sentences(changes: Table, users: int) -> list[str]:
    if not changes.rows:
        return [NO_CHANGE]
    kinds = Counter(kind for _, kind in {(row[0], row[2]) for row in changes.rows})
    told = listed(
        [
            f"{kind} for {people:,}"
            for kind, people in sorted(kinds.items(), key=lambda k: (-k[1], k[0]))
        ]
    )
    monday, people = max(_users_by_week(changes).items(), key=lambda week: week[1])
    changed = len(set(changes.column("user")))
    return [
        f"Something changed for {changed:,} of the {users:,} users: an app {told}.",
        f"The week of {day_name(monday)} has changes for the most users: {people:,}.",
    ]


def cohort_changes(changes: Table, users: int) -> Plot:
    if not changes.rows:
        return Plot.absent(NO_CHANGE)
    caption = "The users with a change that begins in each week."
    alt = " ".join(cohort_sentences(changes, users))
    return Plot("When habits changed", caption, alt, partial(_weeks, _users_by_week(changes)))


def _users_by_week(changes: Table) -> dict[date, int]:
    each = zip(changes.column("user"), changes.column("day"), strict=True)
    weeks = {(user, day - timedelta(days=day.weekday())) for user, day in each}
    return dict(sorted(Counter(monday for _, monday in weeks).items()))


def _weeks(users: Mapping[date, int], canvas: Canvas) -> None:
    canvas.top += 4
    axes, mondays = canvas.axes(90, right=14), [clock.day_of(monday) for monday in users]
    axes.bar(mondays, list(users.values()), 6, align="edge", color=BLUE)
    scale(axes, 0, max(users.values()) * 1.05, amount, whole=True)
    date_ticks(canvas, axes, mondays[0] - 14, mondays[-1] + 21)
