"""The `tcw` job: read a log once, and build the tables and files that were asked for."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from math import gcd

from appusage_cli.core.database import open_database
from appusage_cli.core.dataset.dataset import Dataset
from appusage_cli.core.retention.census import Census
from appusage_cli.core.retention.coverage import Coverage, Volume, explain, explain_start
from appusage_cli.core.retention.marks import ONE_DAY, Marks
from appusage_cli.core.retention.periods import Calendar, day_of
from appusage_cli.core.retention.quick import is_quick, quick_census
from appusage_cli.core.retention.result import TcwResult
from appusage_cli.core.retention.settings import ONE_SECOND, Returns, Rule
from appusage_cli.core.retention.source import Source
from appusage_cli.core.retention.tables import tabulate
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
    quick = is_quick(rule) and not detailed
    grain = rule.slot if quick else gcd(rule.slot // ONE_SECOND, HOUR_SECONDS) * ONE_SECOND
    marks = Marks(grain, returns.by, exact=returns.totals)
    needs_time_of_day = returns.applies_rule and bool(returns.sweep or rule.slot % ONE_DAY)
    source = Source(dataset, marks, needs_time_of_day)
    with _advice_for_tcw(returns):
        return (_quickly if quick else _in_batches)(source, rule, returns)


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


def _quickly(source: Source, rule: Rule, returns: Returns) -> TcwResult:
    query = partial(quick_census, rule, Calendar(returns.period))
    if source.dataset.resources.scheduler:
        volume, census = Volume(), Census()
        with source.on_cluster() as over_shards:
            for days, counts in over_shards(query, "Counting"):
                volume.add(days)
                census.add(counts)
    else:
        with open_database(source.dataset.resources) as database:
            volume, census = source.scan(database, query)
    return tabulate(census, _cover(source, volume, returns), rule, returns)


def _in_batches(source: Source, rule: Rule, returns: Returns) -> TcwResult:
    # These load numpy and pyarrow, which the quick way does without.
    from appusage_cli.core.retention.batches import open_batches
    from appusage_cli.core.retention.counting import count_batch
    from appusage_cli.core.retention.score.scoring import with_scores

    with open_batches(source, Calendar(returns.period)) as (volume, over_batches):
        coverage, census = _cover(source, volume, returns), Census()
        count = partial(count_batch, rule, returns, coverage.reported)
        for part in over_batches(count, "Counting"):
            census.add(part)
        result = tabulate(census, coverage, rule, returns)
        if not returns.scored:
            return result
        return with_scores(result, over_batches, coverage, census)


def _cover(source: Source, volume: Volume, returns: Returns) -> Coverage:
    since, until = source.dataset.days
    last_day = day_of(until) if until else volume.last_day
    coverage = Coverage(Calendar(returns.period), sorted(volume.most), last_day)
    if returns.applies_rule or returns.lifecycle or returns.cohorts:
        explain(coverage, needs_outcomes=returns.applies_rule, end_given=bool(until))
        if since:
            explain_start(coverage, day_of(since))
    return coverage
