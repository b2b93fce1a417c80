"""Which ids are one person: by the log's link rows, and by `--user-map`."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from appusage_cli.core.database import Database
from appusage_cli.core.events.schema import INSTANT, LINK, MERGE, no_events, select_list
from appusage_cli.core.readers.name_files import read_ids
from appusage_cli.core.util.sql import identifier

FOREVER = 2**62
PERSON = 'coalesce(person, "user")'

# An id that is an account itself is never taken for a device, so two accounts do not merge. But an
# alias may link two ids backwards: of both directions, that to the id with more links holds.
SIGN_INS = f"""
with stated as ({{links}}),
links as (
    from stated where row_kind <> '{LINK}'
    union all
    select * exclude (ids) from (
        select *, count(distinct "user") over (partition by linked_user) as ids
        from stated where row_kind = '{LINK}')
    qualify linked_user = first(linked_user) over (
        partition by least("user", linked_user), greatest("user", linked_user)
        order by ids desc, {INSTANT} desc, linked_user)
),
sign_ins as (
    select "user" as id, linked_user as account, {INSTANT} as since, row_kind from links
    where row_kind <> '{MERGE}'
      and "user" not in (select linked_user from links where row_kind <> '{MERGE}')
    qualify row_kind <> '{LINK}' or row_number() over (partition by id order by since, account) = 1
)
select id, account, if(lag(id) over own is null, -{FOREVER}, since) as since,
       lead(since, 1, {FOREVER}) over own as until
from (from sign_ins qualify account is distinct from
      lag(account) over (partition by id order by since, account))
window own as (partition by id order by since, account)
"""

# A merge may name an anonymous id, which stands for its first account.
MERGES = f"""
with links as ({{links}})
select "user", coalesce(account, linked_user) as target,
       "user" in (select linked_user from links)
from links left join {{sign_ins}} on id = linked_user and since = -{FOREVER}
where row_kind = '{MERGE}' and "user" <> target
group by "user", target order by min({INSTANT}), "user", target
"""

# `rank` orders the events that one person has under several ids at one instant.
PEOPLE = f"""
select *, dense_rank() over (partition by person order by id) as rank from (
    select id, person, -{FOREVER} as since, {FOREVER} as until from {{merged}}
    union all
    select s.id, coalesce(person, account), since, until
    from {{sign_ins}} as s left join {{merged}} as m on m.id = account
    where s.id not in (select id from {{merged}}))
"""


class IdentityMap:
    """A table of the ids that belong to somebody else's, and from when until when."""

    def __init__(
        self,
        database: Database,
        links: str | None,
        user_map: Mapping[str, str],
        ignore_users: Path | None = None,
    ) -> None:
        """`links` selects link rows. The map overrules them."""
        self.database, links = database, links or no_events()
        self.ignored = database.table_of_texts(id=read_ids(ignore_users)) if ignore_users else None
        sign_ins = database.table_of(SIGN_INS.format(links=links))
        merges = database.connection.sql(MERGES.format(links=links, sign_ins=sign_ins)).fetchall()
        person = _merged([*((old, new, False) for old, new in user_map.items()), *merges])
        merged = database.table_of_texts(id=list(person), person=list(person.values()))
        self.table = database.table_of(PEOPLE.format(sign_ins=sign_ins, merged=merged))

    def linked(self, rows: str) -> str:
        """The `wanted` rows under their person's id. In a tie, the anonymous ones come first."""
        source = "source - coalesce(rank, 0) * 4294967296 as source"
        return f"""select rows.* replace ({PERSON} as "user", {source}) {self._joined(rows)}"""

    def wanted(self, rows: str) -> str:
        """The rows of which neither the id nor the person is in `--ignore-users`."""
        return f"select rows.* {self._joined(rows)}"

    def joins_ids(self, rows: str) -> bool:
        """Whether some person has rows under two ids at one instant."""
        return self.database.value(
            f"""select exists (select 1 {self._joined(rows)} group by hash({PERSON}, {INSTANT})
                               having min(hash("user")) < max(hash("user")))"""
        )

    def _joined(self, rows: str) -> str:
        joined = f"""from ({rows}) as rows left join {self.table}
                     on id = "user" and since <= {INSTANT} and {INSTANT} < until"""
        if not self.ignored:
            return joined
        return f"""{joined} where "user" not in (from {self.ignored})
                            and {PERSON} not in (from {self.ignored})"""


def map_as_links(database: Database, rows: str, user_map: Mapping[str, str]) -> str:
    """A link row for each id of the rows that the map names, for a store to keep.

    It has the time of the id's last row, so `--forget-before` erases the two together.
    """
    person = _merged((old, new, False) for old, new in user_map.items())
    table = database.table_of_texts(id=list(person), person=list(person.values()))
    clock = {name: identifier(name) for name in ("time", "utc_offset", "zone", "date_only")}
    columns = select_list(clock | {"user": "id", "row_kind": f"'{MERGE}'", "linked_user": "person"})
    named = f"""select *, "user" as id from ({rows}) union all
                select *, linked_user from ({rows}) where linked_user is not null"""
    return "from " + database.table_of(
        f"""select {columns}, source, position from ({named}) join {table} using (id)
            qualify 1 = row_number() over (
                partition by id order by {INSTANT} desc, source, position)"""
    )


def _merged(merges: Iterable[tuple[str, str, bool]]) -> dict[str, str]:
    """By id, the id that it ends up as, given each merge's id, target and whether the id is an
    account. Only an account can be merged twice: a device might join two strangers."""
    parent: dict[str, str] = {}

    def root(id: str) -> str:
        while id in parent:
            parent[id] = parent.get(parent[id], parent[id])
            id = parent[id]
        return id

    for id, target, is_account in merges:
        if is_account or id not in parent:
            old, new = root(id), root(target)
            if old != new:
                parent[old] = new
    return {id: root(id) for id in parent}
