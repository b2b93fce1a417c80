"""The command that makes a result again.

It is spelled from the settings that were in force, so it holds those that came from variables too.
"""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from datetime import timedelta
from typing import Any

from appusage_cli.core.base.settings import format_duration
from appusage_cli.report.display import Display


@dataclass(frozen=True)
class Recipe:
    command: str
    logs: Sequence[str]
    settings: Sequence[Any]
    """Instances of settings dataclasses."""

    def line(self) -> str:
        words = ["appusage", self.command, *self.logs]
        for flag, values, is_default in self._options():
            for value in () if is_default else values:
                words += [flag] if value is True else [flag, _spelled(value)]
        return shlex.join([*words, "--report", "report.html"])

    def table(self) -> Display:
        rows = [
            [flag, ", ".join(map(_spelled, values)), "default" if is_default else "given"]
            for flag, values, is_default in self._options()
            if values
        ]
        return Display("Settings in force", ["option", "value", "source"], rows, "lll")

    def _options(self) -> Iterator[tuple[str, tuple[Any, ...], bool]]:
        for settings in self.settings:
            for field in fields(settings):
                if declared := field.metadata.get("option"):
                    value = getattr(settings, field.name)
                    unset = value is None or value is False
                    values = value if isinstance(value, tuple) else () if unset else (value,)
                    flag = declared.flag or "--" + field.name.replace("_", "-")
                    yield flag, values, value == field.default


def _spelled(value: Any) -> str:
    if isinstance(value, timedelta):
        return format_duration(value)
    return "on" if value is True else str(value)
