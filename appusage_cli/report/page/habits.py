"""What one person's launches show, in figures and sentences."""

from collections.abc import Iterator

import numpy as np

from appusage_cli.core.patterns.words import near
from appusage_cli.report.display import count, number, percent
from appusage_cli.report.page.story import listed
from appusage_cli.report.plots.lettering import short
from appusage_cli.report.plots.person import Person

TOP_APPS = MOST_APPOINTMENTS = 3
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
    return [*_favourites(person), *rhythm, _appointments(person)]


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


def _appointments(person: Person) -> str:
    def steadiest(series: int) -> str:
        times = person.times(series)
        best = int(times.support.argmax())
        when = near(person.period_hours(series), times.minute[best], times.weekdays[best])
        kept = percent(times.support[best], 0)
        return f"{short(person.launches.apps[series])}, {when} ({kept} of occasions)"

    if not person.punctual:
        return "No app was found to keep to a specific time."
    steady = list(map(steadiest, person.punctual[:MOST_APPOINTMENTS]))
    return f"The steadiest {'times are' if len(steady) > 1 else 'time is'} {'; '.join(steady)}."
