"""Running one function over many shards: in a loop, a pool of processes or on a cluster."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import Any, TypeVar

from appusage_cli.core.base.feedback import progress
from appusage_cli.core.base.resources import Resources

Task = TypeVar("Task")
Result = TypeVar("Result")

Run = Callable[[Callable[[Any], Any], Sequence[Any]], Generator[Any, None, None]]


def _loop(work: Callable[[Task], Result], tasks: Sequence[Task]) -> Generator[Result, None, None]:
    for task in tasks:
        yield work(task)


class Workers:
    def __init__(self, run: Run = _loop) -> None:
        self._run = run
        self._maps = ExitStack()

    def map(
        self, work: Callable[[Task], Result], tasks: Sequence[Task], label: str
    ) -> Iterator[Result]:
        """Yield each task's result, in the tasks' order. All three must pickle."""
        return self._maps.enter_context(closing(self._reported(work, tasks, label)))

    def close(self) -> None:
        """Stop the maps that were not read to their end."""
        self._maps.close()

    def _reported(
        self, work: Callable[[Task], Result], tasks: Sequence[Task], label: str
    ) -> Generator[Result, None, None]:
        with progress(label) as report, closing(self._run(work, tasks)) as results:
            for done, result in enumerate(results, 1):
                report(done / len(tasks))
                yield result


@contextmanager
def start_workers(resources: Resources) -> Iterator[Workers]:
    with ExitStack() as stack:
        run: Run = _loop
        if resources.scheduler:
            from appusage_cli.core.base.cluster import connect

            run = stack.enter_context(connect(resources.scheduler)).run
        elif resources.processes > 1:
            from appusage_cli.core.base.pool import Pool

            run = Pool(resources.processes).run
        yield stack.enter_context(closing(Workers(run)))
