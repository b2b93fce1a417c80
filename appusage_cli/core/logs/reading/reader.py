"""The two ways to read files: staged, with order and tallies, or in a single pass.

Both give the good rows as an SQL `select` with these columns, duplicates included:

    user        VARCHAR    never null
    app         VARCHAR    null when the file has no app column
    time        TIMESTAMP  the local wall clock
    utc_offset  INTEGER    seconds east of UTC; null when the time is naive
    zone        VARCHAR    an IANA name or `+05:30`; null unless the row or `--tz` gave one
    date_only   BOOLEAN    the row had no time of day
    ...         VARCHAR    each `Reading.keep` column, under its own name
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import duckdb

from appusage_cli.core.base.errors import DataError
from appusage_cli.core.base.feedback import note, progress
from appusage_cli.core.base.files import PathLike
from appusage_cli.core.logs.database import Database, identifier
from appusage_cli.core.logs.reading import cells, tallies
from appusage_cli.core.logs.reading.apps import Apps
from appusage_cli.core.logs.reading.batches import Batch, batches
from appusage_cli.core.logs.reading.description import Description, describe
from appusage_cli.core.logs.reading.direction import newest_first
from appusage_cli.core.logs.reading.failures import blames_the_file
from appusage_cli.core.logs.reading.plans import Plan, plan_files
from appusage_cli.core.logs.reading.settings import Reading
from appusage_cli.core.logs.reading.staging import Stage, stage
from appusage_cli.core.logs.reading.tallies import Outcome

T = TypeVar("T")

ROWS_PER_SOURCE = 2**40
NO_EVENTS = """select null::varchar as "user", null::varchar as app, null::timestamp as "time",
    null::integer as utc_offset, null::varchar as zone, false as date_only{kept},
    0 as source, 0::bigint as position where false"""


@dataclass(frozen=True)
class Tally:
    """What became of one file's rows; the rest are good."""

    file: str
    rows: int
    ignored: int
    bad: int


@dataclass(frozen=True)
class Staged:
    select: str
    """Cheap to run again. It adds `source`, an index into `tallies`, and `position`, a BIGINT
    that is unique and grows in the order in which ties happened, across files too."""
    tallies: list[Tally]


def stage_files(database: Database, paths: Sequence[PathLike], reading: Reading) -> Staged:
    """Read files, folders, globs or `-` into the database, checking every row."""
    apps = Apps(reading)
    stages, outcomes = _read(database, plan_files(database, paths, reading), apps)
    _judge(database, outcomes, reading)
    selects = [_events(each, _reversed(database, each, outcomes)) for each in stages]
    return Staged(
        _union(selects, apps), [Tally(o.plan.name, o.rows, o.ignored, o.bad) for o in outcomes]
    )


def scan_files(
    database: Database, paths: Sequence[PathLike], reading: Reading, query: Callable[[str], T]
) -> T:
    """Hand `query` a `select` to run once, with the same checks but no copy of the rows.

    `query` must finish its SQL before it returns, and may be called again after a failure.
    """
    plans, apps = plan_files(database, paths, reading), Apps(reading)
    groups = batches(plans, reading, apps)
    if groups and all(map(_can_stream, groups)):
        try:
            result = query(_union([_streamed(database, batch) for batch in groups], apps))
        except duckdb.Error as error:
            if not blames_the_file(error):
                raise
        else:
            in_utc = {p.source for batch in groups if _is_in_utc(batch) for p in batch.plans}
            _judge(database, [Outcome(p, in_utc=p.source in in_utc) for p in plans], reading)
            return result
    stages, outcomes = _read(database, plans, apps)
    _judge(database, outcomes, reading)
    events = _union([_events(each, []) for each in stages], apps)
    return query(f"select * exclude (source, position) from ({events})")


def describe_files(
    database: Database, paths: Sequence[PathLike], reading: Reading
) -> list[Description]:
    """Read the files through, and say what was understood of each. Bad rows stop nothing."""
    apps = Apps(reading)
    _, outcomes = _read(database, plan_files(database, paths, reading), apps)
    return [
        describe(database, o, apps, _union([_events(o.stage, [])] if o.stage else [], apps))
        for o in outcomes
    ]


def _read(database: Database, plans: list[Plan], apps: Apps) -> tuple[list[Stage], list[Outcome]]:
    stages: list[Stage] = []
    with progress("Reading") as report:
        for batch in batches(plans, apps.reading, apps):
            stages += stage(database, batch)
            report(sum(len(each.batch.plans) for each in stages) / len(plans))
    return stages, tallies.count_rows(database, plans, stages)


def _judge(database: Database, outcomes: list[Outcome], reading: Reading) -> None:
    """Stop at bad rows, or tell of them and of whatever else was assumed."""
    if reading.bad_rows:
        tallies.write_bad_rows(database, outcomes, reading.bad_rows)
    for outcome in outcomes:
        if problem := tallies.problem(database, outcome, reading):
            raise DataError(problem)
    if skipped := sum((outcome.causes for outcome in outcomes), Counter[str]()):
        note(f"skipped bad rows: {tallies.causes(skipped)}")
    if names := [o.plan.name for o in outcomes if o.ignored and not o.good and not reading.where]:
        note(f"every row of {_some(names)} was ignored; ingest --dry-run shows by which rules")
    if names := [outcome.plan.name for outcome in outcomes if outcome.in_utc]:
        note(f"the times in {_some(names)} carry no zone and are shown in UTC; see --tz")


def _some(names: list[str]) -> str:
    return names[0] + f" and {len(names) - 1:,} more" * (len(names) > 1)


def _can_stream(batch: Batch) -> bool:
    """Whether all that must be known or told of a batch is known before its rows are read."""
    recipe = batch.recipe
    varies = recipe.layout.zone or recipe.layout.offset or recipe.layout.clock == "local"
    kind = recipe.spelling.kind
    varies = varies or kind in ("iso with offset", "pattern")
    return bool(recipe.scan and kind != "text" and (batch.reading.tz or not varies))


def _is_in_utc(batch: Batch) -> bool:
    spelling = batch.recipe.spelling
    instants = spelling.utc or batch.recipe.layout.clock == "utc"
    return instants and not (spelling.zone or batch.reading.tz)


def _streamed(database: Database, batch: Batch) -> str:
    rows = batch.trusted(cells.in_place(database, batch)).sql
    return f"select {_public(batch)} from ({rows}) where not ignored"


def _reversed(database: Database, stage: Stage, outcomes: list[Outcome]) -> list[int]:
    sizes = {plan.source: outcomes[plan.source].rows for plan in stage.batch.plans}
    return newest_first(database, stage, sizes)


def _events(stage: Stage, reversed_sources: list[int]) -> str:
    place = "ordinal"
    if reversed_sources:
        place = f"if(source in {reversed_sources}, {ROWS_PER_SOURCE - 1} - ordinal, ordinal)"
    return f"""select {_public(stage.batch)}, source,
                      source::bigint * {ROWS_PER_SOURCE} + {place} as position
               from ({stage.rows}) where not ignored and cause is null"""


def _public(batch: Batch) -> str:
    return ", ".join(f'"{inner}" as {identifier(name)}' for name, inner in batch.outputs().items())


def _union(selects: list[str], apps: Apps) -> str:
    kept = "".join(f", null::varchar as {identifier(name)}" for name in apps.reading.keep)
    return apps.renamed(" union all ".join(selects) or NO_EVENTS.format(kept=kept))
