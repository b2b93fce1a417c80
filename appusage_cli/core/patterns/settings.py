"""The parameters of pattern mining."""

from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from appusage_cli.core.base.settings import option, parse_duration


@dataclass(frozen=True)
class Mining:
    merge_gap: timedelta = option(
        timedelta(seconds=60),
        "A row that repeats the last app within this time is the same launch.",
        parse=partial(parse_duration, bare_unit="s"),
    )
    bucket: timedelta = option(
        timedelta(minutes=60),
        "Size of a temporal-frequency bucket.",
        parse=partial(parse_duration, bare_unit="m"),
    )
    seed: int = option(0, "Seed of every random choice.", metavar="N")
