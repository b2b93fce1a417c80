"""Random choices as functions of what is being chosen, so no order of work can change them."""

from hashlib import blake2b

import numpy as np
from numpy.typing import ArrayLike, NDArray


def key(seed: int, *names: str) -> int:
    """64 random bits for a seed and names, such as a purpose, a user and an app."""
    return int.from_bytes(blake2b(repr((seed, *names)).encode(), digest_size=8).digest())


def generator(seed: int, *names: str) -> np.random.Generator:
    return np.random.default_rng(key(seed, *names))


def mix(keys: NDArray[np.uint64], numbers: ArrayLike) -> NDArray[np.uint64]:
    """Fresh random bits for each pair of a key and an integer (the SplitMix64 finaliser)."""
    bits = keys + np.atleast_1d(numbers).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
