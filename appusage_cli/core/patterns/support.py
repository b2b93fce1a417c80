"""Forecasting from a habit's hits and misses: whether it is alive, and its chance next time."""

import numpy as np

from appusage_cli.core.patterns.changepoints import FEWEST_OCCASIONS, Occasions, find_spells
from appusage_cli.core.patterns.folding import log_beta
from appusage_cli.core.patterns.patterns import WEEK, day_at
from appusage_cli.core.patterns.timelines import Timelines
from appusage_cli.core.util.arrays import Bools, Floats, Ints, offsets

ENDING = 0.5
"""The odds that a habit ends after its k-th hit are this over k."""
MISSED_AGAIN = 0.3
"""Misses come in runs, so none is taken to be less likely than this."""
WIDE = 120
"""One hit places a window, and tells nothing of its rate. A window of so many minutes or more has
also caught one by luck, as it was chosen for its hits."""
PRIOR_RATE = 0.2
"""It weighs as one occasion."""
HORIZON_WEEKS, LEAST_RECURRENCE = 2, 0.7
"""A current habit held in the last two weeks, or two longer cycles, and is this likely to hold in
the next two."""


def chance_alive(hits: Ints, earlier_misses: Ints, silence: Ints) -> Floats:
    """The chance that use has not ended, given the `silence`: the misses since its last hit.

    As in the beta-geometric model of customers, use may end after any hit, and the more hits there
    have been the less likely that is. Its rate while alive has a beta distribution.
    """
    a, b = np.maximum(hits - 1, 1), earlier_misses + 1
    by_chance = np.exp(log_beta(a, b + silence) - log_beta(a, b))
    by_chance = np.maximum(by_chance, MISSED_AGAIN**silence)
    return by_chance / (by_chance + ENDING / np.maximum(hits, 1))


def forecast(
    occasions: Timelines, used: Bools, weekly: Floats, width: Floats
) -> tuple[Floats, Bools]:
    """Each row's support, and whether it is current, given its occasions a week and its width.

    The support is the chance that it is alive, times its rate. Both come from its last spell of use
    and what follows, so an earlier break costs nothing.
    """
    spells = find_spells(
        Occasions(occasions.starts, day_at(occasions.minute), used, np.zeros(used.sum()))
    )
    since = occasions.starts[:-1].copy()
    np.maximum.at(
        since,
        spells.row[spells.hits >= FEWEST_OCCASIONS],
        spells.start[spells.hits >= FEWEST_OCCASIONS],
    )
    lately = np.arange(len(used)) >= occasions.each(since)
    occasions, used = occasions.where(lately), used[lately]
    hits, so_far = occasions.count(used), offsets(used.view(np.int8))
    silence = occasions.count(so_far[:-1] == occasions.each(so_far[occasions.starts[1:]]))
    fitted = 1 + np.minimum(width / WIDE, 1)
    free_hits, free = (np.maximum(count - fitted, 0) for count in (hits, occasions.sizes))
    rate = (free_hits + PRIOR_RATE) / (free + 1)
    support = chance_alive(hits, occasions.sizes - hits - silence, silence) * rate
    horizon = HORIZON_WEEKS * np.maximum(weekly, 1)
    # Habits end during an outage too, so a miss after one counts from the hit before it.
    minute, last = np.append(occasions.minute, 0), occasions.starts[1:] - 1
    since_hit = minute[last] - minute[np.maximum(last - silence, -1)]
    held_lately = np.rint(since_hit) < HORIZON_WEEKS * WEEK * np.maximum(1 / weekly, 1) - 1
    return support, held_lately & (1 - (1 - support) ** horizon >= LEAST_RECURRENCE)
