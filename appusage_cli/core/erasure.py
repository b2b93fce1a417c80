"""`--forget` and `--forget-before`: erasing rows from a store, and keeping them out."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from appusage_cli.core.events.schema import no_events
from appusage_cli.core.store import receipts
from appusage_cli.core.store.forgetting import Forgotten
from appusage_cli.core.store.revision import Revision
from appusage_cli.core.store.segment import SHOWN, Part
from appusage_cli.core.store.settings import Forgetting
from appusage_cli.core.store.store import Store
from appusage_cli.core.util.clock import DAY, midnight
from appusage_cli.core.util.feedback import note, warn
from appusage_cli.core.util.sql import literal, union_all


def forget(
    revision: Revision,
    asked: Forgetting,
    merged: Sequence[Store] = (),
    arriving: str = no_events(),
) -> str:
    """Erase what is asked for, and what the `merged` stores forgot. Give SQL for those of the
    `arriving` rows that may go in."""
    old = revision.store
    forgotten = old.forgotten.with_users(asked.users)
    forgotten = forgotten.joined(Forgotten(asked.first_day_kept(old.schema.zone)))
    for store in merged:
        forgotten = forgotten.joined(store.forgotten)
    _report_unknown(revision, asked.users, arriving)
    _erase(revision, forgotten)
    if erased := old.launch_count - revision.store.launch_count:
        revision.notes.append(
            f"erased {erased:,} {'event' if erased == 1 else 'events'} from {old.folder}"
        )
    barred = forgotten.is_barred(arriving)
    if kept_out := revision.database.value(f"select count(*) from ({arriving}) where {barred}"):
        revision.notes.append(
            f"ignored {kept_out:,} of the rows, which the store was told to forget"
        )
    return f"from ({arriving}) where not {barred}" if kept_out else arriving


def _erase(revision: Revision, forgotten: Forgotten) -> None:
    old, parts = revision.store, (*SHOWN, Part.VERSIONS)
    if forgotten == old.forgotten and old.settled:
        return
    segments = old.of_part(*parts)
    if forgotten.hashes != old.forgotten.hashes or old.forgotten.erasing:
        ingests = [replace(e, files=forgotten.redacted(e.files)) for e in old.manifest.ingests]
        revision.update(ingests=tuple(ingests))
    else:
        # A file that was written before the store had its zone is off by up to a day.
        end = midnight(date.fromisoformat(forgotten.before or "1000-01-01")) + DAY
        segments = [segment for segment in segments if segment.clock.start < end]
    rows = revision.select(segments)
    doomed = revision.table(
        f"select position as id from ({rows}) where {forgotten.is_barred(rows)}",
        sum(segment.rows for segment in segments),
    )
    revision.remove(f"from {doomed}", *parts)
    receipts.drop_rows(revision, f"from {doomed}")
    revision.update(forgotten=replace(forgotten, erasing=[]))


def _report_unknown(revision: Revision, users: Sequence[str], arriving: str) -> None:
    """A slip in an id would leave a person's events in place, so `--quiet` does not hide this."""
    if not users:
        return
    store = revision.store
    rows = union_all([revision.select(store.of_part(*SHOWN)), arriving])
    alike = revision.database.connection.sql(
        f"""select name from (select distinct unnest(["user", linked_user]) as name from ({rows}))
            where lower(name) in ({", ".join(f"lower({literal(user)})" for user in users)})"""
    ).fetchall()
    names, earlier = {name for (name,) in alike}, store.forgotten.among(users)
    for user in sorted(set(users) - names):
        if user in earlier:
            note(f"{store.folder} has already forgotten {user!r}")
            continue
        near = [repr(name) for name in sorted(names) if name.lower() == user.lower()]
        hint = f"; did you mean {' or '.join(near)}?" if near else ""
        warn(f"{store.folder} has no events of {user!r}, who will be kept out all the same{hint}")
