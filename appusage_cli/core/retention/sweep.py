"""Precision against recall over a grid of rules: the paper's three open questions."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import timedelta
from itertools import product
from typing import Any

from appusage_cli.core.retention.census import Census, Label
from appusage_cli.core.retention.settings import Rule, most_countable
from appusage_cli.core.retention.statistics import ratio
from appusage_cli.core.util.settings import format_duration

WINDOW_HOURS = (12, 24, 48, 168)
SLOT_HOURS = (1, 2, 3, 6, 12, 24)
THRESHOLDS = (2, 3, 4)

SWEEP_COLUMNS = {
    "window": str,
    "slot": str,
    "threshold": int,
    "users": int,
    "returned": int,
    "regular": int,
    "regular_returned": int,
    "share": float,
    "revisit": float,
    "recall": float,
    "best": bool,
}


def shapes(rule: Rule) -> list[tuple[timedelta, timedelta]]:
    """The grid's windows and slots. The rule's own values join its axes."""
    windows = {rule.window, *(timedelta(hours=hours) for hours in WINDOW_HOURS)}
    slots = {rule.slot, *(timedelta(hours=hours) for hours in SLOT_HOURS)}
    return [(window, slot) for window, slot in sorted(product(windows, slots)) if not window % slot]


def thresholds(rule: Rule) -> list[int]:
    return sorted({rule.threshold, *THRESHOLDS})


def sweep_rows(census: Census, rule: Rule, labels: Iterable[Label]) -> Iterator[tuple[Any, ...]]:
    """Per group and rule, the reported periods pooled."""
    for label in labels:
        rows = list(_rows(census, rule, label))
        points = {row[-2:] for row in rows if None not in row[-2:]}
        best = {point for point in points if not any(_beats(rival, point) for rival in points)}
        yield from ((label, *row, row[-2:] in best) for row in rows)


def _rows(census: Census, rule: Rule, label: Label) -> Iterator[tuple[Any, ...]]:
    counts = range(1, max(thresholds(rule)) + 1)
    for window, slot in shapes(rule):
        back, gone = (
            Counter({n: census.busiest[window, slot, label, n, outcome] for n in counts})
            for outcome in (True, False)
        )
        users, returned = back.total() + gone.total(), back.total()
        for threshold in thresholds(rule):
            if users and threshold <= most_countable(window // slot, rule.split):
                hits = sum(back[n] for n in counts if n >= threshold)
                regular = hits + sum(gone[n] for n in counts if n >= threshold)
                yield (
                    *(format_duration(window), format_duration(slot), threshold),
                    *(users, returned, regular, hits),
                    *(regular / users, ratio(hits, regular), ratio(hits, returned)),
                )


def _beats(rival: tuple[float, ...], point: tuple[float, ...]) -> bool:
    return rival != point and rival[0] >= point[0] and rival[1] >= point[1]
