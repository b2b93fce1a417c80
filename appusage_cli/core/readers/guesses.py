"""Stopping where a guess about a file would lose events or merge people."""

import re
from collections.abc import Sequence

from appusage_cli.core.database import Database
from appusage_cli.core.events.schema import INSTANT
from appusage_cli.core.readers import names
from appusage_cli.core.readers.inputs import InputFile, check_nameless
from appusage_cli.core.readers.staging import IS_KEPT, StagedBatch
from appusage_cli.core.util.errors import DataError
from appusage_cli.core.util.feedback import note
from appusage_cli.core.util.sql import literal


def check_guesses(database: Database, stages: Sequence[StagedBatch]) -> None:
    nameless: list[InputFile] = []
    for stage in stages:
        batch = stage.batch
        files = {file.source: file for file in batch.files}
        for place, (role, column) in enumerate(batch.spec.suspects):
            rows = f"select *, s{place} as suspect from ({stage.rows}) where {IS_KEPT}"
            check = _check_no_app if role == "app" else _check_no_user
            check(database, rows, files, column)
        if batch.reading.user_name:
            continue
        if batch.spec.preset.one_person:
            rows = f"from ({stage.rows}) where {IS_KEPT} and row_kind is null and device is null"
            found = database.connection.sql(f"select distinct source from ({rows}) order by 1")
            nameless += [files[source] for (source,) in found.fetchall()]
        elif not batch.spec.preset.user:
            nameless += batch.files
    check_nameless(nameless)


def name_by_file(database: Database, stage: StagedBatch) -> None:
    """Give its own name to each file that holds one id. Several ids are several people."""
    ids = f"""select source, min("user") = max("user") from ({stage.rows})
              where "user" <> '' group by source"""
    is_one = dict(database.connection.sql(ids).fetchall())
    files = stage.batch.files
    if cases := [f"when {f.source} then {literal(f.user)}" for f in files if is_one.get(f.source)]:
        database.connection.execute(
            f"""update {stage.table} set "user" = case source {" ".join(cases)} else "user" end"""
        )
    if several := [file.name for file in files if is_one.get(file.source) is False]:
        note(
            f"{several[0]} names several users, who keep their ids; pass --user-col none if they "
            "are one person, or --user-name '{file}-{user}' to tell them from those of other files"
        )


def _check_no_app(database: Database, rows: str, files: dict[int, InputFile], column: str) -> None:
    """With no app, all of a user's rows at one instant would be one event."""
    ties = f"""select source, min(suspect), max(suspect) from ({rows}) where event_key is null
               group by source, "user", {INSTANT} having min(suspect) <> max(suspect)"""
    for source, one, other in database.connection.sql(f"{ties} order by all limit 1").fetchall():
        raise DataError(
            f"{files[source].name} has no column known to hold apps, and rows of one user and "
            f"time differ in {column!r} ({one[:30]!r} and {other[:30]!r})\n"
            f"Pass --app-col {_quoted(column)} if that is what was used, or else --app-col none."
        )


def _check_no_user(database: Database, rows: str, files: dict[int, InputFile], column: str) -> None:
    """With no user, all rows would be one person's."""
    varies = f"select source, min(suspect), max(suspect) from ({rows}) group by source"
    if not names.PERSON.search(names.plain(column)):
        # A column such as `id` or `name` may as well number the rows or name the apps.
        repeated = f"select source from ({rows}) group by source, suspect having count(*) > 1"
        varies = f"""select source, min(suspect), max(suspect) from ({rows})
                     where source in ({repeated}) group by source, app"""
    found = f"{varies} having min(suspect) <> max(suspect) order by all limit 1"
    for source, one, other in database.connection.sql(found).fetchall():
        raise DataError(
            f"{files[source].name} has no column known to hold users, but {column!r} may "
            f"({one[:30]!r} and {other[:30]!r})\n"
            f"Pass --user-col {_quoted(column)}, or --user-col none if all rows are one person's."
        )


def _quoted(column: str) -> str:
    return column if re.fullmatch(r"[\w.:-]+", column) else repr(column)
