"""From files to staged events: plan each file, read and check its rows, and count them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from appusage_cli.core.database import Database
from appusage_cli.core.events.schema import no_events
from appusage_cli.core.readers import tallies
from appusage_cli.core.readers.batches import Batch, batches
from appusage_cli.core.readers.description import Description, describe
from appusage_cli.core.readers.direction import newest_first
from appusage_cli.core.readers.filters import Apps
from appusage_cli.core.readers.plans import InputFile, plan_files
from appusage_cli.core.readers.settings import Reading
from appusage_cli.core.readers.sources import expand
from appusage_cli.core.readers.staging import Stage, stage
from appusage_cli.core.readers.tallies import Outcome
from appusage_cli.core.storage import PathLike
from appusage_cli.core.util.errors import DataError
from appusage_cli.core.util.feedback import note, progress
from appusage_cli.core.util.sql import identifier

ROWS_PER_SOURCE = 2**40


@dataclass(frozen=True)
class FileRowCounts:
    """What became of one file's rows; the rest are good."""

    file: str
    rows: int
    ignored: int
    bad: int


@dataclass(frozen=True)
class StagedFiles:
    database: Database
    stages: list[Stage]
    outcomes: list[Outcome]
    apps: Apps

    @property
    def counts(self) -> list[FileRowCounts]:
        """By `source`."""
        return [FileRowCounts(o.plan.name, o.rows, o.ignored, o.bad) for o in self.outcomes]

    def select(self, *, ordered: bool = True) -> str:
        """SQL for the good rows as events, duplicates included. It is cheap to run again.

        If `ordered`, `position` grows in the order in which ties happened, across files too.
        """
        selects = [
            _events(each, _reversed(self.database, each, self.outcomes) if ordered else [])
            for each in self.stages
        ]
        return _union(selects, self.apps)


def stage_files(database: Database, paths: Sequence[PathLike], reading: Reading) -> StagedFiles:
    """Read files, folders, globs or `-` into the database, checking every row."""
    apps = Apps(reading)
    stages, outcomes = _read(database, plan_files(database, paths, reading), apps)
    _judge(database, outcomes, reading)
    return StagedFiles(database, stages, outcomes, apps)


def shared_columns(
    database: Database, paths: Sequence[PathLike], reading: Reading, names: Sequence[str]
) -> list[str]:
    """Those of the names that every file has a column for. A look at a pipe would use it up."""
    if not all(source.path and source.path.is_file() for source in expand(paths)):
        return []
    tables = [plan.table for plan in plan_files(database, paths, reading) if plan.recipe]
    return [name for name in names if all(table.find(name) for table in tables)]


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


def _read(
    database: Database, plans: list[InputFile], apps: Apps
) -> tuple[list[Stage], list[Outcome]]:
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
    return apps.renamed(" union all ".join(selects) or no_events(apps.reading.keep))
