"""Support for `--explain` in methods that can explain one app at a time."""

from collections.abc import Callable

from appusage_cli.core.predictors.protocol import KnownUsage, Queries, Weights
from appusage_cli.core.util.arrays import Ints

Reason = Callable[[KnownUsage, Queries, int, int], str]
"""Why a query, by index, lists a series."""


def each_listed(reason: Reason) -> Callable[[KnownUsage, Queries, Ints, Weights], list[list[str]]]:
    def explain(
        past: KnownUsage, queries: Queries, listed: Ints, weights: Weights
    ) -> list[list[str]]:
        return [
            [reason(past, queries, query, series) for series in row if series >= 0]
            for query, row in enumerate(listed.tolist())
        ]

    return explain


def known_launches(past: KnownUsage, queries: Queries, query: int) -> slice:
    first = past.launches.first_launch[queries.user[query]]
    return slice(first, first + queries.known[query])


def times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count:,} times")
