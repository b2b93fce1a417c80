"""Scoring every member: learn the models, apply them batch by batch, write and judge."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from appusage_cli.core.retention.activity import Activity
from appusage_cli.core.retention.batches import OverBatches
from appusage_cli.core.retention.census import Label
from appusage_cli.core.retention.result import TcwResult, grouped_table
from appusage_cli.core.retention.score import lists, measures
from appusage_cli.core.retention.score.features import Kind, replay
from appusage_cli.core.retention.score.learning import FEWEST_OF_EACH_OUTCOME, Models, learn
from appusage_cli.core.retention.score.tally import Tally
from appusage_cli.core.retention.score.timeline import Timeline
from appusage_cli.core.retention.settings import Returns, Rule
from appusage_cli.core.tables import Table, table_file
from appusage_cli.core.util.feedback import note


@dataclass(frozen=True)
class Scored:
    tally: Tally
    users: pa.Table | None
    audience: pa.Table | None


def with_scores(result: TcwResult, over_batches: OverBatches, timeline: Timeline) -> TcwResult:
    """Write the lists that were asked for, and add the tables that judge the score."""
    returns, tally = result.returns, Tally()
    models = learn(over_batches, timeline, bool(returns.audience), returns.seed)
    _explain(models, timeline, returns)
    work = partial(_score_batch, result.rule, returns, timeline, models)
    with table_file(returns.users) as add_users, table_file(returns.audience) as add_audience:
        for scored in over_batches(work, "Scoring"):
            tally.add(scored.tally)
            add_users(scored.users)
            add_audience(scored.audience)
        if not timeline.periods:
            add_users(pa.Table.from_batches([], lists.users_schema(returns)))
            add_audience(pa.Table.from_batches([], lists.audience_schema(returns)))
    return _judged(result, tally, list(timeline.labels))


def _judged(result: TcwResult, tally: Tally, labels: list[Label]) -> TcwResult:
    returns, groups = result.returns, list(tally.groups())

    def table(
        columns: Mapping[str, type], rows: Callable[[measures.Rankings], measures.Rows]
    ) -> Table:
        labelled = ((labels[group], *row) for group, rankings in groups for row in rows(rankings))
        return grouped_table(returns.by, columns, labelled)

    bins = partial(table, measures.CALIBRATION_COLUMNS)
    if returns.compare:
        compare = table(measures.COMPARE_COLUMNS, measures.compare_rows)
        result = replace(result, compare=compare, calibration=bins(measures.score_calibration_rows))
    if returns.audience:
        result = replace(
            result,
            audience_quality=table(measures.QUALITY_COLUMNS, measures.quality_rows),
            audience_calibration=bins(measures.audience_calibration_rows),
        )
    return result


def _score_batch(
    rule: Rule, returns: Returns, timeline: Timeline, models: Models, activity: Activity
) -> Scored:
    stays, coverage, tally = activity.stays, timeline.coverage, Tally()
    group = timeline.groups_of(activity)
    tcw, split = (
        activity.busiest(rule.window, rule.slot, s) >= rule.threshold for s in (False, True)
    )
    rivals: dict[str, NDArray[Any]] = {
        "tcw": tcw,
        "split": split,
        "active-days": activity.active_days(),
    }
    stay_steps, latest_steps = np.zeros(len(stays.member), int), np.zeros(len(group), int)
    for cases in replay(activity, timeline, set(models)):
        period = timeline.periods[cases.turn]
        steps = models[cases.kind, cases.turn].steps(cases.features)
        values = {"absent" if cases.kind.absent else "score": steps}
        if not cases.kind.absent:
            stay = stays.find(cases.member, period)
            stay_steps[stay] = steps
            values |= {name: value[stay] for name, value in rivals.items()}
        if period == timeline.periods[-1]:
            latest_steps[cases.member] = steps
        if period in coverage.reported:
            for ranking, value in values.items():
                tally.count(ranking, cases.turn, group[cases.member], value, cases.back)
    regular = split if rule.split else tcw
    return Scored(
        tally,
        returns.users and lists.users_rows(returns, coverage, activity, regular, stay_steps),
        returns.audience and lists.audience_rows(returns, coverage, activity, latest_steps),
    )


def _explain(models: Models, timeline: Timeline, returns: Returns) -> None:
    if not timeline.periods:
        return
    coverage, unit, latest = timeline.coverage, returns.period, len(timeline.periods) - 1
    name, days = coverage.calendar.name, coverage.days_under_way
    needs = (
        f"a score needs earlier {unit}s in which {FEWEST_OF_EACH_OUTCOME} came back "
        f"and {FEWEST_OF_EACH_OUTCOME} did not"
    )
    judged = any(timeline.periods[turn] in coverage.reported for _, turn in models)
    if returns.compare and not judged:
        note(f"nothing to compare: no {unit} has both a score and an outcome, and {needs}")
    if not (returns.users or returns.audience):
        return
    period, under_way = timeline.periods[latest], days is not None
    if (Kind(False, under_way), latest) not in models:
        note(f"no scores for {name(period)}: {needs}")
    elif returns.audience and (Kind(True, under_way), latest) not in models:
        note(f"no scores for those absent in {name(period)}: of the absent too, {needs}")
    elif under_way:
        note(
            f"{name(period)} is under way: its scores rest on {days} of its days, and are the "
            f"chance of being active in {name(period + 1)}"
        )
