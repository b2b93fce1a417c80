"""The work on one shard: mine the training launches, rank every query, and sum up."""

from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import timedelta

import numpy as np
import pyarrow as pa

from appusage_cli.core.dataset.shards import Shard
from appusage_cli.core.evaluation.external import external_outcomes
from appusage_cli.core.evaluation.listings import launch_rows, rank_rows
from appusage_cli.core.evaluation.outcomes import Outcomes, outcomes
from appusage_cli.core.evaluation.plan import Plan, Run
from appusage_cli.core.evaluation.split import Divided
from appusage_cli.core.evaluation.sums import MAIN, Summer, Sums
from appusage_cli.core.events.launches import Launches
from appusage_cli.core.patterns.discovery import discover
from appusage_cli.core.patterns.patterns import Patterns
from appusage_cli.core.patterns.settings import Mining
from appusage_cli.core.predictors.population import POPULATION, Population
from appusage_cli.core.predictors.protocol import KnownUsage
from appusage_cli.core.predictors.ranking import rank
from appusage_cli.core.predictors.registry import predictor
from appusage_cli.core.util.arrays import Floats

LEAST_RECORDED_RANK = 10


@dataclass
class Scored:
    """One shard's part of the result."""

    users: list[str]
    asked_users: int = 0
    trained: int = 0
    planted: int = 0
    sums: dict[Run, Sums] = field(default_factory=dict)
    recovered: Counter[Run] = field(default_factory=Counter)
    skipped: Counter[Run] = field(default_factory=Counter)
    """The queries that an external model did not rank."""
    strays: Counter[Run] = field(default_factory=Counter)
    """An external model's rows that belong to no query."""
    per_user: dict[Run, Floats] = field(default_factory=dict)
    ranks: list[pa.Table] = field(default_factory=list)
    launches: pa.Table | None = None


def score_shard(plan: Plan, task: tuple[Shard, pa.Table | None]) -> Scored:
    """A task is a shard and the external rankings of its users."""
    rows = Launches.from_events(task[0].events())
    scored = Scored(rows.users)
    for merge_gap in dict.fromkeys(run.mining.merge_gap for run in plan.runs):
        _score_runs(plan, rows, merge_gap, task[1], scored)
    return scored


def _score_runs(
    plan: Plan, rows: Launches, merge_gap: timedelta, external: pa.Table | None, scored: Scored
) -> None:
    evaluation, (divided, planted) = plan.evaluation, plan.prepare(rows, merge_gap)
    is_planted = np.isin(divided.answer, list(planted.plants)) if planted else None
    summer, ranker = Summer.of(divided, evaluation, is_planted), _Ranker(plan, divided)
    scored.asked_users = max(scored.asked_users, summer.users)
    scored.trained = int(divided.trained.sum())
    asked = summer.views[MAIN].weight > 0
    for run in (run for run in plan.runs if run.mining.merge_gap == merge_gap):
        if run.external:
            fared, ranked, strays = external_outcomes(external, run.method, divided, ranker.k)
            scored.strays[run] = strays
            scored.skipped[run] = int(asked.sum() - asked[ranked].sum())
        else:
            fared = ranker.outcomes(run)
        scored.sums[run] = summer.sums(fared)
        if planted:
            patterns, user = ranker.patterns(run.mining), divided.launches.series_user
            scored.planted = len(planted.plants)
            scored.recovered[run] = planted.recovered(patterns, user, run.mining)
        if evaluation.per_user:
            scored.per_user[run] = summer.rank_sums(fared, MAIN, divided.user, len(rows.users))
        if evaluation.queries:
            ranks = summer.ranks(fared, MAIN)
            entries = (entry for entry in plan.entries if entry.run == run)
            scored.ranks += [rank_rows(divided, asked, ranks, entry) for entry in entries]
    if plan.experiment.export_queries:
        scored.launches = launch_rows(divided, asked)


class _Ranker:
    """Runs methods on one batch, mining only where a setting changes the patterns."""

    def __init__(self, plan: Plan, divided: Divided) -> None:
        self.plan, self.divided = plan, divided
        self.k = max(*plan.evaluation.k, LEAST_RECORDED_RANK)
        self.launches, self.trained, self.queries = divided.remembered(plan.history.launches)
        self._mined: dict[Mining, Patterns] = {}
        self._with_periods = {
            self._usual_bucket(run.mining)
            for run in plan.runs
            if plan.experiment.synthetic == "periodic"
            or (not run.external and predictor(run.method).needs_periods)
        }

    def patterns(self, mining: Mining) -> Patterns:
        if mining not in self._mined:
            found = discover(self.divided.training, mining, periods=mining in self._with_periods)
            if mining != (usual := self._usual_bucket(mining)):
                found = replace(self.patterns(usual), temporal_frequency=found.temporal_frequency)
            self._mined[mining] = found
        return self._mined[mining]

    def _usual_bucket(self, mining: Mining) -> Mining:
        """The bucket has no bearing on periods."""
        return replace(mining, bucket=self.plan.mining.bucket)

    def outcomes(self, run: Run) -> Outcomes:
        method, weights = predictor(run.method), self.plan.weights
        past = KnownUsage(
            self.patterns(run.mining), self.launches, self.trained, run.mining, run.rounds
        )
        own, population = {}, None
        if method.fit:
            own = dict(weights[run.method, run.mining])
            population = Population.from_weights(weights[POPULATION, run.mining])
        rankings = rank(method, past, self.queries, self.k, own, population)
        switches = self.plan.evaluation.switches
        return outcomes(rankings, self.divided.answer, self.k, switches, bool(method.fit))
