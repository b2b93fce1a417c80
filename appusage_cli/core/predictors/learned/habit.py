"""`habit`: the best use of time alone. A learned mixture of rhythms, and real specific times."""

from collections.abc import Iterator, Sequence

import numpy as np

from appusage_cli.core.events.launches import Launches
from appusage_cli.core.patterns.settings import Mining
from appusage_cli.core.predictors.learned.appointments import Appointments
from appusage_cli.core.predictors.learned.rhythms import Rhythms
from appusage_cli.core.predictors.learned.roster import Roster
from appusage_cli.core.predictors.learned.why import explain_habit
from appusage_cli.core.predictors.protocol import KnownUsage, Predictor, Queries, Scores, Weights
from appusage_cli.core.util.arrays import Floats

PRIOR = {
    "always": 0.15,
    "days in use": 0.1,
    "lately": 0.25,
    "evenly": 0.02,
    "new apps": 2.0,
    "last hour": 1.0,
    "last hours": 0.5,
    "last days": 0.5,
    "hours": 0.1,
    "hours, kind of day": 0.15,
    "hours, weekday": 0.05,
    "hour, kind of day": 0.1,
    "minutes": 0.05,
    "minutes, kind of day": 0.05,
}
# The prior counts as this many launches for each view.
PRIOR_LAUNCHES = 20
CUTS, QUERIES_PER_CUT, ROUNDS = (0.5, 0.75), 2_500, 100


def score(past: KnownUsage, queries: Queries, depth: int, weights: Weights) -> Iterator[Scores]:
    timed = np.bincount(past.patterns.specific_times.series, minlength=len(past.launches.apps)) > 0
    rhythms = Rhythms(past.launches, past.patterns.launches, timed)
    appointments = Appointments(past, rhythms.series[rhythms.entry] >= 0)
    roster = Roster(past, queries, depth)
    for block, entries, mass in rhythms.masses(queries, weights or PRIOR):
        chances = _normalised(mass)
        query, time, odds = appointments.due(queries.where(block))
        column = rhythms.entry[appointments.times.series[time]] - entries[query, 0]
        np.add.at(chances, (query, column), odds)
        yield roster.scores(block, rhythms.series[entries], _normalised(chances))


def _normalised(mass: Floats) -> Floats:
    # Unlike `sum`, this adds in order, so the padding of a block cannot change the last bit.
    return mass / mass.cumsum(axis=1)[:, -1:]


def fit(sample: Sequence[Launches], mining: Mining) -> Weights:
    """The weights under which each user's earlier launches best foretell the later ones."""
    trials = [trial for launches in sample for cut in CUTS for trial in _trials(launches, cut)]
    if not trials:
        return {}
    hits, totals = np.concatenate(trials, axis=2)
    weights = prior = np.array(list(PRIOR.values()))
    for _ in range(ROUNDS):
        # Each round raises the posterior: credit earned, over the chances to earn it.
        credit = weights * (hits / (weights @ hits)).sum(axis=1)
        exposure = (totals / (weights @ totals)).sum(axis=1)
        weights = (credit + PRIOR_LAUNCHES) / (exposure + PRIOR_LAUNCHES / prior)
    return {name: float(f"{weight:.3g}") for name, weight in zip(PRIOR, weights, strict=True)}


def _trials(launches: Launches, cut: float) -> Iterator[Floats]:
    """The launched app's mass and all apps' mass, by views by launches after the cut."""
    trained = (np.diff(launches.first_launch) * cut).astype(np.int64)[launches.user]
    earlier = launches.where(launches.position < trained)
    later = np.flatnonzero((launches.position >= trained) & (trained > 0))
    if not len(later):
        return
    later = later[:: -(-len(later) // QUERIES_PER_CUT)]
    asked = launches.where(later)
    queries = Queries(asked.user, asked.wall, asked.instant, trained[later])
    counts = np.bincount(earlier.series, minlength=len(launches.apps))
    rhythms = Rhythms(earlier, counts, timed=np.zeros(len(counts), bool))
    masses, launched = np.zeros((2, len(PRIOR), len(later))), rhythms.entry[asked.series]
    for view, name in enumerate(PRIOR):
        for block, entries, mass in rhythms.masses(queries, dict.fromkeys(PRIOR, 0) | {name: 1}):
            masses[:, view, block] = mass[entries == launched[block, None]], mass.sum(axis=1)
    yield masses


HABIT = Predictor("habit", "time", score, needs_periods=True, fit=fit, explain=explain_habit)
