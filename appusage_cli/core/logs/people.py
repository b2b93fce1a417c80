"""Getting launches out of shards: everyone's, or those of some users."""

from collections.abc import Collection, Sequence
from datetime import timedelta

from appusage_cli.core.base.errors import DataError, SettingError, unknown
from appusage_cli.core.base.files import PathLike
from appusage_cli.core.logs.launches import Launches, union
from appusage_cli.core.logs.log import Shard

# Near names are looked for in this many shards, so that a slip costs no pass over a huge log.
SHARDS_TO_SUGGEST_FROM = 8


def require_events(shards: Sequence[Shard], logs: Sequence[PathLike]) -> None:
    if not shards:
        others = " or the other logs" if len(logs) > 1 else ""
        raise DataError(f"there are no launches to analyse in {logs[0]}{others}")


def read_launches(merge_gap: timedelta, shard: Shard) -> Launches:
    return Launches.from_events(shard.events()).merged(merge_gap)


def users_in(shard: Shard) -> list[str]:
    return shard.events()["user"].unique().to_pylist()


def narrowed(shards: Sequence[Shard], users: Collection[str]) -> list[Shard]:
    """The shards that may hold any of the users, cut down to them."""
    inside = [(s, sorted(u for u in users if s.first_user <= u <= s.last_user)) for s in shards]
    return [shard.only(names) for shard, names in inside if names]


def launches_of(shards: Sequence[Shard], users: Collection[str]) -> Launches:
    """Unmerged. Every one of the users must be in the log."""
    found = union([Launches.from_events(s.events()) for s in narrowed(shards, set(users))])[0]
    for user in sorted(set(users) - set(found.users)):
        nearest = sorted(shards, key=lambda s: not s.first_user <= user <= s.last_user)
        known = [name for shard in nearest[:SHARDS_TO_SUGGEST_FROM] for name in users_in(shard)]
        raise SettingError(unknown("user", user, known))
    return found
