"""Scoring every member batch by batch: the `--users` and `--audience` files, and their metrics."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from appusage_cli.core.retention.activity import Activity
from appusage_cli.core.retention.batches import OverBatches
from appusage_cli.core.retention.counts import Label, RetentionCounts
from appusage_cli.core.retention.periods import Coverage
from appusage_cli.core.retention.score import metrics
from appusage_cli.core.retention.score.features import CaseKind, PeriodStats, replay
from appusage_cli.core.retention.score.metrics import ScoreHistogram
from appusage_cli.core.retention.score.training import (
    MIN_OF_EACH_OUTCOME,
    STEPS,
    PeriodModels,
    train,
)
from appusage_cli.core.retention.settings import Returns, Rule
from appusage_cli.core.retention.tables import STATUSES, TcwResult, group_column, grouped_table
from appusage_cli.core.tables import Table, table_file
from appusage_cli.core.util.arrays import Bools, Ints
from appusage_cli.core.util.arrow import booleans, numbers, texts
from appusage_cli.core.util.feedback import note


@dataclass(frozen=True)
class ScoredBatch:
    histogram: ScoreHistogram
    users: pa.Table | None
    audience: pa.Table | None


def with_scores(
    result: TcwResult, over_batches: OverBatches, coverage: Coverage, counts: RetentionCounts
) -> TcwResult:
    """Write the lists that were asked for, and add the tables that judge the score."""
    returns, histogram = result.returns, ScoreHistogram()
    stats = PeriodStats.of(coverage, counts.groups(), counts.daily_users)
    models = train(over_batches, stats, bool(returns.audience), returns.seed)
    _note_missing_scores(models, stats, returns)
    work = partial(_score_batch, result.rule, returns, stats, models)
    with table_file(returns.users) as add_users, table_file(returns.audience) as add_audience:
        for scored in over_batches(work, "Scoring"):
            histogram.add(scored.histogram)
            add_users(scored.users)
            add_audience(scored.audience)
        if not stats.periods:
            add_users(pa.Table.from_batches([], users_schema(returns)))
            add_audience(pa.Table.from_batches([], audience_schema(returns)))
    return _with_metrics(result, histogram, list(stats.labels))


def _with_metrics(result: TcwResult, histogram: ScoreHistogram, labels: list[Label]) -> TcwResult:
    returns, groups = result.returns, list(histogram.groups())

    def table(
        columns: Mapping[str, type], rows: Callable[[metrics.Rankings], metrics.Rows]
    ) -> Table:
        labelled = ((labels[group], *row) for group, rankings in groups for row in rows(rankings))
        return grouped_table(returns.by, columns, labelled)

    bins = partial(table, metrics.CALIBRATION_COLUMNS)
    tables = dict(result.tables)
    if returns.compare:
        tables["compare"] = table(metrics.COMPARE_COLUMNS, metrics.compare_rows)
        tables["calibration"] = bins(metrics.score_calibration_rows)
    if returns.audience:
        tables["audience_quality"] = table(metrics.QUALITY_COLUMNS, metrics.quality_rows)
        tables["audience_calibration"] = bins(metrics.audience_calibration_rows)
    return replace(result, tables=tables)


def _score_batch(
    rule: Rule, returns: Returns, stats: PeriodStats, models: PeriodModels, activity: Activity
) -> ScoredBatch:
    stays, coverage, histogram = activity.user_periods, stats.coverage, ScoreHistogram()
    group = stats.groups_of(activity)
    tcw, split = (
        activity.most_active_slots(rule.window, rule.slot, s) >= rule.threshold
        for s in (False, True)
    )
    rivals: dict[str, NDArray[Any]] = {
        "tcw": tcw,
        "split": split,
        "active-days": activity.active_days(),
    }
    stay_steps, latest_steps = np.zeros(len(stays.member), int), np.zeros(len(group), int)
    for cases in replay(activity, stats, set(models)):
        period = stats.periods[cases.index]
        steps = models[cases.kind, cases.index].steps(cases.features)
        values = {"absent" if cases.kind.absent else "score": steps}
        if not cases.kind.absent:
            stay = stays.find(cases.member, period)
            stay_steps[stay] = steps
            values |= {name: value[stay] for name, value in rivals.items()}
        if period == stats.periods[-1]:
            latest_steps[cases.member] = steps
        if period in coverage.reported:
            for ranking, value in values.items():
                histogram.count(ranking, cases.index, group[cases.member], value, cases.back)
    regular = split if rule.split else tcw
    return ScoredBatch(
        histogram,
        returns.users and users_rows(returns, coverage, activity, regular, stay_steps),
        returns.audience and audience_rows(returns, coverage, activity, latest_steps),
    )


def _note_missing_scores(models: PeriodModels, stats: PeriodStats, returns: Returns) -> None:
    if not stats.periods:
        return
    coverage, unit, latest = stats.coverage, returns.period, len(stats.periods) - 1
    name, days = coverage.calendar.name, coverage.days_under_way
    needs = (
        f"a score needs earlier {unit}s in which {MIN_OF_EACH_OUTCOME} came back "
        f"and {MIN_OF_EACH_OUTCOME} did not"
    )
    judged = any(stats.periods[index] in coverage.reported for _, index in models)
    if returns.compare and not judged:
        note(f"nothing to compare: no {unit} has both a score and an outcome, and {needs}")
    if not (returns.users or returns.audience):
        return
    period, under_way = stats.periods[latest], days is not None
    if (CaseKind(False, under_way), latest) not in models:
        note(f"no scores for {name(period)}: {needs}")
    elif returns.audience and (CaseKind(True, under_way), latest) not in models:
        note(f"no scores for those absent in {name(period)}: of the absent too, {needs}")
    elif under_way:
        note(
            f"{name(period)} is under way: its scores rest on {days} of its days, and are the "
            f"chance of being active in {name(period + 1)}"
        )


def users_schema(returns: Returns) -> pa.Schema:
    columns = {"period": "string", "regular": "bool", "returned": "bool", "score": "float64"}
    return _schema(returns, columns)


def audience_schema(returns: Returns) -> pa.Schema:
    columns = {"period": "string", "last_seen": "date32", f"active_{returns.period}s": "int64"}
    return _schema(returns, columns | {"status": "string", "score": "float64"})


def users_rows(
    returns: Returns, coverage: Coverage, activity: Activity, regular: Bools, steps: Ints
) -> pa.Table:
    """A row per stay. A score of 0 steps is none."""
    stays = activity.user_periods
    periods, which = np.unique(stays.period, return_inverse=True)
    columns = [
        *_who(returns, activity, stays.member),
        texts(list(map(coverage.calendar.name, periods.tolist())), which),
        booleans(regular),
        booleans(stays.back, np.isin(stays.period, list(coverage.reported))),
        numbers(steps / STEPS, steps > 0),
    ]
    return pa.Table.from_arrays(columns, schema=users_schema(returns))


def audience_rows(
    returns: Returns, coverage: Coverage, activity: Activity, steps: Ints
) -> pa.Table:
    """A row per member, as of the last observed period."""
    members = np.arange(len(steps))
    last_tick = np.searchsorted(activity.member, members, side="right") - 1
    columns = [
        *_who(returns, activity, members),
        texts([coverage.calendar.name(coverage.observed[-1])], np.zeros_like(members)),
        numbers(activity.day[last_tick].astype(np.int32)).view(pa.date32()),
        numbers(np.bincount(activity.user_periods.member)),
        texts(STATUSES, _statuses(coverage, activity)),
        numbers(steps / STEPS, steps > 0),
    ]
    return pa.Table.from_arrays(columns, schema=audience_schema(returns))


def _statuses(coverage: Coverage, activity: Activity) -> Ints:
    stays, latest = activity.user_periods, coverage.observed[-1]
    now, before = (
        np.bincount(stays.member, np.isin(stays.period, periods)) > 0
        for periods in (latest, coverage.observed[-2:-1])
    )
    conditions = {
        "new": stays.first_period >= latest,
        "returning": now & before,
        "resurrected": now,
        "dormant": before,
    }
    choices = list(map(STATUSES.index, conditions))
    return np.select(list(conditions.values()), choices, STATUSES.index("lapsed"))


def _schema(returns: Returns, columns: dict[str, str]) -> pa.Schema:
    group = {group_column(returns.by, ["user", *columns]): "string"} if returns.by else {}
    return pa.schema({"user": "string", **group, **columns})


def _who(returns: Returns, activity: Activity, member: Ints) -> list[pa.Array]:
    groups = [texts(activity.labels, activity.group[member])] if returns.by else []
    return [activity.users.take(numbers(member)), *groups]
