"""Splitting a cluster's summed piece into intervals of low variance, and keeping the peaks."""

from itertools import pairwise

import numpy as np

from appusage_cli.core.util.arrays import Floats, Ints, offsets, run_starts


def peak_intervals(usage: Ints, threshold: float) -> list[Ints]:
    """The slots of each interval whose mean usage is above both its neighbours', on a circle."""
    if not may_split(usage, threshold):
        return []
    slots = np.roll(np.arange(len(usage)), -_quietest(usage))
    intervals = [slots[start:stop] for start, stop in pairwise(segment(usage[slots], threshold))]
    mean = np.array([usage[interval].mean() for interval in intervals])
    peaks = (mean > np.roll(mean, 1)) & (mean > np.roll(mean, -1))
    return [intervals[peak] for peak in np.flatnonzero(peaks)]


def may_split(usage: Ints, threshold: float) -> bool:
    """No numbers have a variance above the square of half their range."""
    return bool((np.ptp(usage) / 2) ** 2 > threshold)


def segment(usage: Ints, threshold: float) -> list[int]:
    """The bounds of the intervals with the least sum of variances.

    Any two neighbours, merged, must have a variance above the threshold.
    """
    size, variance = len(usage), _variances(usage)
    # The best split of usage[:stop] whose last interval begins at `start`, and the start before it.
    cost, before = np.full((size, size + 1), np.inf), np.zeros((size, size + 1), np.int32)
    cost[0, 1:] = variance[0, 1:]
    for start in range(1, size):
        earlier = np.flatnonzero(cost[:start, start] < np.inf)
        apart = variance[earlier, start + 1 :] > threshold
        options = np.where(apart, cost[earlier, start, None], np.inf)
        cost[start, start + 1 :] = options.min(axis=0) + variance[start, start + 1 :]
        before[start, start + 1 :] = earlier[options.argmin(axis=0)]
    bounds = [size, int(cost[:, size].argmin())]
    while bounds[-1]:
        bounds.append(int(before[bounds[-1], bounds[-2]]))
    return bounds[::-1]


def _variances(usage: Ints) -> Floats:
    """Of usage[start:stop], by start and stop."""
    sizes, sums, squares = (
        total - total[:, None] for total in (offsets(usage**power) for power in range(3))
    )
    return (sizes * squares - sums**2) / np.maximum(sizes, 1) ** 2


def _quietest(usage: Ints) -> int:
    """The middle of the longest lull, where cutting the circle open parts no peak."""
    twice = np.tile(usage, 2)
    bounds = np.append(np.flatnonzero(run_starts(twice)), len(twice))
    lengths = np.diff(bounds) * (twice[bounds[:-1]] == usage.min())
    return int(bounds[lengths.argmax()] + lengths.max() // 2) % len(usage)
