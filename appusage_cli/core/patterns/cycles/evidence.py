"""Evidence, in nats: the log of a likelihood ratio.

By Chernoff's bound, chance gives a count with evidence `e` with probability at most exp(-e).
"""

import numpy as np

from appusage_cli.core.util.arrays import Floats, Ints

Counts = Floats | Ints
TINY = 1e-12


def against_chance(hits: Counts, trials: Counts, expected: Counts) -> Floats:
    """That `hits` of `trials` did not come at the rate that gives `expected`."""
    return _term(hits, expected) + _term(trials - hits, trials - expected)


def of_difference(hits: Counts, trials: Counts, other_hits: Counts, other_trials: Counts) -> Floats:
    """That two sets of trials have different rates."""
    rate = (hits + other_hits) / np.maximum(trials + other_trials, TINY)
    return against_chance(hits, trials, rate * trials) + against_chance(
        other_hits, other_trials, rate * other_trials
    )


def _term(seen: Counts, expected: Counts) -> Floats:
    return np.multiply(seen, np.log(np.maximum(seen, TINY) / np.maximum(expected, TINY)))
