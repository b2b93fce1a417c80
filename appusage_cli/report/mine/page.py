"""The report of `mine`: everyone in brief, and a few people's habits."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import median

import numpy as np

from appusage_cli.core.model.mine import MineResult
from appusage_cli.core.model.summary import CohortUsage, UserPatterns
from appusage_cli.core.patterns.settings import Mining
from appusage_cli.core.patterns.words import near
from appusage_cli.core.tables import Table
from appusage_cli.core.util.feedback import note
from appusage_cli.report.display import count, number, percent
from appusage_cli.report.mine.cohort import favourites, shared_week, spread, top_apps
from appusage_cli.report.mine.period import period_pictures
from appusage_cli.report.mine.person import Person
from appusage_cli.report.mine.tables import displays
from appusage_cli.report.mine.times import app_days, busiest_hour, diary, own_week
from appusage_cli.report.page.content import Report, Section, listed
from appusage_cli.report.plots.canvas import Plot
from appusage_cli.report.plots.labels import short

TOP_APPS = STEADIEST_TIMES = 3
QUIET_HOURS = 6
# With fewer, a peak or a lull is too likely to be chance.
LEAST_LAUNCHES, LEAST_DAYS, LEAST_DAYS_OF_A_KIND = 100, 5, 4


def headlines(person: Person) -> dict[str, str]:
    launches, active = len(person.launches), len(person.active_days)
    return {
        f"launches on {count(active, 'active day')}": number(launches),
        "launches per active day": number(launches / active, 1),
        "apps opened": number(len(person.series)),
        "of them with a specific time": number(len(person.punctual)),
    }


def findings(person: Person) -> list[str]:
    enough = len(person.launches) >= LEAST_LAUNCHES and len(person.active_days) >= LEAST_DAYS
    little = ["There are too few launches or days to say when use peaks."]
    rhythm = [_hours(person), *_weekends(person)] if enough else little
    return [*_favourites(person), *rhythm, _steadiest_times(person)]


def _favourites(person: Person) -> Iterator[str]:
    top = person.series[:TOP_APPS].tolist()
    if len(person.series) > TOP_APPS:
        names = listed([short(person.launches.apps[series]) for series in top])
        share = percent(sum(map(person.count, top)) / len(person.launches), 0)
        yield f"{names} make up {share} of the launches."


def _hours(person: Person) -> str:
    shares = np.bincount(person.minute // 60, minlength=24) / len(person.launches)
    stretches = np.array([np.roll(shares, -hour)[:QUIET_HOURS].sum() for hour in range(24)])
    peak, lull = int(shares.argmax()), int(stretches.argmin())
    return (
        f"The busiest hour starts at {peak:02}:00, with {percent(shares[peak])} of the launches. "
        f"The quietest {QUIET_HOURS} hours, from {lull:02}:00 to "
        f"{(lull + QUIET_HOURS) % 24:02}:00, have {percent(stretches[lull])}."
    )


def _weekends(person: Person) -> Iterator[str]:
    launches = np.bincount(person.day)[person.active_days]
    weekend = person.active_weekdays >= 5
    if min(weekend.sum(), (~weekend).sum()) >= LEAST_DAYS_OF_A_KIND:
        yield (
            f"An active weekday has {launches[~weekend].mean():,.0f} launches on average, "
            f"and a Saturday or Sunday {launches[weekend].mean():,.0f}."
        )


def _steadiest_times(person: Person) -> str:
    def steadiest(series: int) -> str:
        times = person.times(series)
        best = int(times.support.argmax())
        when = near(person.period_hours(series), times.minute[best], times.weekdays[best])
        kept = percent(times.support[best], 0)
        return f"{short(person.launches.apps[series])}, {when} ({kept} of occasions)"

    if not person.punctual:
        return "No app was found to keep to a specific time."
    steady = list(map(steadiest, person.punctual[:STEADIEST_TIMES]))
    return f"The steadiest {'times are' if len(steady) > 1 else 'time is'} {'; '.join(steady)}."


MOST_PEOPLE = 6
LEAST_FOR_HISTOGRAMS = 20


def mine_report(result: MineResult, mining: Mining, app: str | None) -> Report:
    shown, users = result.shown or result.busiest, len(result.statistics.rows)
    assert shown, "mine was not told that its result would be pictured"
    statistics, *tables = displays(replace(result, shown=shown))
    people = _people(shown, app)
    why = _why(result, people, app)
    if why and users > 1:
        note(why[0])
    sections: list[Section] = []
    plot: list[Plot] = []
    for person in people:
        pictures = [own_week(person), app_days(person), diary(person)]
        heading = f"The habits of {person.name}" if users > 1 else ""
        sentences = [*why * (not sections), *findings(person)]
        own = [tables[person.user]] + [statistics] * (users == 1)
        sections.append(Section(heading, sentences, pictures, own, headlines(person)))
        if app is not None:
            series = next(s for s in person.series.tolist() if person.launches.apps[s] == app)
            pictures = period_pictures(person, series, mining)
            sections.append(Section(f"The rhythm of {short(app)}", pictures=pictures))
        plot += pictures[: 2 if app is None else None]
    plot[0] = replace(plot[0], caption=" ".join([plot[0].caption, *why]))
    if users == 1:
        subtitle = " ".join([f"{people[0].dates}.", *why])
        sections[0] = replace(sections[0], findings=findings(people[0]))
        return Report(f"The habits of {people[0].name}", subtitle, sections, plot)
    summary = _everyone(result.statistics, result.cohort)
    subtitle = "When they open their apps, and which apps keep to the clock."
    sections.insert(0, replace(summary, tables=[statistics]))
    return Report(f"The habits of {count(users, 'user')}", subtitle, sections, plot)


def _people(shown: UserPatterns, app: str | None) -> list[Person]:
    launches = shown.launches
    having = launches.series_user[[app in (None, name) for name in launches.apps]]
    return [Person(shown, user) for user in np.unique(having)[:MOST_PEOPLE].tolist()]


def _why(result: MineResult, people: list[Person], app: str | None) -> list[str]:
    """Why these people are shown, unless they are just the ones who were named."""
    users, name = len(result.statistics.rows), people[0].name
    if result.shown:
        whose = "" if app is None else f" who launched {short(app)}"
        text = f"Of the {users:,} named users, the pictures show the first {len(people)}{whose}."
        return [text] * (len(people) < users)
    if users == 1:
        return [f"{name} is the only user in the log."]
    most = "is the busiest" if app is None else f"launches {short(app)} the most"
    return [f"User {name} {most} of the {users:,}; --user ID shows another."]


def _everyone(statistics: Table, cohort: CohortUsage | None) -> Section:
    launches, days = statistics.column("launches"), statistics.column("active_days")
    rates = [n / active for n, active in zip(launches, days, strict=True)]
    headlines = {
        "users": number(len(launches)),
        "launches": number(sum(launches)),
        "launches per active day, for the median user": number(median(rates), 1),
        "apps, for the median user": number(median(statistics.column("apps"))),
    }
    periodic = sum(map(bool, statistics.column("periodic_apps")))
    findings = [f"An app with a period was found for {periodic:,} of the {len(days):,} users."]
    pictures = [spread(statistics)] * (len(days) >= LEAST_FOR_HISTOGRAMS)
    if cohort:
        top = favourites(cohort, 3)
        share = percent(sum(cohort.launches[app] for app in top) / sum(launches), 0)
        if len(cohort.launches) > len(top):
            names, apps = listed([short(app) for app in top]), len(cohort.launches)
            findings.insert(0, f"Of {apps:,} apps, {names} make up {share} of all launches.")
        findings.insert(-1, f"The week peaks on {busiest_hour(cohort.week)}.")
        pictures = [
            shared_week(cohort),
            *[top_apps(cohort)] * (len(cohort.launches) > 1),
            *pictures,
        ]
    return Section("", findings, pictures, headlines=headlines)
