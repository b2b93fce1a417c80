"""The `tcw` job: read a log once, and build the tables and files that were asked for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from math import gcd

from appusage_cli.core.base.errors import AppusageError
from appusage_cli.core.base.feedback import note
from appusage_cli.core.base.files import PathLike
from appusage_cli.core.base.resources import Resources
from appusage_cli.core.logs.database import open_database
from appusage_cli.core.logs.log import NO_TIME_OF_DAY, log_zone
from appusage_cli.core.logs.reading.settings import Reading
from appusage_cli.core.logs.span import Span
from appusage_cli.core.regularity.census import Census
from appusage_cli.core.regularity.coverage import Coverage, Volume, explain, explain_start
from appusage_cli.core.regularity.marks import ONE_DAY, Marks
from appusage_cli.core.regularity.periods import Calendar, day_of
from appusage_cli.core.regularity.quick import is_quick, quick_census
from appusage_cli.core.regularity.result import TcwResult
from appusage_cli.core.regularity.settings import ONE_SECOND, Returns, Rule
from appusage_cli.core.regularity.source import Source
from appusage_cli.core.regularity.tables import tabulate

HOUR_SECONDS = 3600


def tcw(
    logs: Sequence[PathLike],
    rule: Rule,
    returns: Returns,
    reading: Reading,
    span: Span,
    resources: Resources,
) -> TcwResult:
    """Tell which users come back, and write the `returns.users` and `returns.audience` files."""
    reading.check_paths(logs, [returns.users, returns.audience])
    if returns.applies_rule and not rule.can_hold_in(returns.period):
        note(f"nobody can be regular: a {returns.period} has too few slots; give a shorter --slot")
    detailed = returns.scored or returns.sweep or returns.cohorts or returns.totals
    quick = is_quick(rule) and not detailed
    by = "app" if returns.by and returns.by.lower() == "app" else returns.by
    if by and by not in ("app", *reading.keep):
        reading = replace(reading, keep=(*reading.keep, by))
    grain = rule.slot if quick else gcd(rule.slot // ONE_SECOND, HOUR_SECONDS) * ONE_SECOND
    marks = Marks(grain, by, exact=returns.totals)
    needs_time_of_day = returns.applies_rule and bool(returns.sweep or rule.slot % ONE_DAY)
    source = Source(logs, reading, span, resources, marks, needs_time_of_day)
    with _advice_for_tcw(returns):
        return (_quickly if quick else _in_batches)(source, rule, returns)


@contextmanager
def _advice_for_tcw(returns: Returns) -> Iterator[None]:
    """The readers know `--by` as `--keep`, and not that slots of whole days need no clock."""
    try:
        yield
    except AppusageError as error:
        message = str(error).replace(" for --keep", " for --by")
        if NO_TIME_OF_DAY in message and returns.sweep:
            message += "\n--sweep tries slots shorter than a day, so it always needs them"
        elif NO_TIME_OF_DAY in message:
            message += "\nTo count active days in a week, give --window 7d --slot 1d"
        error.args = (message,)
        raise


def _quickly(source: Source, rule: Rule, returns: Returns) -> TcwResult:
    query = partial(quick_census, rule, Calendar(returns.period))
    if source.resources.scheduler:
        volume, census = Volume(), Census()
        with source.on_cluster() as over_shards:
            for days, counts in over_shards(query, "Counting"):
                volume.add(days)
                census.add(counts)
    else:
        with open_database(source.resources) as database:
            volume, census = source.scan(database, query)
    return tabulate(census, _cover(source, volume, returns), rule, returns)


def _in_batches(source: Source, rule: Rule, returns: Returns) -> TcwResult:
    # These load numpy and pyarrow, which the quick way does without.
    from appusage_cli.core.regularity.batches import open_batches
    from appusage_cli.core.regularity.counting import count_batch
    from appusage_cli.core.regularity.score.scoring import with_scores
    from appusage_cli.core.regularity.score.timeline import Timeline

    with open_batches(source, Calendar(returns.period)) as (volume, over_batches):
        coverage, census = _cover(source, volume, returns), Census()
        count = partial(count_batch, rule, returns, coverage.reported)
        for part in over_batches(count, "Counting"):
            census.add(part)
        result = tabulate(census, coverage, rule, returns)
        if not returns.scored:
            return result
        timeline = Timeline.of(coverage, census.groups(), census.daily_users)
        return with_scores(result, over_batches, timeline)


def _cover(source: Source, volume: Volume, returns: Returns) -> Coverage:
    span = source.span
    zone = log_zone(source.paths, source.reading) if span.since or span.until else None
    since, until = span.days(zone)
    last_day = day_of(until) if until else volume.last_day
    coverage = Coverage(Calendar(returns.period), sorted(volume.most), last_day)
    if returns.applies_rule or returns.lifecycle or returns.cohorts:
        explain(coverage, needs_outcomes=returns.applies_rule, end_given=bool(until))
        if since:
            explain_start(coverage, day_of(since))
    return coverage
