"""A result as a reader meets it. All text is plain: whoever sets it escapes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from appusage_cli.report.display import Display
from appusage_cli.report.plots.sheet import Picture


@dataclass(frozen=True)
class Section:
    heading: str
    findings: Sequence[str] = ()
    """Sentences that are computed from the figures."""
    pictures: Sequence[Picture] = ()
    tables: Sequence[Display] = ()
    headlines: Mapping[str, str] = field(default_factory=dict)
    """A few figures to set large, by their meaning."""


@dataclass(frozen=True)
class Story:
    title: str
    subtitle: str
    sections: Sequence[Section]
    plot: Sequence[Picture]
    """What `--plot` draws."""


def listed(parts: Sequence[str]) -> str:
    """`a`, `a and b`, `a, b and c`."""
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
