"""`--forget` and `--forget-before`: erasing rows from a store, and keeping them out."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from appusage_cli.core.dataset.exclusion import Exclusion, share_a_user
from appusage_cli.core.events.schema import IS_LINK, no_events
from appusage_cli.core.store import receipts
from appusage_cli.core.store.forgetting import Forgotten
from appusage_cli.core.store.revision import Revision
from appusage_cli.core.store.segment import SHOWN, Part, Segment
from appusage_cli.core.store.settings import Forgetting
from appusage_cli.core.store.store import Store
from appusage_cli.core.util.clock import DAY, midnight
from appusage_cli.core.util.errors import require
from appusage_cli.core.util.feedback import note, warn
from appusage_cli.core.util.sql import literal, union_all

ERASABLE = *SHOWN, Part.VERSIONS


def forget(
    revision: Revision,
    asked: Forgetting,
    merged: Sequence[Store] = (),
    arriving: str = no_events(),
    recheck: bool = False,
) -> str:
    """Erase what is asked for, and what the `merged` stores forgot. Give SQL for those of the
    `arriving` rows that may go in. `recheck` is for a store that has lost some links."""
    old, database = revision.store, revision.database
    forgotten = old.forgotten.joined(Forgotten(asked.first_day_kept(old.schema.zone)))
    for store in merged:
        _check_merged_days(revision, forgotten, store)
    for store in merged:
        forgotten = forgotten.joined(store.forgotten)
    if not (forgotten or asked.users):
        return arriving
    _report_unknown(revision, asked.users, arriving)
    links = None
    if "linked_user" in old.schema.fields:
        stored_links = revision.select(old.of_part(Part.LINKS))
        links = union_all([stored_links, f"from ({arriving}) where {IS_LINK}"])
    # The store's own users are looked at only if some may have to go.
    exclusion = Exclusion(database, forgotten, arriving, links, asked.users)
    people = replace(exclusion.forgotten, before=old.forgotten.before, erasing=[])
    if people != old.forgotten or (recheck and people.links):
        segments = old.of_part(*ERASABLE)
        rows = union_all([arriving, revision.select(segments)])
        exclusion = Exclusion(database, exclusion.forgotten, rows, links)
        _erase(revision, segments, exclusion.test)
        ingests = [replace(e, files=people.redacted(e.files)) for e in old.manifest.ingests]
        revision.update(ingests=tuple(ingests))
    elif forgotten.before and (forgotten.before != old.forgotten.before or not old.settled):
        # A file that was written before the store had its zone is off by up to a day.
        end = midnight(date.fromisoformat(forgotten.before)) + DAY
        early = [segment for segment in old.of_part(*ERASABLE) if segment.clock.start < end]
        _erase(revision, early, forgotten.is_expired())
    revision.update(forgotten=replace(exclusion.forgotten, erasing=[]))
    if erased := old.launch_count - revision.store.launch_count:
        events = "event" if erased == 1 else "events"
        revision.notes.append(f"erased {erased:,} {events} from {old.folder}")
    if kept_out := database.value(f"select count(*) from ({arriving}) where {exclusion.test}"):
        revision.notes.append(
            f"ignored {kept_out:,} of the rows, which the store was told to forget"
        )
    return f"from ({arriving}) where not {exclusion.test}" if kept_out else arriving


def _erase(revision: Revision, segments: Sequence[Segment], test: str) -> None:
    doomed = revision.table(
        f"select position as id from ({revision.select(segments)}) where {test}",
        sum(segment.rows for segment in segments),
    )
    revision.remove(f"from {doomed}", *ERASABLE)
    receipts.drop_rows(revision, f"from {doomed}")


def _check_merged_days(revision: Revision, forgotten: Forgotten, merged: Store) -> None:
    """Taking in a store of other people must not cost this one its early events unasked."""
    store, day = revision.store, merged.forgotten.before
    if not day or day <= (forgotten.before or ""):
        return
    start = midnight(date.fromisoformat(day))
    if any(segment.rows and segment.clock.start < start for segment in store.launches):
        require(
            share_a_user(revision.database, store, merged),
            f"{merged.folder} has forgotten the days before {day}, and {store.folder} would too; "
            f"add --forget-before {day} to erase them there, or keep the stores apart",
        )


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
