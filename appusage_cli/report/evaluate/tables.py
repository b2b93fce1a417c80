"""`evaluate` for people: a row per method, with K across the top."""

from collections.abc import Sequence
from itertools import chain, groupby, islice
from typing import Any

from appusage_cli.core.evaluation.evaluate import EvaluateResult
from appusage_cli.report.display import MISSING, Display, count, number, p_value, percent

MOST_USERS = 30
SEES = (
    "A method that sees time knows the training launches and the query's time. "
    "One that sees recent also knows the launches before the query."
)
AHEAD = (
    "Asked as the app before opens (--ahead), which is when a prefetcher must choose. "
    "In the other tables, each method is told the time of the launch."
)

Record = dict[str, Any]
Method = list[Record]
"""One method's rows, by K."""


def displays(result: EvaluateResult) -> list[Display]:
    if result.plan.evaluation.per_user:
        return [_per_user(result)]
    methods, experiment = _by_method(result.figures.records()), result.plan.experiment
    prefix = "planted_" if experiment.synthetic else ""
    notes = [SEES, *cautions(result)]
    return [
        _against_k(f"Precision at K, on {scope(result)}", methods, f"{prefix}precision", notes),
        *_ahead(result, methods),
        _against_k("MRR at K", methods, f"{prefix}mrr", []),
        _certainty(result, methods, prefix),
        *([] if experiment.sweep or experiment.synthetic else _probabilities(methods)),
    ]


def _ahead(result: EvaluateResult, methods: list[Method]) -> list[Display]:
    if result.plan.evaluation.ahead or "ahead_mrr" not in result.figures.columns:
        return []
    ours = [own for own in methods if own[0]["sees"] != "external"]
    return [_against_k("Precision at K, asked ahead", ours, "ahead_precision", [AHEAD])]


def scope(result: EvaluateResult) -> str:
    """What was asked about: `7,624 launches of 6 users`."""
    column, feature = result.figures.column, result.plan.experiment.synthetic
    noun = "switch" if result.plan.evaluation.switches else "launch"
    queries, whose = column("queries"), count(max(column("users")), "user")
    if feature:
        queries = column("planted_queries")
        whose = count(column("planted_apps")[0], f"planted {feature} app")
    fewest = f"{min(queries):,} to " * (min(queries) < max(queries))
    when = ", asked ahead" if result.plan.evaluation.ahead else ""
    return f"{fewest}{count(max(queries), noun, f'{noun}es')} of {whose}{when}"


def cautions(result: EvaluateResult) -> list[str]:
    """What a reader must know before comparing the rows."""
    if len(set(result.figures.column("queries"))) == 1:
        return []
    return [
        "Each --merge-gap leaves other launches to predict, so a higher figure may only mean "
        "easier queries."
    ]


def _by_method(records: Sequence[Record]) -> list[Method]:
    groups = groupby(records, lambda row: (row.get("user"), row["method"], row.get("value")))
    return [list(rows) for _, rows in groups]


def _labels(row: Record) -> dict[str, str]:
    swept = {row["parameter"]: row["value"] or MISSING} if "parameter" in row else {}
    return {"method": row["method"]} | swept


def _against_k(title: str, methods: list[Method], column: str, notes: list[str]) -> Display:
    def cell(value: float | None) -> str:
        return percent(value) if "precision" in column else number(value, 3)

    labels = [*_labels(methods[0][0]), "sees"]
    rows = [
        [*_labels(own[0]).values(), own[0]["sees"], *(cell(row[column]) for row in own)]
        for own in methods
    ]
    ks = [f"K={row['k']}" for row in methods[0]]
    return Display(title, [*labels, *ks], rows, "l" * len(labels) + "r" * len(ks), notes)


def _certainty(result: EvaluateResult, methods: list[Method], prefix: str) -> Display:
    experiment, last = result.plan.experiment, [own[-1] for own in methods]
    others = {"switches": "switch_mrr", "user mean": "user_mean_mrr", "first": "first_mrr"}
    meanings = (
        "switches: the open app is left out. user mean: each user counts alike. "
        "first: a session's first launch."
    )
    if experiment.synthetic:
        others = {"all apps": "mrr", "recovered": "recovered"}
        meanings = "recovered: the share of planted apps whose pattern was mined correctly."
    elif result.plan.evaluation.switches:
        del others["switches"]
        meanings = meanings.partition(". ")[2]
    if _ahead(result, methods):
        others["ahead"] = "ahead_mrr"
    labels = list(_labels(last[0]))
    rows = [
        [
            *_labels(row).values(),
            number(row[f"{prefix}mrr"], 3),
            _interval(row, f"{prefix}mrr"),
            _test(row),
            *(number(row[column], 3) for column in others.values()),
        ]
        for row in last
    ]
    best = "the method's best value" if experiment.sweep else "the best method"
    return Display(
        f"MRR at {last[0]['k']} in detail",
        [*labels, "MRR", "95% interval", "p", *others],
        rows,
        "l" * len(labels) + "r" * (3 + len(others)),
        [
            f"p: a paired test against {best}; it and the interval resample {result.resampled}.",
            meanings,
        ],
    )


def _probabilities(methods: list[Method]) -> list[Display]:
    rows = [
        [
            row["method"],
            *(number(row["log_loss"], 3), _interval(row, "log_loss")),
            *(number(row["calibration_error"], 3), _interval(row, "calibration_error")),
        ]
        for row, *_ in methods
        if row["log_loss"] is not None
    ]
    header = ["method", "log loss", "95% interval", "calibration error", "95% interval"]
    return [Display("Probabilities (lower is better)", header, rows, "lrrrr")] if rows else []


def _per_user(result: EvaluateResult) -> Display:
    k = max(result.plan.evaluation.k)
    records = chain.from_iterable(part.records() for part in result.per_user())
    users = groupby((row for row in records if row["k"] == k), lambda row: row["user"])
    shown = [list(rows) for _, rows in islice(users, MOST_USERS + 1)]
    names = list(dict.fromkeys(" ".join(_labels(row).values()) for own in shown for row in own))
    rows = []
    for own in shown[:MOST_USERS]:
        mrr = {" ".join(_labels(row).values()): row["mrr"] for row in own}
        cells = (number(mrr.get(name), 3) for name in names)
        rows.append([own[0]["user"], number(own[0]["queries"]), *cells])
    notes = [f"These are the first {MOST_USERS} users; --format csv gives all."]
    return Display(
        f"MRR at {k}, per user",
        ["user", "queries", *names],
        rows,
        "lr" + "r" * len(names),
        notes * (len(shown) > MOST_USERS),
    )


def _interval(row: Record, column: str) -> str:
    low, high = row[f"{column}_low"], row[f"{column}_high"]
    return MISSING if low is None else f"{low:.3f} to {high:.3f}"


def _test(row: Record) -> str:
    is_best = row["mrr_best"] == (row.get("value") or row["method"])
    return "best" if is_best else p_value(row["mrr_p"])
