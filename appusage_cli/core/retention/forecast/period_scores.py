"""The score by month, week or day: `--compare`, `--users`, and `--audience` without a horizon.

A period's score is the forecast as of its last day, for the days of the next period.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from appusage_cli.core.retention.activity import Activity
from appusage_cli.core.retention.batches import OverBatches
from appusage_cli.core.retention.counts import Label, RetentionCounts
from appusage_cli.core.retention.forecast import metrics
from appusage_cli.core.retention.forecast.features import DailySeries, MemberFeatures, Window
from appusage_cli.core.retention.forecast.member_days import MemberDays, member_keys
from appusage_cli.core.retention.forecast.metrics import ScoreHistogram
from appusage_cli.core.retention.forecast.model import STEPS, ReturnModel, sampled, train_models
from appusage_cli.core.retention.forecast.period_members import (
    is_changing_value,
    member_days_of,
    members_of,
)
from appusage_cli.core.retention.periods import Coverage
from appusage_cli.core.retention.settings import Returns, Rule
from appusage_cli.core.retention.tables import STATUSES, TcwResult, group_column, grouped_table
from appusage_cli.core.tables import Table, table_file
from appusage_cli.core.util.arrays import Ints, run_starts
from appusage_cli.core.util.arrow import booleans, numbers, texts
from appusage_cli.core.util.feedback import note
from appusage_cli.core.util.workers import Resources

MIN_OF_EACH_OUTCOME = 20
EVIDENCE_PERIODS = 12
# A model serves later periods for up to this many days, and this share of the log's age.
RETRAIN_DAYS, RETRAIN_SHARE = 14, 0.025


class PeriodForecast(NamedTuple):
    window: Window
    trained_for: Window


Schedule = dict[int, PeriodForecast]
"""By period."""


def with_scores(
    result: TcwResult,
    over_batches: OverBatches,
    coverage: Coverage,
    counts: RetentionCounts,
    resources: Resources,
) -> TcwResult:
    """Write the lists that were asked for, and add the tables that judge the score."""
    returns, series = result.returns, DailySeries.of(coverage.recorded, coverage.since)
    labels = list(counts.groups())
    for_members, for_audience = _schedules(coverage, _first_scored(coverage, counts), returns)
    learn = partial(_train, over_batches, series, returns, resources)
    whole_users = bool(returns.audience) and is_changing_value(over_batches, returns.by)
    if whole_users:
        models = learn([for_members], False) | learn([for_audience], True)
    else:
        models = learn([for_members, for_audience], False)
    scorer = PeriodScorer(result.rule, returns, coverage, series, labels, models, whole_users)
    histogram, work = ScoreHistogram(), partial(scorer.score, for_members, for_audience)
    with table_file(returns.users) as add_users, table_file(returns.audience) as add_audience:
        for part, users, audience in over_batches(work, "Scoring"):
            histogram.add(part)
            add_users(users)
            add_audience(audience)
        if not coverage.active_days:
            add_users(pa.Table.from_batches([], _users_schema(returns)))
            add_audience(pa.Table.from_batches([], _audience_schema(returns)))
    return _with_metrics(result, histogram, labels)


def _first_scored(coverage: Coverage, counts: RetentionCounts) -> int | None:
    """The day by which enough users are known to have come back, and enough not to."""
    returned = left = 0
    groups = counts.groups().values()
    for period in coverage.observed:
        if period + 1 in coverage.whole:
            for each in (periods[period] for periods in groups if period in periods):
                returned, left = returned + each.returned, left + each.users - each.returned
            if min(returned, left) >= MIN_OF_EACH_OUTCOME:
                return coverage.calendar.days(period + 1)[-1]
    return None


def _schedules(
    coverage: Coverage, start: int | None, returns: Returns
) -> tuple[Schedule, Schedule]:
    """The forecasts for `--users` and `--compare`, and those for the audience and its evidence."""
    if not coverage.observed:
        return {}, {}
    latest, days = coverage.observed[-1], coverage.days_under_way
    at_ends = _schedule(coverage, start, None)
    # The evidence for a period under way comes from the same part of earlier ones.
    alike = _schedule(coverage, start, days) if days else at_ends
    current = {latest: alike[latest]} if latest in alike else {}
    judged = {period: each for period, each in at_ends.items() if period in coverage.reported}
    _note_missing_scores(coverage, returns, bool(judged), bool(current))
    evidence = [item for item in alike.items() if item[0] in coverage.reported][-EVIDENCE_PERIODS:]
    for_members = at_ends | current if returns.users else judged if returns.compare else {}
    return for_members, dict(evidence) | current if returns.audience else {}


def _schedule(coverage: Coverage, start: int | None, days: int | None) -> Schedule:
    """A forecast in each period from the day `start` on: after so many of its days, or all."""
    calendar, schedule, trained_for = coverage.calendar, {}, None
    for period in coverage.observed:
        as_of = calendar.days(period)[:days][-1]
        window = Window(as_of, calendar.days(period + 1), monthly=calendar.unit == "month")
        if start is None or not start <= window.as_of <= coverage.last_day:
            continue
        lasts = min(RETRAIN_DAYS, RETRAIN_SHARE * (window.as_of - coverage.active_days[0]))
        if trained_for is None or window.as_of - trained_for.as_of >= lasts:
            trained_for = window
        schedule[period] = PeriodForecast(window, trained_for)
    return schedule


def _note_missing_scores(coverage: Coverage, returns: Returns, judged: bool, scored: bool) -> None:
    unit, name, latest = returns.period, coverage.calendar.name, coverage.observed[-1]
    needs = (
        f"a score needs earlier {unit}s in which {MIN_OF_EACH_OUTCOME} came back "
        f"and {MIN_OF_EACH_OUTCOME} did not"
    )
    if returns.compare and not judged:
        note(f"nothing to compare: no {unit} has both a score and an outcome, and {needs}")
    if not (returns.users or returns.audience):
        return
    if not scored:
        note(f"no scores for {name(latest)}: {needs}; --horizon forecasts without them")
    elif days := coverage.days_under_way:
        note(
            f"{name(latest)} is under way: its scores rest on {days} of its days, and are the "
            f"chance of being active in {name(latest + 1)}; --horizon 28d asks about the next days"
        )


PeriodModels = dict[tuple[Window, bool], ReturnModel]
"""By the window that each was trained for, and whether its members are whole users."""


def _train(
    over_batches: OverBatches,
    series: DailySeries,
    returns: Returns,
    resources: Resources,
    schedules: Sequence[Schedule],
    whole_users: bool,
) -> PeriodModels:
    windows = list({each.trained_for: 0 for schedule in schedules for each in schedule.values()})
    if not windows:
        return {}
    work = partial(_sample, series, min(w.as_of for w in windows), returns.seed, whole_users)
    days = MemberDays.concat(list(over_batches(work, "Sampling")))
    sample = MemberFeatures(days, series, bool(returns.return_where))
    models = train_models(sample, windows, resources)
    return {(window, whole_users): model for window, model in zip(windows, models, strict=True)}


def _sample(
    series: DailySeries, earliest: int, seed: int, whole_users: bool, activity: Activity
) -> MemberDays:
    activity, group = members_of(activity, whole_users)
    days = replace(member_days_of(activity, group), keys=member_keys(seed, activity.users))
    return sampled(days, series, earliest)


@dataclass(frozen=True)
class PeriodScorer:
    rule: Rule
    returns: Returns
    coverage: Coverage
    series: DailySeries
    labels: list[Label]
    models: PeriodModels
    whole_users: bool
    """The audience has a row per user, not per user and group."""

    def score(
        self, for_members: Schedule, for_audience: Schedule, activity: Activity
    ) -> tuple[ScoreHistogram, pa.Table | None, pa.Table | None]:
        histogram, users, audience = ScoreHistogram(), None, None
        if self.returns.users or self.returns.compare:
            users = self._score_user_periods(for_members, activity, histogram)
        if self.returns.audience:
            audience = self._score_audience(for_audience, activity, histogram)
        return histogram, users, audience

    def _describe(self, activity: Activity, group: Ints) -> tuple[MemberFeatures, Ints]:
        """Also each row's group, by its place among those of the whole log."""
        days, places = member_days_of(activity, group), {g: n for n, g in enumerate(self.labels)}
        last_of_day = np.roll(run_starts(activity.member, activity.day), -1)
        place = np.array([places.get(label, 0) for label in activity.labels])[group[last_of_day]]
        return MemberFeatures(days, self.series, bool(self.returns.return_where)), place

    def _score_user_periods(
        self, schedule: Schedule, activity: Activity, histogram: ScoreHistogram
    ) -> pa.Table | None:
        rule, stays, coverage = self.rule, activity.user_periods, self.coverage
        described, group = self._describe(*members_of(activity, False))
        rivals: dict[str, NDArray[Any]] = {
            "tcw": activity.most_active_slots(rule.window, rule.slot, False) >= rule.threshold,
            "split": activity.most_active_slots(rule.window, rule.slot, True) >= rule.threshold,
            "active-days": activity.active_days(),
        }
        days, steps = described.days, np.zeros(len(stays.member), int)
        first_day = days.day[days.first_row[stays.member]]
        for index, (period, (window, trained_for)) in enumerate(schedule.items()):
            own = np.flatnonzero((stays.period == period) & (first_day <= window.as_of))
            members, model = stays.member[own], self.models[trained_for, False]
            steps[own] = model.predict(described, members, window).steps
            if period in coverage.reported:
                for name, values in (rivals | {"score": steps}).items():
                    place = group[days.first_row[members]]
                    histogram.count(name, index, place, values[own], stays.back[own])
        if not self.returns.users:
            return None
        periods, which = np.unique(stays.period, return_inverse=True)
        columns = [
            *self._who(activity, stays.member),
            texts(list(map(coverage.calendar.name, periods.tolist())), which),
            booleans(rivals["split" if rule.split else "tcw"]),
            booleans(stays.back, np.isin(stays.period, list(coverage.reported))),
            numbers(steps / STEPS, steps > 0),
        ]
        return pa.Table.from_arrays(columns, schema=_users_schema(self.returns))

    def _score_audience(
        self, schedule: Schedule, activity: Activity, histogram: ScoreHistogram
    ) -> pa.Table:
        activity, tick_group = members_of(activity, self.whole_users)
        described, group = self._describe(activity, tick_group)
        days, coverage, steps = described.days, self.coverage, np.zeros(len(activity.users), int)
        latest = coverage.observed[-1]
        for index, (period, (window, trained_for)) in enumerate(schedule.items()):
            members, model = days.seen_by(window.as_of), self.models[trained_for, self.whole_users]
            scores = model.predict(described, members, window).steps
            if period == latest:
                steps[members] = scores
                continue
            row = days.row_after(members, window.as_of) - 1
            active = days.day[row] >= coverage.calendar.first_day(period)
            back = days.returns.count(members, window.days) > 0
            for name, who in ("active", active), ("absent", ~active):
                histogram.count(name, index, group[row[who]], scores[who], back[who])
        members = np.arange(len(days))
        columns = [
            *self._who(activity, members),
            texts([coverage.calendar.name(latest)], np.zeros_like(members)),
            numbers(days.day[days.first_row[1:] - 1].astype(np.int32)).view(pa.date32()),
            numbers(np.bincount(activity.user_periods.member)),
            texts(STATUSES, _statuses(coverage, activity)),
            numbers(steps / STEPS, steps > 0),
            texts([coverage.recorded.outages_text], np.zeros_like(members)),
        ]
        return pa.Table.from_arrays(columns, schema=_audience_schema(self.returns))

    def _who(self, activity: Activity, member: Ints) -> list[pa.Array]:
        groups = [texts(activity.labels, activity.group[member])] if self.returns.by else []
        return [activity.users.take(numbers(member)), *groups]


def _statuses(coverage: Coverage, activity: Activity) -> Ints:
    """Only a whole period can be missed: neither one that is under way, nor one of an outage."""
    stays, whole = activity.user_periods, sorted(coverage.whole)
    last = np.flatnonzero(np.roll(stays.new, -1))
    latest, previous, only = stays.period[last], stays.period[last - 1], stays.new[last]
    missed_since = len(whole) - np.searchsorted(whole, latest, side="right")
    missed_before = np.searchsorted(whole, latest) - np.searchsorted(whole, previous, side="right")
    conditions = {
        "lapsed": missed_since > 1,
        "dormant": missed_since == 1,
        "new": only & ~activity.seen_before,
        "resurrected": np.where(only, np.searchsorted(whole, latest), missed_before) > 0,
    }
    choices = list(map(STATUSES.index, conditions))
    return np.select(list(conditions.values()), choices, STATUSES.index("returning"))


def _users_schema(returns: Returns) -> pa.Schema:
    columns = {"period": "string", "regular": "bool", "returned": "bool", "score": "float64"}
    return _schema(returns, columns)


def _audience_schema(returns: Returns) -> pa.Schema:
    columns = {"period": "string", "last_seen": "date32", f"active_{returns.period}s": "int64"}
    return _schema(returns, columns | {"status": "string", "score": "float64", "outages": "string"})


def _schema(returns: Returns, columns: dict[str, str]) -> pa.Schema:
    group = {group_column(returns.by, ["user", *columns]): "string"} if returns.by else {}
    return pa.schema({"user": "string", **group, **columns})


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
