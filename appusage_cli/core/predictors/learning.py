"""Fitting what users share, from a seeded sample whose size does not grow with the log."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from appusage_cli.core.dataset.shards import Shard
from appusage_cli.core.events.launches import Launches, union
from appusage_cli.core.patterns.settings import Mining
from appusage_cli.core.predictors.population import POPULATION, fit_population
from appusage_cli.core.predictors.protocol import Weights
from appusage_cli.core.predictors.registry import predictor
from appusage_cli.core.util import seeds

EVENTS_READ = 400_000
SAMPLE_LAUNCHES = 100_000
LAUNCHES_PER_USER = 10_000


def with_weights(methods: Iterable[str]) -> list[str]:
    """What must be learned before the methods can run, the costliest first."""
    learned = [name for name in methods if predictor(name).fit]
    return [*reversed(learned), POPULATION] if learned else []


def sample_shards(shards: Sequence[Shard], seed: int) -> list[Shard]:
    order = sorted(range(len(shards)), key=lambda index: seeds.key(seed, "shard", str(index)))
    read_before = np.cumsum([0, *(shards[index].size for index in order)])
    return [shards[index] for index in sorted(order[: np.searchsorted(read_before, EVENTS_READ)])]


def learn(
    name: str, shards: Sequence[Shard], training: Callable[[Shard], Launches], mining: Mining
) -> Weights:
    """The weights of a method, or of `POPULATION`, from the shards' training launches."""
    parts = [training(shard).last(LAUNCHES_PER_USER).compact() for shard in shards]
    sample = _sample_users(union([_sample_users(p, mining.seed) for p in parts])[0], mining.seed)
    if name == POPULATION:
        return fit_population(sample)
    fit = predictor(name).fit
    return fit([sample], mining) if fit else {}


def _sample_users(launches: Launches, seed: int) -> Launches:
    sizes = np.diff(launches.first_launch)
    keys = np.array([seeds.key(seed, "sample", user) for user in launches.users], np.uint64)
    order = np.argsort(keys, kind="stable")
    order = order[sizes[order] > 0]
    taken_before = np.cumsum(sizes[order]) - sizes[order]
    return launches.of_users(np.sort(order[taken_before < SAMPLE_LAUNCHES]))
