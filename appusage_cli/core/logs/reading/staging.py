"""Reading a batch into a table: at full speed if it is clean, and row by row if it is not."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace

import duckdb

from appusage_cli.core.base.errors import DataError
from appusage_cli.core.logs.database import Database, identifier
from appusage_cli.core.logs.reading import cells
from appusage_cli.core.logs.reading.plans import reading_errors
from appusage_cli.core.logs.reading.query import Query
from appusage_cli.core.logs.reading.rows import Batch
from appusage_cli.core.logs.reading.settings import DateOrder
from appusage_cli.core.logs.reading.times.clock import tries_text
from appusage_cli.core.logs.reading.times.date_order import settle_date_orders

IRREGULAR = (duckdb.InvalidInputException, duckdb.ConversionException, duckdb.IOException)
WORTH_SPLITTING = 2**24
"""Bytes above which it pays to find the irregular files, rather than read all row by row."""


@dataclass(frozen=True)
class Stage:
    batch: Batch
    rows: str
    """Every row: its event's columns, `source`, `ordinal`, `ignored`, `line`, `cause`, `value`."""
    date_orders: dict[int, DateOrder]


def stage(database: Database, batch: Batch) -> Iterator[Stage]:
    if batch.recipe.scan:
        try:
            yield _stage(database, batch, cells.in_place(database, batch), thorough=False)
            return
        except IRREGULAR:
            size = sum(plan.table.file.path.stat().st_size for plan in batch.plans)
        if len(batch.plans) > 1 and size > WORTH_SPLITTING:
            yield from _in_halves(database, batch)
            return
    with cells.transcribed(database, batch) as select:
        try:
            with reading_errors(batch.plans[0].name):
                staged = _stage(database, batch, select, thorough=True)
        except DataError as error:
            if len(batch.plans) == 1 or not isinstance(error.__cause__, duckdb.Error):
                raise
            yield from _in_halves(database, batch)
            return
    yield staged


def _in_halves(database: Database, batch: Batch) -> Iterator[Stage]:
    middle = len(batch.plans) // 2
    for half in batch.plans[:middle], batch.plans[middle:]:
        yield from stage(database, replace(batch, plans=half))


def _stage(database: Database, batch: Batch, select: str, thorough: bool) -> Stage:
    orders = _date_orders(database, batch, select, thorough)
    month_first = [source for source, order in orders.items() if order == "mdy"]
    order = f"if(list_contains({month_first}::integer[], source), 'mdy', 'dmy')"
    if batch.reading.date_order:
        order = f"'{batch.reading.date_order}'"
    if thorough:
        query = batch.checked(select, order)
    else:
        query = batch.trusted(select, order)
        query.constants |= {"line": "null::bigint", "cause": "null", "value": "null"}
    names = [*batch.outputs().values(), "source", "ignored", "line", "cause", "value"]
    return Stage(batch, _store(database, query, names), orders)


def _date_orders(
    database: Database, batch: Batch, select: str, thorough: bool
) -> dict[int, DateOrder]:
    if not tries_text(batch.recipe.spelling, thorough):
        return {}
    if order := batch.reading.date_order:
        return {plan.source: order for plan in batch.plans}
    names = {plan.source: plan.name for plan in batch.plans}
    return settle_date_orders(database, batch.stamps(select), names)


def _store(database: Database, query: Query, names: list[str]) -> str:
    """Keep the columns that vary. A table's `rowid` gives the order without a serial scan."""
    table = f"rows_{os.urandom(8).hex()}"
    varying = ", ".join(identifier(name) for name in names if name not in query.constants)
    database.connection.execute(f"create table {table} as select {varying} from ({query.sql})")
    fixed = "".join(f', {query.constants[n]} as "{n}"' for n in names if n in query.constants)
    return f"select *, rowid as ordinal{fixed} from {table}"
