"""What `predict` is asked."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from appusage_cli.core.model.moments import moments
from appusage_cli.core.predictors.registry import METHODS, check_method
from appusage_cli.core.util.errors import require
from appusage_cli.core.util.settings import check_types, option


@dataclass(frozen=True)
class Question:
    users: tuple[str, ...] = option(
        (), "For this user; may be repeated.  [default: all]", flag="--user", metavar="ID"
    )
    at: tuple[str, ...] = option(
        (),
        "'2025-06-02 08:00', 'tomorrow 08:00' or a range START..END, on the user's clock; "
        "may be repeated.  [default: now]",
        metavar="TIME",
    )
    step: timedelta | None = option(None, "The step of a range or a whole day.  [default: 1h]")
    k: int = option(5, "How many apps to list.", flag="-k")
    method: str | None = option(
        None,
        f"One of {', '.join(METHODS)}.  [default: habit, or blend with --recent or --after]",
        metavar="NAME",
        parse=str.lower,
    )
    recent: tuple[Path, ...] = option((), "Launches since the patterns were mined.", metavar="LOG")
    after: tuple[str, ...] = option(
        (), "Suppose that this app was just opened; repeat it, oldest first.", metavar="APP"
    )
    switches: bool = option(False, "Leave out the app that is already open.")
    candidates: Path | None = option(
        None, "List only the apps in this file, one a line.", metavar="FILE"
    )
    population: bool = option(False, "Give an unknown user the apps of people in general.")
    explain: bool = option(False, "Say why each app is listed.")

    def __post_init__(self) -> None:
        check_types(self)
        require(self.k >= 1, "-k must be at least 1")
        require(self.step is None or self.step >= timedelta(seconds=1), "--step must be 1s or more")
        require(self.at or not self.step, "--step needs a day or a range in --at")
        check_method(self.chosen_method)
        times = moments(self.at, self.step, UTC, datetime.now(UTC))
        require(len(times) == 1 or not self.after, "--after needs a single time in --at")

    @property
    def chosen_method(self) -> str:
        return self.method or ("blend" if self.recent or self.after else "habit")
