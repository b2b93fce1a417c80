"""`--sweep NAME=V1,V2`: one parameter, and the values to try."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from datetime import timedelta
from itertools import permutations
from typing import Any

from appusage_cli.core.patterns.settings import Mining
from appusage_cli.core.predictors.settings import Rounds
from appusage_cli.core.util.errors import SettingError, require, unknown
from appusage_cli.core.util.settings import format_duration

MOST_VALUES = 50
USUAL_VALUES = {
    "bucket": "10,30,60,120,240",
    "clus": "5,10,20,50,100",
    "var": "0,10,50,100,200",
    "pv": "0.1,0.2,0.4,0.6,0.8,1",
    "df": "0.1,0.3,0.5,0.7,0.9",
    "order": ",".join(map("".join, permutations("PTG"))),
    "merge-gap": "0,10,60,300",
}


@dataclass(frozen=True)
class Sweep:
    name: str
    values: tuple[Any, ...]

    @classmethod
    def parse(cls, text: str) -> "Sweep":
        name, _, listed = (part.strip() for part in text.partition("="))
        name = name.lower().replace("_", "-")
        if name not in USUAL_VALUES:
            raise SettingError(unknown("parameter", name, USUAL_VALUES))
        spellings = [value.strip() for value in (listed or USUAL_VALUES[name]).split(",")]
        try:
            values = tuple(dict.fromkeys(map(_parser(name), spellings)))
        except ValueError as error:
            raise SettingError(f"cannot read the values in {text!r}: {error}") from None
        require(len(values) <= MOST_VALUES, f"a sweep takes at most {MOST_VALUES} values")
        return cls(name, values)

    def __str__(self) -> str:
        return f"{self.name}={','.join(map(label, self.values))}"

    def applied(self, value: Any, mining: Mining, rounds: Rounds) -> tuple[Mining, Rounds]:
        change = {self.name.replace("-", "_"): value}
        if hasattr(rounds, *change):
            return mining, replace(rounds, **change)
        return replace(mining, **change), rounds


def label(value: Any) -> str:
    if isinstance(value, timedelta):
        return format_duration(value)
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def _parser(name: str) -> Callable[[str], Any]:
    """A value is spelled as it is for its own option."""
    declared = {field.name: field for field in (*fields(Mining), *fields(Rounds))}
    return declared[name.replace("-", "_")].metadata["option"].parse or float
