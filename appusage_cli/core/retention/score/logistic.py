"""Logistic regression with shared weights and a level for each period."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from appusage_cli.core.util.arrays import Bools, Floats

WEIGHT_PRECISION = 4.0
"""A weight is expected within about 1/2 of its prior."""
# The levels may lie almost anywhere together, and about 1 apart.
COMMON_VARIANCE, OWN_VARIANCE = 9.0, 1.0
MOST_STEPS = 50
SETTLED = 0.1
"""The squared size of a last step, in standard errors."""


@dataclass(frozen=True)
class Line:
    """Log odds of `features @ weights + intercept`."""

    weights: Floats
    intercept: float


@dataclass(frozen=True)
class Fit:
    """The log odds of a case are its period's level plus `(features - centre) @ weights`."""

    centre: Floats
    weights: Floats
    levels: Floats
    level_variances: Floats


def sigmoid(log_odds: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)


def fit(
    periods: Sequence[tuple[Floats, Bools]], importance: Floats, prior: Floats, guess: Line
) -> Fit:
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
    for _ in range(MOST_STEPS):
        p = sigmoid(log_odds(theta))
        error, spread = counts * (p - y), counts * p * (1 - p)
        gradient = np.append(x @ error, np.add.reduceat(error, starts))
        gradient += precision @ (theta - expected)
        scaled = x * spread
        cross = np.add.reduceat(scaled, starts, axis=1)
        own = np.diag(np.add.reduceat(spread, starts))
        curvature = np.block([[scaled @ x.T, cross], [cross.T, own]]) + precision
        step = np.linalg.solve(curvature, gradient)
        if step @ gradient < SETTLED:
            theta = theta - step
            break
        while (lower := loss(theta - step)) > least:
            step /= 2
        theta, least = theta - step, lower
    return Fit(centre, theta[:width], theta[width:], 1 / np.diag(curvature)[width:])
