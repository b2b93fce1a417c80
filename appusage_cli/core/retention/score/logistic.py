"""Logistic regression with shared weights and an intercept (a *level*) for each period, and a
prediction of the next period's level, so that scores follow a drifting base rate."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from appusage_cli.core.util.arrays import Bools, Floats, Ints

WEIGHT_PRECISION = 4.0
"""A weight is expected within about 1/2 of its prior."""
# The levels may lie almost anywhere together, and about 1 apart.
COMMON_VARIANCE, OWN_VARIANCE = 9.0, 1.0
MAX_ITERATIONS = 50
TOLERANCE = 0.1
"""The squared size of a last step, in standard errors."""


@dataclass(frozen=True)
class LinearModel:
    """Log odds of `features @ weights + intercept`."""

    weights: Floats
    intercept: float


@dataclass(frozen=True)
class LogisticFit:
    """The log odds of a case are its period's level plus `(features - centre) @ weights`."""

    centre: Floats
    weights: Floats
    levels: Floats
    level_variances: Floats


def sigmoid(log_odds: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)


def fit(
    periods: Sequence[tuple[Floats, Bools]], importance: Floats, prior: Floats, guess: LinearModel
) -> LogisticFit:
    """The most probable parameters, by Newton's method. Each period needs at least one case."""
    sizes = [len(outcomes) for _, outcomes in periods]
    # A row per feature, so that sums over cases run along memory.
    x = np.empty((len(prior), sum(sizes)))
    np.concatenate([features.T for features, _ in periods], axis=1, out=x)
    y = np.concatenate([outcomes for _, outcomes in periods])
    centre, width = x.mean(axis=1), len(prior)
    x -= centre[:, None]
    starts, counts = np.cumsum([0, *sizes[:-1]]), np.repeat(importance, sizes)
    expected = np.append(prior, np.zeros(len(sizes)))
    precision = WEIGHT_PRECISION * np.eye(len(expected))
    precision[width:, width:] = np.linalg.inv(COMMON_VARIANCE + OWN_VARIANCE * np.eye(len(sizes)))

    def log_odds(theta: Floats) -> Floats:
        return theta[:width] @ x + np.repeat(theta[width:], sizes)

    def loss(theta: Floats) -> float:
        z, shift = log_odds(theta), theta - expected
        return counts @ (np.logaddexp(0, z) - y * z) + shift @ precision @ shift / 2

    theta = np.append(guess.weights, np.full(len(sizes), guess.intercept + centre @ guess.weights))
    least = loss(theta)
    for _ in range(MAX_ITERATIONS):
        p = sigmoid(log_odds(theta))
        error, spread = counts * (p - y), counts * p * (1 - p)
        gradient = np.append(x @ error, np.add.reduceat(error, starts))
        gradient += precision @ (theta - expected)
        scaled = x * spread
        cross = np.add.reduceat(scaled, starts, axis=1)
        own = np.diag(np.add.reduceat(spread, starts))
        curvature = np.block([[scaled @ x.T, cross], [cross.T, own]]) + precision
        step = np.linalg.solve(curvature, gradient)
        if step @ gradient < TOLERANCE:
            theta = theta - step
            break
        while (lower := loss(theta - step)) > least:
            step /= 2
        theta, least = theta - step, lower
    return LogisticFit(centre, theta[:width], theta[width:], 1 / np.diag(curvature)[width:])


# A level is a random walk, plus noise, a season, and the effect of the log's momentum. How large
# the first three are differs between services, so each mix is weighed by its likelihood.
SIZES = (0.03, 0.1, 0.3, 0.6)
WALK, NOISE, SEASON = np.array(list(product(SIZES, SIZES, (0, 0.3)))).T[:, :, None, None] ** 2
# With no past, the level is within about 1.5 of the prior's.
START_VARIANCE = 2.0
# In a log's first period everyone looks new, so it says less about the next.
FIRST_PERIOD_VARIANCE = 0.25
# A period that ends in a slump loses users; how many is learned.
MOMENTUM_EFFECT, MOMENTUM_VARIANCE = 0.5, 0.25


def forecast_level(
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
    residuals = np.broadcast_to(levels - MOMENTUM_EFFECT * momentum[:-1], link.shape)
    solved = np.linalg.solve(past, np.stack([residuals, link], axis=-1))
    means = MOMENTUM_EFFECT * momentum[-1] + np.vecdot(link, solved[..., 0])
    spreads = covariance[:, -1, -1] - np.vecdot(link, solved[..., 1])
    evidence = -(np.vecdot(residuals, solved[..., 0]) + np.linalg.slogdet(past)[1]) / 2
    posterior = np.exp(evidence - evidence.max())
    mean = np.average(means, weights=posterior)
    return float(mean), float(np.average(spreads + (means - mean) ** 2, weights=posterior))
