"""Train the weights that `blend` starts from, and write them into the package.

They learn from the first 60% of each user's launches in the given logs, and from altered copies
that stand for other kinds of log. MethodRun it after any change to the signals:

    python -m benchmarks.blend_prior ../shared/data/{vizhabits.csv,desktop.parquet} \\
        sample_data/phones.csv
"""

import argparse
import json
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import numpy as np

from appusage_cli.core.dataset.dataset import Dataset
from appusage_cli.core.events.launches import Launches, union
from appusage_cli.core.patterns.settings import Mining
from appusage_cli.core.predictors.blend.network import PRIOR, Network
from appusage_cli.core.predictors.blend.training import BATCH, TrainingExamples, examples, train
from appusage_cli.core.util.arrays import offsets, run_starts
from appusage_cli.core.util.clock import DAY, HOUR, MINUTE, SECOND

HIDDEN, PASSES, RATE = 40, 3, 0.006
EXAMPLES_PER_LOG, EXAMPLES_PER_COPY = 16_000, 2_000
MERGE_GAP, UNMERGED = Mining().merge_gap, timedelta(0)


def training_launches(path: Path) -> Launches:
    with Dataset([path]) as dataset:
        shards = dataset.shards()
        log = union([Launches.from_events(shard.events()) for shard in shards])[0].merged(MERGE_GAP)
    return log.where(log.position < (np.diff(log.first_launch) * 6 // 10)[log.user])


def copies(log: Launches, random: np.random.Generator) -> Iterator[tuple[Launches, timedelta]]:
    """Altered logs, each with its merge gap."""
    for unit in MINUTE, HOUR, DAY:
        coarse = replace(log, wall=log.wall // unit * unit, instant=log.instant // unit * unit)
        yield coarse.merged(MERGE_GAP), MERGE_GAP
    for length in 12, 60, 300:
        yield as_newcomers(log, length), MERGE_GAP
    yield log.where(random.random(len(log)) < 0.3).merged(MERGE_GAP), MERGE_GAP
    yield log.where(run_starts(log.instant // (20 * MINUTE))).merged(MERGE_GAP), MERGE_GAP
    yield log.where(run_starts(log.series)), MERGE_GAP
    shuffled = replace(log, series=log.series[np.lexsort((random.random(len(log)), log.user))])
    yield shuffled.merged(MERGE_GAP), MERGE_GAP
    yield as_newcomers(shuffled, 100).merged(MERGE_GAP), MERGE_GAP
    echoed = log.where(np.repeat(np.arange(len(log)), random.geometric(0.7, len(log))))
    delay = echoed.position * SECOND
    yield replace(echoed, wall=echoed.wall + delay, instant=echoed.instant + delay), UNMERGED


def as_newcomers(log: Launches, length: int) -> Launches:
    """Every run of `length` launches as a user of its own."""
    user = np.cumsum(log.position % length == 0) - 1
    pairs, series = np.unique(user * len(log.apps) + log.series, return_inverse=True)
    owner, origin = np.divmod(pairs, len(log.apps))
    users, apps = list(map(str, range(user[-1] + 1))), [log.apps[index] for index in origin]
    first_series = offsets(np.bincount(owner))
    return Launches(users, [None] * len(users), first_series, apps, series, log.wall, log.instant)


def corpus(log: Launches, random: np.random.Generator) -> Iterator[TrainingExamples]:
    yield from examples(log, random.random(len(log)) < EXAMPLES_PER_LOG / len(log), MERGE_GAP)
    for copy, merge_gap in copies(log, random):
        chosen = random.random(len(copy)) < EXAMPLES_PER_COPY / len(copy)
        yield from examples(copy, chosen, merge_gap)


def pretrain(logs: list[Launches]) -> Network:
    random = np.random.default_rng(0)
    blocks = [block for log in logs for block in corpus(log, random)]
    of_apps, of_moments = blocks[0].of_apps.shape[2], blocks[0].of_moments.shape[1]
    layers = (
        random.normal(0, 0.5 / of_apps**0.5, (of_apps, HIDDEN)),
        random.normal(0, 0.5 / of_moments**0.5, (of_moments, HIDDEN)),
        random.normal(0, 0.05 / of_moments**0.5, (of_moments, HIDDEN)),
        np.zeros(of_apps),
    )
    steps = PASSES * sum(len(block.launched) for block in blocks) // BATCH
    start = Network(*(layer.astype(np.float32) for layer in layers))
    return train(start, blocks, steps, RATE, random)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("logs", nargs="+", type=Path, metavar="LOG")
    network = pretrain([training_launches(path) for path in parser.parse_args().logs])
    PRIOR.write_text(json.dumps(network.weights(), separators=(",", ":")) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
