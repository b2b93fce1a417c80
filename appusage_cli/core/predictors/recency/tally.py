"""Counts "so far", for any key and any moment, without replaying the launches."""

import numpy as np

from appusage_cli.core.util.arrays import Ints, offsets


class Tally:
    """An index of a sequence of keys. Equal keys are of one *kind*, numbered from 0."""

    def __init__(self, keys: Ints) -> None:
        self.keys, self.kind = np.unique(keys, return_inverse=True)
        self._stride = len(keys) + 1
        # Several times faster than a stable argsort.
        self._marks = np.sort(self.kind * self._stride + np.arange(len(keys)))
        self.order = self._marks % self._stride
        """The positions, kind after kind."""
        self.first = offsets(np.bincount(self.kind))
        """Per kind, its offset into `order`."""
        self.nth = np.empty(len(keys), np.int64)
        """Per position, how many of its kind came before."""
        self.nth[self.order] = np.arange(len(keys)) - self.first[self.kind[self.order]]

    def count(self, kind: Ints, before: Ints) -> Ints:
        """How often each kind occurred before a position."""
        return np.searchsorted(self._marks, kind * self._stride + before) - self.first[kind]

    def occurrences(self, key: Ints, before: Ints) -> tuple[Ints, Ints]:
        """Where in `order` a key's occurrences before a position start, and how many there are."""
        kind = np.minimum(np.searchsorted(self.keys, key), len(self.keys) - 1)
        return self.first[kind], self.count(kind, before) * (self.keys[kind] == key)
