"""The `tcw` job: read a log once, and build the tables and files that were asked for."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from math import gcd

from appusage_cli.core.database import open_database
from appusage_cli.core.dataset.dataset import Dataset
from appusage_cli.core.retention.bitmap import ONE_DAY, ActivityBitmap, BitmapReader
from appusage_cli.core.retention.counts import RetentionCounts, count_in_sql, fits_sql
from appusage_cli.core.retention.periods import Calendar, Coverage
from appusage_cli.core.retention.returning import return_columns
from appusage_cli.core.retention.settings import ONE_SECOND, Returns, Rule
from appusage_cli.core.retention.tables import CountedLog, TcwResult, build_tables
from appusage_cli.core.util.clock import day_of
from appusage_cli.core.util.errors import (
    DataError,
    MissingColumnError,
    NoTimeOfDayError,
)
from appusage_cli.core.util.feedback import note

HOUR_SECONDS = 3600
FEWEST_SORTED_ROWS = 500_000
# At worst, when each row is a day of its own.
SORTED_ROW_BYTES = 50


def tcw(
    dataset: Dataset,
    rule: Rule,
    returns: Returns,
) -> TcwResult:
    """Tell which users come back, and write the `returns.users` and `returns.audience` files."""
    dataset.check_outputs([returns.users, returns.audience])
    if returns.applies_rule and not rule.can_hold_in(returns.period):
        note(f"nobody can be regular: a {returns.period} has too few slots; give a shorter --slot")
    since = None if dataset.days[0] is None else day_of(dataset.days[0])
    with_history = since is not None and returns.tells_who_is_new
    detailed = returns.scored or returns.sweep or returns.cohorts or returns.totals
    plain = fits_sql(rule) and not (detailed or with_history or returns.return_where)
    grain = rule.slot if plain else gcd(rule.slot // ONE_SECOND, HOUR_SECONDS) * ONE_SECOND
    reader = BitmapReader(
        dataset.with_history() if with_history else dataset,
        ActivityBitmap(grain, returns, distinct=returns.totals),
        needs_time_of_day=returns.applies_rule and bool(returns.sweep or rule.slot % ONE_DAY),
    )
    with _advice_for_tcw(returns):
        return (_plainly if plain else _in_batches)(reader, rule, returns, since)


@contextmanager
def _advice_for_tcw(returns: Returns) -> Iterator[None]:
    """The readers know our columns as `--keep`, and not that slots of whole days need no clock."""
    try:
        yield
    except MissingColumnError as error:
        if error.wanted_by != "--keep":
            raise
        flag = "--return-where" if error.column in return_columns(returns) else "--by"
        raise MissingColumnError(error.file, error.column, flag, error.listing) from error
    except NoTimeOfDayError as error:
        advice = "To count active days in a week, give --window 7d --slot 1d"
        if returns.sweep:
            advice = "--sweep tries slots shorter than a day, so it always needs them"
        raise DataError(f"{error}\n{advice}") from error


def _plainly(reader: BitmapReader, rule: Rule, returns: Returns, since: int | None) -> TcwResult:
    """The counts that need no more than a word of bits for each user's day."""
    dataset, calendar = reader.dataset, Calendar(returns.period)
    query = partial(count_in_sql, rule, calendar)
    if dataset.resources.scheduler:
        with reader.on_cluster() as over_shards:
            counts = RetentionCounts.total(part for _, part in over_shards(query, "Counting"))
    elif not returns.by and _suits_sorted_pass(dataset):
        from appusage_cli.core.retention.sorted_store import count_sorted

        counts = count_sorted(dataset, rule, calendar, reader.needs_time_of_day)
    else:
        with open_database(dataset.resources) as database:
            counts = reader.scan(database, query)
    coverage = _coverage(reader.dataset, returns, since)
    return build_tables(CountedLog(rule, returns, coverage, counts, counts))


def _suits_sorted_pass(dataset: Dataset) -> bool:
    """It must earn back the import of numpy, and cannot spill to disk as SQL does."""
    rows = sum(segment.rows for segment in dataset.sorted_launches())
    return FEWEST_SORTED_ROWS <= rows <= dataset.resources.database_memory // SORTED_ROW_BYTES


def _in_batches(reader: BitmapReader, rule: Rule, returns: Returns, since: int | None) -> TcwResult:
    # These load numpy and pyarrow, which counting in SQL does without.
    from appusage_cli.core.retention.batches import batches_since, count_batch, open_batches
    from appusage_cli.core.retention.forecast.period_scores import with_scores

    with open_batches(reader, Calendar(returns.period)) as over_batches:
        coverage = _coverage(reader.dataset, returns, since)
        count = partial(count_batch, rule, returns, coverage.reported)
        history = counts = RetentionCounts.total(over_batches(count, "Counting"))
        if since is not None and returns.tells_who_is_new:
            over_batches = partial(batches_since, since, over_batches)
            counts = RetentionCounts.total(over_batches(count, "Counting"))
        result = build_tables(CountedLog(rule, returns, coverage, counts, history))
        if not returns.scored:
            return result
        return with_scores(result, over_batches, coverage, counts, reader.dataset.resources)


def _coverage(dataset: Dataset, returns: Returns, since: int | None) -> Coverage:
    coverage = Coverage(Calendar(returns.period), dataset.recorded, since)
    if returns.applies_rule or returns.lifecycle or returns.cohorts:
        coverage.explain(needs_outcomes=returns.applies_rule, end_given=bool(dataset.span.until))
    return coverage
