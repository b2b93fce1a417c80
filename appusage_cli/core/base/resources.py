"""How much of which machines a job may use. No result depends on it."""

from dataclasses import dataclass

from appusage_cli.core.base.errors import require
from appusage_cli.core.base.settings import option, parse_size


@dataclass(frozen=True)
class Resources:
    jobs: int | None = option(None, "Cores to use.  [default: all]", metavar="N")
    memory: int | None = option(
        None, "Memory for sorting and counting.", metavar="SIZE", parse=parse_size
    )
    scheduler: str | None = option(None, "Run on this Dask cluster.", metavar="ADDRESS")

    def __post_init__(self) -> None:
        require(self.jobs is None or self.jobs >= 1, "--jobs must be at least 1")
