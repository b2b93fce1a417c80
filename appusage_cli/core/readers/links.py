"""The rows that link an anonymous or earlier id to an account."""

from appusage_cli.core.database import Database
from appusage_cli.core.events.schema import FIELD_NAMES, INSTANT, select_list
from appusage_cli.core.readers.ids import can_link, repaired
from appusage_cli.core.readers.staging import StagedBatch
from appusage_cli.core.util.clock import DAY
from appusage_cli.core.util.sql import identifier, literal, union_all


def stage_links(database: Database, stage: StagedBatch) -> str:
    """SQL for a batch's link rows, with `source` and `ordinal`. No filter removes one.

    Every signed-in event may repeat a link. Of each file, id and day the first is enough, and
    each change of account.
    """
    reading, selects = stage.batch.reading, []
    for place, link in enumerate(stage.batch.spec.preset.links):
        earlier, account = f"earlier{place}", f"account{place}"
        values = {name: identifier(name) for name in FIELD_NAMES if name != "app"} | {
            "user": f"{literal(link.prefix)} || {earlier}",
            "row_kind": literal(link.row_kind),
            "linked_user": account,
        }
        ids = (f"{repaired(name, keep_fractions=False)} as {name}" for name in (earlier, account))
        rows = f"""from (select * replace ({", ".join(ids)}) from ({stage.rows}))
                   where {can_link(earlier, account)} and cause is null
                   and year("time") between {reading.min_year} and {reading.max_year}
                   and {values["user"]} <> {account}"""
        changes = f"""from ({rows}) qualify {account} is distinct from lag({account}) over (
            partition by source, {earlier}, {INSTANT} // {DAY} order by {INSTANT}, ordinal)"""
        selects.append(
            f"select {select_list(values, reading.keep)}, source, ordinal from ({changes})"
        )
    table = database.new_table(0)
    database.connection.execute(f"create table {table} as {union_all(selects)}")
    return f"from {table}"
