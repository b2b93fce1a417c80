"""What to remove from a store."""

from dataclasses import dataclass

from appusage_cli.core.base.errors import require
from appusage_cli.core.logs.span import read_days, today


@dataclass(frozen=True)
class Forgetting:
    """Not declared as options: a variable left in the environment must never delete anything."""

    users: tuple[str, ...] = ()
    before: str | None = None

    def __post_init__(self) -> None:
        require(all(self.users), "--forget needs a user's id")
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
