"""The story of `mine`: everyone in brief, and a few people's habits."""

from dataclasses import replace
from statistics import median

import numpy as np

from appusage_cli.core.base.feedback import note
from appusage_cli.core.base.table import Table
from appusage_cli.core.model.crowd import Crowd
from appusage_cli.core.model.mine import MineResult, Portraits
from appusage_cli.core.patterns.settings import Mining
from appusage_cli.report.display import count, number, percent
from appusage_cli.report.mine import displays
from appusage_cli.report.page import habits
from appusage_cli.report.page.story import Section, Story, listed
from appusage_cli.report.plots.crowd import favourites, shared_week, spread, top_apps
from appusage_cli.report.plots.days import app_days
from appusage_cli.report.plots.lettering import short
from appusage_cli.report.plots.period import period_pictures
from appusage_cli.report.plots.person import Person
from appusage_cli.report.plots.sheet import Picture
from appusage_cli.report.plots.week import busiest_hour, diary, own_week

MOST_PEOPLE = 6
LEAST_FOR_HISTOGRAMS = 20


def story(result: MineResult, mining: Mining, app: str | None) -> Story:
    portraits, users = result.portraits or result.busiest, len(result.statistics.rows)
    assert portraits, "mine was not told that its result would be pictured"
    statistics, *tables = displays(replace(result, portraits=portraits))
    people = _people(portraits, app)
    why = _why(result, people, app)
    if why and users > 1:
        note(why[0])
    sections: list[Section] = []
    plot: list[Picture] = []
    for person in people:
        pictures = [own_week(person), app_days(person), diary(person)]
        heading = f"The habits of {person.name}" if users > 1 else ""
        findings = [*why * (not sections), *habits.findings(person)]
        own = [tables[person.user]] + [statistics] * (users == 1)
        sections.append(Section(heading, findings, pictures, own, habits.headlines(person)))
        if app is not None:
            series = next(s for s in person.series.tolist() if person.launches.apps[s] == app)
            pictures = period_pictures(person, series, mining)
            sections.append(Section(f"The rhythm of {short(app)}", pictures=pictures))
        plot += pictures[: 2 if app is None else None]
    plot[0] = replace(plot[0], caption=" ".join([plot[0].caption, *why]))
    if users == 1:
        subtitle = " ".join([f"{people[0].dates}.", *why])
        sections[0] = replace(sections[0], findings=habits.findings(people[0]))
        return Story(f"The habits of {people[0].name}", subtitle, sections, plot)
    summary = _everyone(result.statistics, result.crowd)
    subtitle = "When they open their apps, and which apps keep to the clock."
    sections.insert(0, replace(summary, tables=[statistics]))
    return Story(f"The habits of {count(users, 'user')}", subtitle, sections, plot)


def _people(portraits: Portraits, app: str | None) -> list[Person]:
    launches = portraits.launches
    having = launches.series_user[[app in (None, name) for name in launches.apps]]
    return [Person(portraits, user) for user in np.unique(having)[:MOST_PEOPLE].tolist()]


def _why(result: MineResult, people: list[Person], app: str | None) -> list[str]:
    """Why these people are shown, unless they are just the ones who were named."""
    users, name = len(result.statistics.rows), people[0].name
    if result.portraits:
        whose = "" if app is None else f" who launched {short(app)}"
        shown = f"Of the {users:,} named users, the pictures show the first {len(people)}{whose}."
        return [shown] * (len(people) < users)
    if users == 1:
        return [f"{name} is the only user in the log."]
    most = "is the busiest" if app is None else f"launches {short(app)} the most"
    return [f"User {name} {most} of the {users:,}; --user ID shows another."]


def _everyone(statistics: Table, crowd: Crowd | None) -> Section:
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
    if crowd:
        top = favourites(crowd, 3)
        share = percent(sum(crowd.launches[app] for app in top) / sum(launches), 0)
        if len(crowd.launches) > len(top):
            names, apps = listed([short(app) for app in top]), len(crowd.launches)
            findings.insert(0, f"Of {apps:,} apps, {names} make up {share} of all launches.")
        findings.insert(-1, f"The week peaks on {busiest_hour(crowd.week)}.")
        pictures = [shared_week(crowd), *[top_apps(crowd)] * (len(crowd.launches) > 1), *pictures]
    return Section("", findings, pictures, headlines=headlines)
