"""What `evaluate` is asked."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Literal

from appusage_cli.core.evaluation.sweep import USUAL_VALUES, Sweep
from appusage_cli.core.predictors.registry import METHODS, check_method
from appusage_cli.core.tables import check_format
from appusage_cli.core.util.errors import SettingError, require
from appusage_cli.core.util.settings import check_types, option

Feature = Literal["periodic", "temporal", "global"]
MOST_KS = 100


def parse_time(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text.strip())
    except ValueError:
        raise SettingError(
            f"{text!r} is not a time such as 2025-06-02 or 2025-06-02T08:00"
        ) from None


@dataclass(frozen=True)
class Evaluation:
    methods: tuple[str, ...] = option(
        (),
        f"One of {', '.join(METHODS)}; may be repeated.  [default: all]",
        flag="--method",
        metavar="NAME",
        parse=str.lower,
    )
    k: tuple[int, ...] = option((1, 3, 5, 7, 10), "A list's length; may be repeated.", flag="-k")
    switches: bool = option(False, "Leave out the open app, and ask only about other launches.")
    session_gap: timedelta = option(
        timedelta(minutes=5), "A launch this long after the last one starts a session."
    )
    per_user: bool = option(False, "Give the figures of each user.")
    queries: Path | None = option(None, "Write each query's rank to this file.", metavar="FILE")

    def __post_init__(self) -> None:
        check_types(self)
        check_format("--queries", self.queries)
        for name in self.methods:
            check_method(name)
        require(self.k and min(self.k) >= 1, "-k must be at least 1")
        require(max(self.k) < 2**31, "-k is too large")
        require(len(self.k) <= MOST_KS, f"-k can be given at most {MOST_KS} times")

    @property
    def ks(self) -> list[int]:
        return sorted(set(self.k))


@dataclass(frozen=True)
class Split:
    train: float = option(0.6, "The share of each user's launches that trains.", metavar="SHARE")
    split_at: datetime | None = option(
        None, "Train on all launches before this time instead.", metavar="TIME", parse=parse_time
    )
    test_users: str | None = option(
        None, "Train nothing on these users: a share such as 20%, or ids A,B.", metavar="WHO"
    )

    def __post_init__(self) -> None:
        check_types(self)
        require(0 < self.train < 1, "--train must lie strictly between 0 and 1")
        require(
            self.test_share is None or 0 < self.test_share < 1, "--test-users must be under 100%"
        )

    @property
    def test_share(self) -> float | None:
        if match := re.fullmatch(r"(0?\.\d+)|(\d+(?:\.\d+)?) ?%", self.test_users or ""):
            return float(match[1]) if match[1] else float(match[2]) / 100
        return None


@dataclass(frozen=True)
class Experiment:
    sweep: Sweep | None = option(
        None,
        f"Try several values of {', '.join(USUAL_VALUES)}.",
        metavar="NAME=V1,V2",
        parse=Sweep.parse,
    )
    synthetic: Feature | None = option(
        None, "Mix in apps that are only periodic, temporal or global.", metavar="FEATURE"
    )
    export_queries: Path | None = option(
        None, "Write the training launches and the queries, for your own model.", metavar="FILE"
    )
    external: tuple[Path, ...] = option(
        (), "Score your own model's rankings of those queries too.", metavar="FILE"
    )

    def __post_init__(self) -> None:
        check_types(self)
        check_format("--export-queries", self.export_queries)
        renumbers = self.sweep and self.sweep.name == "merge-gap"
        require(
            not renumbers or not (self.external or self.export_queries or self.synthetic),
            "--sweep merge-gap changes the queries, so it goes with none of "
            "--external, --export-queries and --synthetic",
        )
