"""How many cases had each value and each outcome. Every measure follows from that exactly, and it
stays small however many users there are."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from appusage_cli.core.retention.score.learning import STEPS
from appusage_cli.core.util.arrays import Bools, Ints, run_starts

CLASSIFIERS = ("tcw", "split", "active-days", "score")
RANKINGS = (*CLASSIFIERS, "absent")
"""The last is the score of the members who were not active in the period."""

# Group, ranking, turn and value in one number that sorts in that order.
SHAPE = (2**28, len(RANKINGS), 2**17, STEPS)


class Counted(NamedTuple):
    """One group under one ranking, in order of turn and value."""

    turn: Ints
    value: Ints
    cases: Ints
    returned: Ints


@dataclass
class Tally:
    parts: list[Ints] = field(default_factory=list)
    """Each holds three rows: keys, their cases, and how many of those returned."""

    def count(self, ranking: str, turn: int, group: Ints, value: Ints, back: Bools) -> None:
        keys = np.ravel_multi_index((group, RANKINGS.index(ranking), turn, value), SHAPE)
        self.parts.append(_merged([np.stack([keys, np.ones_like(keys), back])]))

    def add(self, other: Self) -> None:
        self.parts += other.parts
        sizes = [part.shape[1] for part in self.parts]
        # Merging only when the size has doubled keeps the work in proportion.
        if sizes and sum(sizes) > 2 * sizes[0]:
            self.parts = [_merged(self.parts)]

    def groups(self) -> Iterator[tuple[int, dict[str, Counted]]]:
        keys, cases, returned = _merged([np.zeros((3, 0), np.int64), *self.parts])
        group, ranking, turn, value = np.unravel_index(keys, SHAPE)
        for rows in filter(len, np.split(np.arange(len(keys)), np.flatnonzero(run_starts(group)))):
            own = {name: rows[ranking[rows] == index] for index, name in enumerate(RANKINGS)}
            yield (
                int(group[rows[0]]),
                {
                    name: Counted(turn[r], value[r], cases[r], returned[r])
                    for name, r in own.items()
                },
            )


def _merged(parts: list[Ints]) -> Ints:
    rows = np.hstack(parts)
    rows = rows[:, np.argsort(rows[0], kind="stable")]
    starts = np.flatnonzero(run_starts(rows[0]))
    return np.vstack([rows[0, starts], np.add.reduceat(rows[1:], starts, axis=1)])
