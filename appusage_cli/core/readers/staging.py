"""Reading a batch into a table: at full speed if it is clean, and row by row if it is not."""

from dataclasses import dataclass, replace

import duckdb

from appusage_cli.core.database import Database
from appusage_cli.core.readers import cells
from appusage_cli.core.readers.batches import Batch
from appusage_cli.core.readers.failures import blames_the_file, reading_errors
from appusage_cli.core.readers.settings import DateOrder
from appusage_cli.core.readers.times.clock import tries_text
from appusage_cli.core.readers.times.date_order import settle_date_orders
from appusage_cli.core.util.errors import DataError
from appusage_cli.core.util.sql import Query, identifier

WORTH_SPLITTING = 2**24
"""Bytes above which it pays to find the irregular files, rather than read all row by row."""


@dataclass(frozen=True)
class Stage:
    batch: Batch
    rows: str
    """Every row: its event's columns, `source`, `ordinal`, `ignored`, `line`, `cause`, `value`."""
    date_orders: dict[int, DateOrder]


def stage(database: Database, batch: Batch) -> list[Stage]:
    several = len(batch.plans) > 1
    if staged := _quickly(database, batch):
        return [staged]
    if batch.recipe.scan and several and _size(batch) > WORTH_SPLITTING:
        return _in_halves(database, batch)
    try:
        with cells.transcribed(database, batch) as select, reading_errors(batch.plans[0].name):
            return [_stage(database, batch, select, thorough=True)]
    except DataError as error:
        # DuckDB does not always say which of its files is damaged.
        if several and blames_the_file(error.__cause__):
            return _in_halves(database, batch)
        raise


def _quickly(database: Database, batch: Batch) -> Stage | None:
    try:
        if batch.recipe.scan:
            return _stage(database, batch, cells.in_place(database, batch), thorough=False)
    except duckdb.Error as error:
        if not blames_the_file(error):
            raise
    return None


def _size(batch: Batch) -> int:
    return sum(plan.table.file.path.stat().st_size for plan in batch.plans)


def _in_halves(database: Database, batch: Batch) -> list[Stage]:
    middle = len(batch.plans) // 2
    halves = batch.plans[:middle], batch.plans[middle:]
    return [each for half in halves for each in stage(database, replace(batch, plans=half))]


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
    table = database.new_table(_size(batch))
    return Stage(batch, _store(database, table, query, names), orders)


def _date_orders(
    database: Database, batch: Batch, select: str, thorough: bool
) -> dict[int, DateOrder]:
    if not tries_text(batch.recipe.spelling, thorough):
        return {}
    if order := batch.reading.date_order:
        return {plan.source: order for plan in batch.plans}
    names = {plan.source: plan.name for plan in batch.plans}
    return settle_date_orders(database, batch.stamps(select), names, batch.recipe.layout.year_last)


def _store(database: Database, table: str, query: Query, names: list[str]) -> str:
    """Keep the columns that vary. A table's `rowid` gives the order without a serial scan."""
    varying = ", ".join(identifier(name) for name in names if name not in query.constants)
    database.connection.execute(f"create table {table} as select {varying} from ({query.sql})")
    fixed = "".join(f', {query.constants[n]} as "{n}"' for n in names if n in query.constants)
    return f"select *, rowid as ordinal{fixed} from {table}"
