"""Forecasting a period's level from the earlier ones, so that scores follow a drifting base rate.

A level is a random walk, plus noise, a season, and the effect of the log's momentum. How large the
first three are differs between services, so each mix is weighed by how well it explains the past.
"""

from itertools import product

import numpy as np

from appusage_cli.core.util.arrays import Floats, Ints

SIZES = (0.03, 0.1, 0.3, 0.6)
WALK, NOISE, SEASON = np.array(list(product(SIZES, SIZES, (0, 0.3)))).T[:, :, None, None] ** 2
# With no past, the level is within about 1.5 of the prior's.
START_VARIANCE = 2.0
# In a log's first period everyone looks new, so it says less about the next.
FIRST_PERIOD_VARIANCE = 0.25
# A period that ends in a slump loses users; how many is learned.
MOMENTUM_EFFECT, MOMENTUM_VARIANCE = 0.5, 0.25


def forecast(
    levels: Floats, variances: Floats, periods: Ints, momentum: Floats, cycle: int, first: int
) -> tuple[float, float]:
    """The mean and variance of the next level. `periods` and `momentum` end with that period's."""
    time = periods - periods[0]
    covariance = (
        START_VARIANCE
        + WALK * np.minimum.outer(time, time)
        + NOISE * np.eye(len(time))
        + SEASON * (np.subtract.outer(time, time) % cycle == 0)
        + MOMENTUM_VARIANCE * np.outer(momentum, momentum)
        + np.diag(np.append(variances, 0) + FIRST_PERIOD_VARIANCE * (periods == first))
    )
    past, link = covariance[:, :-1, :-1], covariance[:, -1, :-1]
    surprise = np.broadcast_to(levels - MOMENTUM_EFFECT * momentum[:-1], link.shape)
    solved = np.linalg.solve(past, np.stack([surprise, link], axis=-1))
    means = MOMENTUM_EFFECT * momentum[-1] + np.vecdot(link, solved[..., 0])
    spreads = covariance[:, -1, -1] - np.vecdot(link, solved[..., 1])
    evidence = -(np.vecdot(surprise, solved[..., 0]) + np.linalg.slogdet(past)[1]) / 2
    belief = np.exp(evidence - evidence.max())
    mean = np.average(means, weights=belief)
    return float(mean), float(np.average(spreads + (means - mean) ** 2, weights=belief))
