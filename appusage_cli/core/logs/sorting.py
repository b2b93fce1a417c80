"""Putting events in order, each one once, in bounded memory."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa

from appusage_cli.core.base.feedback import ReportShare, progress
from appusage_cli.core.logs.database import Database, identifier
from appusage_cli.core.logs.events import without_duplicates
from appusage_cli.core.logs.store.segment import COLUMNS, INSTANT

BATCH_ROWS = 2**16
# Sorting numbers in place of names takes half the time and the room, but has a cost of its own
# that a small log does not earn back, and holds the names in memory.
FEWEST_ROWS_TO_NUMBER = 500_000
MOST_NAME_BYTES = 2**27


@contextmanager
def sorted_events(
    database: Database, select: str, keep: Sequence[str], rows: int
) -> Iterator[Iterator[pa.Table]]:
    """Batches of `select`'s rows, with their `source`, by user, instant and order of ties.

    Duplicates are ties, so the sort brings them together and finding them costs almost nothing.
    """
    names, numbered = {}, select
    columns = ", ".join(map(identifier, [*COLUMNS, *keep, "source"]))
    with database.progress("Sorting"):
        for column in ("user", "app") if rows >= FEWEST_ROWS_TO_NUMBER else ():
            if (found := _names(database, select, column)) is not None:
                names[column], numbered = found, _numbered(numbered, column)
        batches = database.connection.sql(
            f'select {columns} from ({numbered}) order by "user", {INSTANT}, source, position'
        ).to_arrow_reader(BATCH_ROWS)
    with batches, progress("Writing") as report:
        yield _named(without_duplicates(batches), names, rows, report)


def _named(
    batches: Iterator[pa.Table], names: dict[str, pa.Array], rows: int, report: ReportShare
) -> Iterator[pa.Table]:
    done = 0
    for events in filter(len, batches):
        for column, texts in names.items():
            at = events.column_names.index(column)
            events = events.set_column(at, column, texts.take(events[column]))
        yield events
        done += len(events)
        report(done / max(rows, done))


def _names(database: Database, select: str, column: str) -> pa.Array | None:
    """List a column's values in order, in a table named after it, and fetch them if they fit."""
    connection, table = database.connection, f"{column}_names"
    connection.execute(
        f"""create or replace temp table {table} as
            select name, (row_number() over (order by name) - 1)::integer as number
            from (select distinct "{column}" as name from ({select})) where name is not null"""
    )
    size = connection.sql(f"select sum(strlen(name) + 4) from {table}").fetchall()[0][0]
    if not size or size > MOST_NAME_BYTES:
        return None
    fetched = connection.sql(f"select name from {table} order by number").to_arrow_table()
    return fetched["name"].combine_chunks()


def _numbered(select: str, column: str) -> str:
    return f"""
        select events.* replace (names.number as "{column}")
        from ({select}) as events
        left join {column}_names as names on events."{column}" = names.name"""
