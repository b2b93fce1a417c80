"""Notes and progress. The core never prints: whoever calls it decides what is shown."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

LOGGER = logging.getLogger("appusage")

ReportShare = Callable[[float], None]


@contextmanager
def _no_meter(label: str) -> Iterator[ReportShare]:
    yield lambda share: None


meter: ContextVar[Callable[[str], AbstractContextManager[ReportShare]]] = ContextVar(
    "meter", default=_no_meter
)


def note(message: str) -> None:
    """Tell the user something that is neither a result nor an error."""
    LOGGER.warning("%s", message)


def warn(message: str) -> None:
    """A note that `--quiet` lets through, since the call may not have done what was meant."""
    LOGGER.error("%s", message)


def progress(label: str) -> AbstractContextManager[ReportShare]:
    """Open a step of long work; call what it yields with the share that is done, 0 to 1."""
    return meter.get()(label)
