"""Which rows are those of forgotten people and days, under whichever ids they come."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from appusage_cli.core.database import Database
from appusage_cli.core.dataset.people import FOREVER, IdentityMap
from appusage_cli.core.events.schema import INSTANT, MERGE, SIGN_IN
from appusage_cli.core.store.forgetting import Forgotten
from appusage_cli.core.store.store import Store
from appusage_cli.core.util.sql import literal, sql_list, union_all

# The account that stands for every forgotten one. No reader gives an empty id.
NOBODY = "''"
FOR_GOOD = f"since = -{FOREVER} and until = {FOREVER}"

# What must be remembered of the links to forgotten accounts. Of a run of sign-ins, the first and
# the last are enough to tell which events of a shared device are whose.
LINKS_TO_KEEP = f"""
select "user", row_kind, 0 from ({{links}})
where row_kind <> '{SIGN_IN}' and "user" in ({{ids}}) and linked_user in ({{ids}})
union
select "user", row_kind, instant from (
    select distinct "user", row_kind, {INSTANT} as instant, linked_user in ({{ids}}) as gone
    from ({{links}}) where row_kind = '{SIGN_IN}')
window own as (partition by "user" order by instant, gone)
qualify gone and not (lag(gone, 1, false) over own and lead(gone, 1, false) over own)
"""


class Exclusion:
    """Rows that must stay out. `forgotten` is what a store must remember of them, so that they stay
    out when their links are erased too."""

    def __init__(
        self,
        database: Database,
        forgotten: Forgotten,
        rows: str,
        links: str | None,
        named: Collection[str] = (),
    ) -> None:
        """It holds for the users of `rows` and of `links`. The ids that are `named` now take their
        accounts with them, unless they are shared."""
        self.database, self.forgotten = database, forgotten.with_users(named)
        self.test = forgotten.is_expired()
        if not self.forgotten.hashes:
            return
        users = [f'select "user" from ({rows})']
        if links:
            users.append(f'select unnest(["user", linked_user]) as "user" from ({links})')
        known = database.table_of(f'select distinct "user" from ({union_all(users)})')
        ids = f'select "user" from {known} where {self.forgotten.is_listed()}'
        if links or forgotten.links:
            self._follow_links(known, ids, links, named)
        else:
            self.test = f'({self.test} or "user" in (from {database.table_of(ids)}))'

    def barred(self, rows: str) -> str:
        return f"from ({rows}) as rows where {self.test}"

    def allowed(self, rows: str) -> str:
        return f"from ({rows}) as rows where not ({self.test})"

    def _follow_links(
        self, known: str, listed: str, links: str | None, named: Collection[str]
    ) -> None:
        database = self.database
        remembered = database.table_of(self.forgotten.links_of(known))
        old_links = f"""select "user", {NOBODY} as linked_user, row_kind, 0 as utc_offset,
                               make_timestamp(instant) as "time" from {remembered}"""
        links = union_all(filter(None, [links, old_links]))
        people = IdentityMap(database, links, {}).table
        merges = IdentityMap(database, f"from ({links}) where row_kind = '{MERGE}'", {}).table
        listed = database.table_of(f"{listed} union select {NOBODY}")
        persons = f"""from {listed}
                      union select person from {merges} where id in (from {listed})
                      union select person from {people}
                            where {FOR_GOOD} and list_contains({sql_list(named)}, id)"""
        spans = database.table_of(f"from {people} where person in ({persons})")
        ids = (
            f"from {database.table_of(f'{persons} union select id from {spans} where {FOR_GOOD}')}"
        )
        self.test = f"""({self.test} or "user" in ({ids}) or coalesce(linked_user in ({ids}), false)
            or exists (from {spans} as span where span.id = rows."user"
                       and span.since <= {INSTANT} and {INSTANT} < span.until))"""
        # A device is not forgotten itself, since somebody else may sign in on it.
        accounts = f"""select linked_user from ({links}) where linked_user in ({ids})
                       except select {NOBODY}"""
        outdated = {entry for (entry,) in self._fetch(f"select entry from {remembered}")}
        kept = {
            salt: [e for e in old if e not in outdated]
            for salt, old in self.forgotten.links.items()
        }
        self.forgotten = (
            replace(self.forgotten, links=kept)
            .with_users([user for (user,) in self._fetch(accounts)])
            .with_links(self._fetch(LINKS_TO_KEEP.format(links=links, ids=ids)))
        )

    def _fetch(self, query: str) -> list[Any]:
        return self.database.connection.sql(query).fetchall()


def share_a_user(database: Database, one: Store, other: Store) -> bool:
    """Stores that do not are about other people, and one's forgotten days are not the other's."""
    users = (f'(select "user" from ({s.select(s.launches, s.schema)}))' for s in (one, other))
    return database.value(f"select exists ({' intersect '.join(users)})")


def forgotten_by_any(
    database: Database, stores: Sequence[Store], rows: str, links: str | None
) -> Exclusion:
    """The rows of a call's logs that one of its stores has forgotten. Their `source` numbers the
    stores, and then the files."""
    forgotten, tests = Forgotten(), []
    for store in stores:
        forgotten = forgotten.joined(store.forgotten)
        if day := store.forgotten.before:
            apart = [
                source
                for source, other in enumerate(stores)
                if (other.forgotten.before or "") < day and not share_a_user(database, store, other)
            ]
            tests.append(f'("time" < {literal(day)}::timestamp and source not in {apart or [-1]})')
    exclusion = Exclusion(database, replace(forgotten, before=None), rows, links)
    exclusion.test = " or ".join([*tests, exclusion.test])
    return exclusion
