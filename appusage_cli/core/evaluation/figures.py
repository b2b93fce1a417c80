"""From the sums of all shards to the table of figures.

precision@K = the share of queries whose app is in the top K
MRR@K       = the mean of 1 / rank, with 0 beyond K
log loss    = the mean of -ln(the probability given to the launched app)
calibration = the mean gap between the first app's probability and its hit rate, in ten bins
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from appusage_cli.core.evaluation.bootstrap import Bootstrap, Estimate
from appusage_cli.core.evaluation.plan import Entry, Plan, Run
from appusage_cli.core.evaluation.scoring import Scored
from appusage_cli.core.evaluation.sums import MAIN, PLANTED, PROBABILITIES, USER_MEAN
from appusage_cli.core.predictors.registry import predictor
from appusage_cli.core.tables import Table
from appusage_cli.core.util.arrays import Floats

MEASURES = ("precision", "mrr")
LEADING = {"method": str, "sees": str, "k": int, "precision": float, "mrr": float, "queries": int}

Record = dict[str, Any]


def figures(plan: Plan, total: Scored, unit: int) -> Table:
    """`unit` says whether users (0) or days (1) are resampled."""
    sums = {run: {view: s[unit] for view, s in own.items()} for run, own in total.sums.items()}
    used = sum(view[:, 0] for own in sums.values() for view in own.values()) > 0
    bootstrap = Bootstrap(np.asarray(used), plan.mining.seed)
    tested = PLANTED if plan.experiment.synthetic else MAIN
    estimates = {run: bootstrap.means(own[tested]) for run, own in sums.items()}
    records = []
    for entry in plan.entries:
        own, ks = sums[entry.run], plan.evaluation.ks
        rows = [_identity(plan, entry) | {"k": k} for k in ks]
        for view in (view for view in own if view != PROBABILITIES):
            _add_view(rows, view, own[view], bootstrap.means(own[view]))
        _add_tests(rows, entry, _rivals(plan, entry), estimates)
        shared = _probability_figures(bootstrap, own.get(PROBABILITIES))
        if plan.experiment.synthetic:
            shared["planted_apps"] = total.planted
            shared["recovered"] = total.recovered[entry.run] / total.planted
        records += [row | shared for row in rows]
    return _table(records)


def per_user_figures(plan: Plan, users: Sequence[str], sums: Mapping[Run, Floats]) -> Table:
    ks, records = plan.evaluation.ks, []
    identities = [(_identity(plan, entry), sums[entry.run]) for entry in plan.entries]
    for index, user in enumerate(users):
        for identity, own in identities:
            queries, *totals = own[index].tolist()
            records += [
                (user, *identity.values(), k, hits / queries, reciprocals / queries, int(queries))
                for k, hits, reciprocals in zip(ks, totals, totals[len(ks) :], strict=False)
                if queries
            ]
    labels = dict.fromkeys(["user", *identities[0][0]], str)
    return Table(labels | LEADING, records)


def _identity(plan: Plan, entry: Entry) -> Record:
    run = entry.run
    sees = "external" if run.external else predictor(run.method).sees
    swept = {"parameter": s.name, "value": entry.value} if (s := plan.experiment.sweep) else {}
    return {"method": run.method, "sees": sees} | swept


def _add_view(rows: list[Record], view: str, sums: Floats, estimate: Estimate) -> None:
    prefix, (low, high) = view and f"{view}_", np.clip(estimate.interval(), 0, 1)
    for row, measure, figure in _cells(rows):
        name = prefix + measure
        row[name] = estimate.value[figure]
        row[f"{name}_low"], row[f"{name}_high"] = low[figure], high[figure]
        row["users" if view == USER_MEAN else f"{prefix}queries"] = round(sums[:, 0].sum())


def _rivals(plan: Plan, entry: Entry) -> list[Entry]:
    """In a sweep a method's values compete; otherwise the methods do."""
    return [
        e for e in plan.entries if not plan.experiment.sweep or e.run.method == entry.run.method
    ]


def _add_tests(
    rows: list[Record], entry: Entry, rivals: list[Entry], estimates: Mapping[Run, Estimate]
) -> None:
    for row, measure, figure in _cells(rows):
        best = rivals[np.argmax([estimates[rival.run].value[figure] for rival in rivals])]
        p = estimates[entry.run].p_value(estimates[best.run], figure)
        row[f"{measure}_best"] = best.value or best.run.method
        row[f"{measure}_p"] = None if best == entry else p


def _cells(rows: list[Record]) -> Iterator[tuple[Record, str, int]]:
    """Each row and measure, and its place among a view's figures."""
    for offset, measure in enumerate(MEASURES):
        for index, row in enumerate(rows):
            yield row, measure, offset * len(rows) + index


def _probability_figures(bootstrap: Bootstrap, sums: Floats | None) -> Record:
    def loss_and_calibration(means: Floats) -> Floats:
        return np.stack([means[..., 0], np.abs(means[..., 1:]).sum(axis=-1)], axis=-1)

    estimate = Estimate(np.full(2, np.nan), None)
    if sums is not None:
        estimate = bootstrap.means(sums, loss_and_calibration)
    low, high = np.maximum(estimate.interval(), 0)
    return {
        f"{name}{end}": values[figure]
        for figure, name in enumerate(["log_loss", "calibration_error"])
        for end, values in (("", estimate.value), ("_low", low), ("_high", high))
    }


def _table(records: list[Record]) -> Table:
    def kind(value: Any) -> type:
        return type(value) if isinstance(value, str | int) else float

    def plain(value: Any) -> Any:
        return (None if np.isnan(value) else float(value)) if isinstance(value, float) else value

    columns = LEADING | {name: kind(value) for name, value in records[0].items()}
    return Table(columns, [tuple(plain(record[name]) for name in columns) for record in records])
