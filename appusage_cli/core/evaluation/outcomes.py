"""How each query fared under one method."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from appusage_cli.core.predictors.ranking import Ranking
from appusage_cli.core.util.arrays import Floats, Ints


@dataclass(frozen=True)
class Outcomes:
    rank: Ints
    """From 1, and 0 for a miss."""
    switch_rank: Ints
    """The same, with the open app taken out of the list."""
    probability: Floats | None = None
    """What the method gave the launched app, if its scores are probabilities."""
    confidence: Floats | None = None
    """What it gave its first app."""

    @classmethod
    def of(cls, rank: Ints, open_app_rank: Ints, k: int) -> "Outcomes":
        switch_rank = rank - ((open_app_rank > 0) & (open_app_rank < rank))
        return cls(rank * (rank <= k), switch_rank * (switch_rank <= k))


def outcomes(
    rankings: Iterable[Ranking], answer: Ints, k: int, switches: bool, probabilities: bool
) -> Outcomes:
    rank, open_app_rank = np.zeros((2, len(answer)), np.int64)
    probability, confidence = np.zeros((2, len(answer)))
    for ranking in rankings:
        block, launched = ranking.queries, answer[ranking.queries]
        rank[block] = ranking.rank_of(launched)
        open_app_rank[block] = ranking.rank_of(ranking.open_app)
        if probabilities:
            served = ranking.without_open_app() if switches else ranking
            probability[block] = served.probability_of(launched)
            confidence[block] = served.lists.score[:, 0]
    ranked = Outcomes.of(rank, open_app_rank, k)
    return (
        replace(ranked, probability=probability, confidence=confidence) if probabilities else ranked
    )
