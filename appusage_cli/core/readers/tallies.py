"""Counting what became of every row, and deciding whether the bad ones stop the run."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain

from appusage_cli.core.database import Database
from appusage_cli.core.readers.batches import OUT_OF_RANGE, UNREADABLE_TIME
from appusage_cli.core.readers.plans import InputFile
from appusage_cli.core.readers.settings import Reading
from appusage_cli.core.readers.staging import Stage
from appusage_cli.core.storage import PathLike, atomic_write
from appusage_cli.core.tables import write_csv

SHOWN_CHARACTERS = 60
BAD_ROWS_AT_ONCE = 500_000
FIXES = {
    UNREADABLE_TIME: "--time-format",
    OUT_OF_RANGE: "--min-year, --max-year or --time-format",
    "bytes that are not text": "--encoding",
}


@dataclass
class Outcome:
    """What became of one file's rows."""

    plan: InputFile
    stage: Stage | None = None
    rows: int = 0
    ignored: int = 0
    causes: Counter[str] = field(default_factory=Counter)
    in_utc: int = 0
    """Good rows that are instants with no zone to show them in."""

    @property
    def bad(self) -> int:
        return self.causes.total()

    @property
    def good(self) -> int:
        return self.rows - self.ignored - self.bad


def count_rows(database: Database, plans: list[InputFile], stages: list[Stage]) -> list[Outcome]:
    outcomes = [Outcome(plan) for plan in plans]
    for stage in stages:
        for source, ignored, cause, rows, in_utc in database.connection.sql(
            f"""select source, ignored, cause, count(*),
                       count(*) filter (utc_offset is not null and zone is null)
                from ({stage.rows}) group by source, ignored, cause order by cause"""
        ).fetchall():
            outcome = outcomes[source]
            outcome.stage = stage
            outcome.rows += rows
            if ignored:
                outcome.ignored += rows
            elif cause:
                outcome.causes[cause] += rows
            else:
                outcome.in_utc += in_utc
    return outcomes


def problem(database: Database, outcome: Outcome, reading: Reading) -> str | None:
    """Why a file's bad rows stop the run, if they do."""
    if not outcome.bad:
        return None
    # A changed format can leave nothing but ignored rows and a few bad ones.
    share = outcome.bad / outcome.rows if outcome.good else 1
    if reading.skip_bad_rows and share <= reading.max_bad:
        return None
    line, cause, value, text = next(_bad_rows(database, outcome, at_once=1))
    shown = text if value is None else value
    shown = shown[:SHOWN_CHARACTERS] + "..." * (len(shown) > SHOWN_CHARACTERS)
    place = f"{outcome.plan.name}, {outcome.plan.table.unit} {line}"
    first = f"{place}: {cause}: {shown!r}" if shown else f"{place}: {cause}"
    count = f"{outcome.bad:,} of {outcome.rows:,} rows {'is' if outcome.bad == 1 else 'are'} bad"
    if reading.skip_bad_rows:
        verdict = "over" if outcome.good else "and none is good, which is over"
        limit = f"--max-bad {reading.max_bad * 100:g}%"
        return f"{first}\n{count}, {verdict} {limit}: {causes(outcome.causes)}."
    fix = f"{FIXES[cause]} to read such rows, or " if cause in FIXES else ""
    return f"{first}\n{count}. Pass {fix}--skip-bad-rows to go on without them."


def causes(counts: Counter[str]) -> str:
    return ", ".join(f"{cause} ({count:,})" for cause, count in counts.most_common())


def write_bad_rows(database: Database, outcomes: list[Outcome], path: PathLike) -> None:
    rows = (
        (outcome.plan.name, *row)
        for outcome in outcomes
        if outcome.bad
        for row in _bad_rows(database, outcome, BAD_ROWS_AT_ONCE)
    )
    with (
        atomic_write(path) as draft,
        draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as stream,
    ):
        write_csv(stream, chain([("file", "line", "cause", "value", "text")], rows))


def _bad_rows(
    database: Database, outcome: Outcome, at_once: int
) -> Iterator[tuple[int, str, str | None, str]]:
    assert outcome.stage
    for start in range(0, outcome.bad, at_once):
        rows = database.connection.sql(
            f"""select line, cause, value from ({outcome.stage.rows})
                where source = {outcome.plan.source} and cause is not null
                order by ordinal limit {at_once} offset {start}"""
        ).fetchall()
        texts = outcome.plan.table.quote({line for line, _, _ in rows})
        yield from ((line, cause, value, texts.get(line, "")) for line, cause, value in rows)
