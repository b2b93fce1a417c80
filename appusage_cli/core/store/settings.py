"""What a call says about a store, checked before any work."""

from dataclasses import dataclass

from appusage_cli.core.storage import is_utf8
from appusage_cli.core.util.clock import read_days, today
from appusage_cli.core.util.errors import require


@dataclass(frozen=True)
class Forgetting:
    """Not declared as options: a variable left in the environment must never delete anything."""

    users: tuple[str, ...] = ()
    before: str | None = None

    def __post_init__(self) -> None:
        for user in self.users:
            require(user and is_utf8(user), f"--forget {user!r} is not a user's id")
        self.first_day_kept(None)

    def __bool__(self) -> bool:
        return bool(self.users or self.before)

    def first_day_kept(self, zone: str | None) -> str | None:
        if self.before is None:
            return None
        day = read_days("--forget-before", self.before, zone)[0]
        # A slip in the year would erase everything, and then keep new events out.
        require((day - today(zone)).days <= 1, f"--forget-before {day} is in the future")
        return day.isoformat()
