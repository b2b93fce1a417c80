"""Section 4.3 of the thesis, word for word and slowly."""

import cmath
from fractions import Fraction
from functools import cache
from itertools import combinations, pairwise, product
from statistics import mean, pvariance


def periodogram(counts):
    size, level = len(counts), mean(counts)

    def amplitude(k):
        waves = (cmath.exp(-2j * cmath.pi * k * t / size) for t in range(size))
        return sum((count - level) * wave for count, wave in zip(counts, waves, strict=True))

    return [abs(amplitude(k)) ** 2 / size for k in range(size // 2 + 1)]


def autocorrelation(counts):
    level = mean(counts)
    offs = [count - level for count in counts]
    sums = [sum(a * b for a, b in zip(offs, offs[lag:], strict=False)) for lag in range(len(offs))]
    return [each / (sums[0] or 1) for each in sums]


def period(counts, shuffled):
    power, size = [round(each, 6) for each in periodogram(counts)], len(counts)
    top = max(range(2, len(power)), key=power.__getitem__)
    if power[top] <= round(max(periodogram(shuffled)), 6):
        return None
    likeness = [round(each, 6) for each in autocorrelation(counts)]
    near = range(2, size // 2 + 1)
    near = [lag for lag in near if size / (top + 0.5) - 1 < lag < size / (top - 0.5) + 1]
    return max(near, key=likeness.__getitem__)


@cache
def edr(one, other):
    if not one or not other:
        return len(one) + len(other)
    return min(
        edr(one[1:], other[1:]) + (one[0] != other[0]),
        edr(one[1:], other) + 1,
        edr(one, other[1:]) + 1,
    )


def clusterings(pieces, threshold):
    """Every result that average linkage can give, as it may break ties any way."""

    def distance(pair):
        return mean(Fraction(edr(pieces[a], pieces[b])) for a, b in product(*pair))

    def results(clusters):
        pairs = list(combinations(clusters, 2))
        if not pairs or (least := min(map(distance, pairs))) > threshold:
            return {clusters}
        merged = (clusters - {a, b} | {a | b} for a, b in pairs if distance((a, b)) == least)
        return set().union(*map(results, merged))

    return results(frozenset(frozenset([piece]) for piece in range(len(pieces))))


def segmentations(usage, threshold):
    """The sum of variances of every split that is allowed, by its bounds."""
    usage, inner = [Fraction(each) for each in usage], range(1, len(usage))
    cuts = (cut for count in range(len(usage)) for cut in combinations(inner, count))
    return {
        bounds: sum(pvariance(usage[start:stop]) for start, stop in pairwise(bounds))
        for bounds in ((0, *cut, len(usage)) for cut in cuts)
        if all(pvariance(usage[a:c]) > threshold for a, c in zip(bounds, bounds[2:], strict=False))
    }
