"""When launches happen: by hour of the week, and day by day."""

import numpy as np

from appusage_cli.core.patterns.app_history import covered
from appusage_cli.core.patterns.patterns import DAY
from appusage_cli.core.patterns.words import DAY_NAMES
from appusage_cli.core.util.arrays import Floats, Ints
from appusage_cli.report.mine.person import Person
from appusage_cli.report.plots.canvas import Canvas, Plot
from appusage_cli.report.plots.charts import amount, heat, heat_key, name_ticks
from appusage_cli.report.plots.labels import day_name

WEEKDAYS = [f"{stem}day" for stem in ("Mon", "Tues", "Wednes", "Thurs", "Fri", "Satur", "Sun")]
MOST_DAYS = 182
STEP_MINUTES = 15


def busiest_hour(cells: Floats | Ints) -> str:
    weekday, hour = divmod(int(cells.argmax()), 24)
    return f"{WEEKDAYS[weekday]} from {hour:02}:00 to {hour + 1:02}:00"


def week(title: str, caption: str, cells: Floats, meaning: str) -> Plot:
    """A heat map of weekdays by hours."""

    def draw(sheet: Canvas) -> None:
        axes = sheet.axes(98 if sheet.narrow else 140, left=28, right=0, below=22)
        most = float(cells.max())
        heat(axes, cells, most)
        hours = range(0, 24, 6 if sheet.narrow else 3)
        axes.set_xticks(hours, [f"{hour:02}:00" for hour in hours])
        axes.set_yticks(np.arange(7) + 0.5, DAY_NAMES)
        heat_key(sheet, amount(float(f"{most:.2g}")), meaning)

    alt = f"A heat map of weekdays by hours. The peak is on {busiest_hour(cells)}."
    return Plot(title, caption, alt, draw)


def own_week(person: Person) -> Plot:
    caption = f"Mean launches in each hour of an active day, {person.dates}."
    return week(f"The week of {person.name}", caption, person.week, "launches an hour")


def diary(person: Person) -> Plot:
    """A column per day, which shows nights, late weekends and holidays."""
    start, stop = (minute // DAY for minute in covered(person.day * float(DAY)))
    first = max(start, stop - MOST_DAYS)
    days, steps = stop - first, DAY // STEP_MINUTES
    cell = person.minute // STEP_MINUTES * days + person.day - first
    shown = cell[(first <= person.day) & (person.day < stop)]
    cells = np.bincount(shown, minlength=steps * days).reshape(steps, days)
    most = max(2, round(np.quantile(cells[cells > 0], 0.9)))

    def draw(sheet: Canvas) -> None:
        sheet.top += 4
        axes = sheet.axes(170, right=14, below=22)
        heat(axes, cells.astype(float), most, ruled=False)
        hours = range(0, 25, 6)
        axes.set_yticks([hour * steps / 24 for hour in hours], [f"{h:02}:00" for h in hours])
        dates = {day + 0.5: person.date(first + day) for day in range(days)}
        named = {x: day_name(d, False) for x, d in dates.items() if days < 21 or not d.weekday()}
        name_ticks(sheet, axes, named)
        heat_key(sheet, f"{most}+", f"launches in {STEP_MINUTES} minutes")

    last = day_name(person.date(stop - 1))
    caption = "Each column is a day, from midnight at the top to midnight at the bottom."
    return Plot(
        "Day by day",
        caption + f" These are the {days} days to {last}." * (days < person.days),
        f"A heat map of the launches of {person.name} on each of {days} days, by time of day.",
        draw,
    )
