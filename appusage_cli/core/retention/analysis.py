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
from appusage_cli.core.retention.periods import (
    Calendar,
    Coverage,
    DailyEventBounds,
    day_of,
    explain,
    explain_start,
)
from appusage_cli.core.retention.settings import ONE_SECOND, Returns, Rule
from appusage_cli.core.retention.tables import CountedLog, TcwResult, build_tables
from appusage_cli.core.util.errors import (
    DataError,
    MissingColumnError,
    NoTimeOfDayError,
)
from appusage_cli.core.util.feedback import note

HOUR_SECONDS = 3600


def tcw(
    dataset: Dataset,
    rule: Rule,
    returns: Returns,
) -> TcwResult:
    """Tell which users come back, and write the `returns.users` and `returns.audience` files."""
    dataset.check_outputs([returns.users, returns.audience])
    if returns.applies_rule and not rule.can_hold_in(returns.period):
        note(f"nobody can be regular: a {returns.period} has too few slots; give a shorter --slot")
    detailed = returns.scored or returns.sweep or returns.cohorts or returns.totals
    in_sql = fits_sql(rule) and not detailed
    grain = rule.slot if in_sql else gcd(rule.slot // ONE_SECOND, HOUR_SECONDS) * ONE_SECOND
    bitmap = ActivityBitmap(grain, returns.by, exact=returns.totals)
    needs_time_of_day = returns.applies_rule and bool(returns.sweep or rule.slot % ONE_DAY)
    reader = BitmapReader(dataset, bitmap, needs_time_of_day)
    with _advice_for_tcw(returns):
        return (_in_sql if in_sql else _in_batches)(reader, rule, returns)


@contextmanager
def _advice_for_tcw(returns: Returns) -> Iterator[None]:
    """The readers know `--by` as `--keep`, and not that slots of whole days need no clock."""
    try:
        yield
    except MissingColumnError as error:
        if error.wanted_by != "--keep":
            raise
        raise MissingColumnError(error.file, error.column, "--by", error.listing) from error
    except NoTimeOfDayError as error:
        advice = "To count active days in a week, give --window 7d --slot 1d"
        if returns.sweep:
            advice = "--sweep tries slots shorter than a day, so it always needs them"
        raise DataError(f"{error}\n{advice}") from error


def _in_sql(reader: BitmapReader, rule: Rule, returns: Returns) -> TcwResult:
    query = partial(count_in_sql, rule, Calendar(returns.period))
    if reader.dataset.resources.scheduler:
        bounds, counts = DailyEventBounds(), RetentionCounts()
        with reader.on_cluster() as over_shards:
            for days, part in over_shards(query, "Counting"):
                bounds.add(days)
                counts.add(part)
    else:
        with open_database(reader.dataset.resources) as database:
            bounds, counts = reader.scan(database, query)
    return build_tables(CountedLog(rule, returns, counts, _cover(reader, bounds, returns)))


def _in_batches(reader: BitmapReader, rule: Rule, returns: Returns) -> TcwResult:
    # These load numpy and pyarrow, which counting in SQL does without.
    from appusage_cli.core.retention.batches import count_batch, open_batches
    from appusage_cli.core.retention.score.scoring import with_scores

    with open_batches(reader, Calendar(returns.period)) as (bounds, over_batches):
        coverage, counts = _cover(reader, bounds, returns), RetentionCounts()
        count = partial(count_batch, rule, returns, coverage.reported)
        for part in over_batches(count, "Counting"):
            counts.add(part)
        result = build_tables(CountedLog(rule, returns, counts, coverage))
        if not returns.scored:
            return result
        return with_scores(result, over_batches, coverage, counts)


def _cover(reader: BitmapReader, bounds: DailyEventBounds, returns: Returns) -> Coverage:
    since, until = reader.dataset.days
    last_day = day_of(until) if until else bounds.last_day
    coverage = Coverage(Calendar(returns.period), sorted(bounds.most), last_day)
    if returns.applies_rule or returns.lifecycle or returns.cohorts:
        explain(coverage, needs_outcomes=returns.applies_rule, end_given=bool(until))
        if since:
            explain_start(coverage, day_of(since))
    return coverage
