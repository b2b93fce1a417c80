"""How much of which machines a job may use. No result depends on it."""

import os
import re
from dataclasses import dataclass

from appusage_cli.core.base.errors import require
from appusage_cli.core.base.settings import conform, option, parse_size

MB = 2**20
DEFAULT_MEMORY = 2048 * MB
# A worker's libraries, one shard, and the arrays that an analysis makes of it.
WORKER_MEMORY = 400 * MB
# Below this, DuckDB cannot hold one thread's buffers, however much it spills.
THREAD_MEMORY = 192 * MB


@dataclass(frozen=True)
class Resources:
    jobs: int | None = option(
        None, "Cores to use.  [default: all that --memory allows]", metavar="N"
    )
    memory: int | None = option(
        None, "Memory for all processes together.  [default: 2GB]", metavar="SIZE", parse=parse_size
    )
    scheduler: str | None = option(
        None, "Run on this Dask cluster; the log must be a store.", metavar="ADDRESS"
    )

    def __post_init__(self) -> None:
        conform(self)
        require(self.jobs is None or self.jobs >= 1, "--jobs must be at least 1")
        require(self.memory is None or self.memory >= MB, "--memory must be a size such as 4GB")
        if self.scheduler is not None:
            address = re.fullmatch(r"(?:(?:tcp|tls)://)?[^/\s]+:(\d{1,5})", self.scheduler)
            require(
                address and 0 < int(address[1]) < 2**16,
                f"--scheduler {self.scheduler!r} is not an address such as tcp://HOST:8786",
            )

    @property
    def processes(self) -> int:
        """How many workers to run. One share of the memory is left to the main process."""
        return self.jobs or max(1, min(_cores(), self._budget // WORKER_MEMORY - 1))

    @property
    def database_memory(self) -> int:
        """DuckDB's limit: half, since it does not count all that it allocates."""
        return max(self._budget // 2, THREAD_MEMORY)

    @property
    def database_threads(self) -> int:
        return min(self.jobs or _cores(), self.database_memory // THREAD_MEMORY)

    @property
    def _budget(self) -> int:
        return self.memory or DEFAULT_MEMORY


def _cores() -> int:
    """Those that this process may run on, which a batch system often narrows."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
