"""Each method as its definition reads: slow loops over plain lists, for one user and one query."""

from collections import Counter
from fractions import Fraction
from itertools import permutations

import numpy as np

from appusage_cli.core.util import seeds

MINUTE, DAY = 60_000_000, 86_400_000_000


def in_order(weights, launches):
    """Shares, best first. Ties go to the more launched app, then by name."""
    total = sum(weights.values())
    ranked = sorted(
        (app for app in weights if weights[app]), key=lambda a: (-weights[a], -launches[a], a)
    )
    return {app: weights[app] / total for app in ranked}


def gfp(training):
    counts = Counter(app for app, _ in training)
    return in_order({app: Fraction(count) for app, count in counts.items()}, counts)


def tfp(training, time, bucket=60):
    def bucket_of(time):
        return time % DAY // MINUTE // bucket

    counts = Counter(app for app, at in training if bucket_of(at) == bucket_of(time))
    return in_order({a: Fraction(n) for a, n in counts.items()}, Counter(a for a, _ in training))


def pp(training, time, specific_times):
    """`specific_times` maps an app to its period and its times, in whole minutes."""
    weights = {}
    for app, (period, minutes) in specific_times.items():
        phase = Fraction(time - 4 * DAY, MINUTE) % period
        nearest = min(min(abs(phase - m), period - abs(phase - m)) for m in minutes)
        weights[app] = 1 / max(nearest, Fraction(1))
    return in_order(weights, Counter(app for app, _ in training))


def aup_np(features, k, seed, user, time):
    listed, orders = [], list(permutations("PTG"))
    key = seeds.mix(np.array([seeds.key(seed, "aup-np", user)], np.uint64), time)
    for round_number in range(k):
        for letter in orders[int(seeds.mix(key, round_number)[0]) % 6]:
            listed += [app for app in features[letter] if app not in listed][:1]
    return listed[:k]


def aup_ap(features, k, pv, df, order):
    listed, p = [], Fraction(str(pv))
    while len(listed) < min(k, len(set().union(*features.values()))):
        for letter in order:
            listed += [a for a, share in features[letter].items() if share >= p and a not in listed]
        p *= Fraction(str(df))
    return listed[:k]


def rup(known):
    return list(dict.fromkeys(app for app, _ in reversed(known)))


def frecency(known):
    weights = Counter()
    for app, time in known:
        weights[app] += 0.5 ** ((known[-1][1] - time) / (3 * DAY))
    return in_order(weights, Counter(app for app, _ in known))


def markov(known):
    apps = [app for app, _ in known]
    after_one = Counter(apps[i] for i in range(1, len(apps)) if apps[i - 1] == apps[-1])
    after_two = Counter(apps[i] for i in range(2, len(apps)) if apps[i - 2 : i] == apps[-2:])
    return sorted(after_one, key=lambda a: (-after_two[a], -after_one[a], -apps.count(a), a))
