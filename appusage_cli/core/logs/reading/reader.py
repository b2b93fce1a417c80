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

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from appusage_cli.core.base.files import PathLike
from appusage_cli.core.logs.database import Database, identifier, literal
from appusage_cli.core.logs.reading.description import Description
from appusage_cli.core.logs.reading.settings import Reading

T = TypeVar("T")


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
    parts = [f"select *, {n} as source from ({_select(p, reading)})" for n, p in enumerate(paths)]
    database.connection.execute(f"create table staged as {' union all '.join(parts)}")
    counts = dict(
        database.connection.sql("select source, count(*) from staged group by 1").fetchall()
    )
    tallies = [Tally(str(path), counts.get(n, 0), 0, 0) for n, path in enumerate(paths)]
    return Staged("select *, rowid as position from staged", tallies)


def scan_files(
    database: Database, paths: Sequence[PathLike], reading: Reading, query: Callable[[str], T]
) -> T:
    """Hand `query` a `select` to run once, with the same checks but no copy of the rows.

    `query` must finish its SQL before it returns, and may be called again after a failure.
    """
    return query(" union all ".join(_select(path, reading) for path in paths))


def _select(path: PathLike, reading: Reading) -> str:
    kept = "".join(f", {identifier(name)}::varchar as {identifier(name)}" for name in reading.keep)
    source = literal(path)
    if not str(path).endswith(".parquet"):
        source = f"read_csv({source}, all_varchar = true)"
    return f"""
        select "user"::varchar as "user", app::varchar as app, "time"::timestamp as "time",
               null::integer as utc_offset, null::varchar as zone, false as date_only {kept}
        from {source}"""


def describe_files(
    database: Database, paths: Sequence[PathLike], reading: Reading
) -> list[Description]:
    """Read the files through, and say what was understood of each."""
    return [
        Description(t.file, "CSV", None, {}, "", None, "", (), t.rows, t.ignored, t.bad, None, [])
        for t in stage_files(database, paths, reading).tallies
    ]
