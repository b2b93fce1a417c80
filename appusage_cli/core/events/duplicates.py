"""The one rule for duplicates, and the sort that applies it in bounded memory."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pyarrow as pa

from appusage_cli.core.database import Database
from appusage_cli.core.events.launches import instants, wall_clock
from appusage_cli.core.events.schema import INSTANT, column_list
from appusage_cli.core.util.arrays import Bools, Ints, run_starts
from appusage_cli.core.util.arrow import codes, filter_rows, flags, numbers
from appusage_cli.core.util.feedback import ReportShare, progress

DUPLICATE_KEY = f'hash("user", app, {INSTANT})'
"""SQL on which duplicates agree, to find the few events that need the whole rule."""

BATCH_ROWS = 2**16
# Sorting numbers in place of names takes half the time and the room, but has a cost of its own
# that a small log does not earn back, and holds the names in memory.
FEWEST_ROWS_TO_NUMBER = 500_000
MOST_NAME_BYTES = 2**27


def without_duplicates(batches: pa.RecordBatchReader) -> Iterator[pa.Table]:
    """The batches must be in order of user and instant. Of equal events, the first is kept."""
    # The last instant of one batch may go on in the next.
    open_tie = pa.Table.from_batches([], batches.schema)
    for batch in batches:
        events = pa.concat_tables([open_tie, pa.Table.from_batches([batch])])
        tie = _ties(events)
        fresh = ~_duplicates(events, tie)
        shown, last = len(open_tie), np.searchsorted(tie, tie[-1])
        open_tie = events.take(numbers(last + np.flatnonzero(fresh[last:])))
        yield filter_rows(events[shown:], fresh[shown:])


def _ties(events: pa.Table) -> Ints:
    """Per event, the number of its run of one user and one instant."""
    starts = run_starts(instants(events))
    tied = np.flatnonzero(~starts)
    if len(tied):
        users = codes(events["user"].take(numbers(np.concatenate([tied - 1, tied]))))
        starts[tied] = users[: len(tied)] != users[len(tied) :]
    return np.cumsum(starts)


def _duplicates(events: pa.Table, tie: Ints) -> Bools:
    """Which events have the user, app and instant of an earlier one.

    In two cases the instant is only nominal, and the clock must agree too: a naive time, and a
    time that daylight saving skipped, which shares its instant with another in the same zone.
    """
    duplicate = np.zeros(len(events), bool)
    rows = np.flatnonzero(np.bincount(tie)[tie] > 1)
    if len(rows):
        tied = events.select(["app", "time", "utc_offset", "zone"]).take(numbers(rows))
        first = _first_alike(tie[rows], codes(tied["app"]))
        same_clock = _first_alike(first, wall_clock(tied)) != np.arange(len(rows))
        zone, aware = codes(tied["zone"]), flags(tied["utc_offset"].is_valid())
        duplicate[rows] = same_clock | (aware & aware[first] & (zone != zone[first]))
    return duplicate


def _first_alike(major: Ints, minor: Ints) -> Ints:
    """Per row, the first row with the same two keys."""
    order = np.lexsort((minor, major))
    starts = run_starts(major[order], minor[order])
    first = np.empty_like(order)
    first[order] = order[starts][np.cumsum(starts) - 1]
    return first


@contextmanager
def sorted_events(
    database: Database, select: str, keep: Sequence[str], rows: int
) -> Iterator[Iterator[pa.Table]]:
    """Batches of `select`'s rows, with their `source`, by user, instant and order of ties.

    Duplicates are ties, so the sort brings them together and finding them costs almost nothing.
    """
    names, numbered = {}, select
    columns = f"{column_list(keep)}, source"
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
