"""Running one function over many shards."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from appusage_cli.core.base.feedback import progress
from appusage_cli.core.base.resources import Resources

Task = TypeVar("Task")
Result = TypeVar("Result")


class Workers:
    def map(
        self, work: Callable[[Task], Result], tasks: Sequence[Task], label: str
    ) -> Iterator[Result]:
        """Yield each task's result, in the tasks' order. All three must pickle."""
        with progress(label) as report:
            for done, task in enumerate(tasks, 1):
                yield work(task)
                report(done / len(tasks))


@contextmanager
def start_workers(resources: Resources) -> Iterator[Workers]:
    yield Workers()
