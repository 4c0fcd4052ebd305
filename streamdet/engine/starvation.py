"""Counts the entities that lose their models again and again, and so never warm up.

A flood of one-off keys is evicted too, but none of them returns. To bound its memory, the count
follows only the keys with the smallest hashes.
"""

import numpy as np

from streamdet.detection.runtime.arrays import Hashes

_FOLLOWED_KEYS = 1024
_RETURNS = 3
_COUNT_S, _LATELY_S, _MEMORY_S = 2.0, 600.0, 3600.0


class Starvation:
    def __init__(self) -> None:
        self._halvings = self._count = 0
        self._counted_s = -_COUNT_S
        self._starts: dict[int, tuple[int, float]] = {}
        """By hash: how often the key has had to start afresh, and when it last did."""

    def note(self, admitted: Hashes, now_s: float) -> None:
        """`admitted` are keys that took another's place."""
        for key in admitted[admitted <= np.uint64(self._highest)].tolist():
            self._starts[key] = self._starts.get(key, (0, 0))[0] + 1, now_s
        while len(self._starts) > _FOLLOWED_KEYS:
            self._halvings += 1
            self._starts = {k: v for k, v in self._starts.items() if k <= self._highest}

    def count(self, now_s: float) -> int:
        """An estimate, once many keys have been evicted."""
        if now_s - self._counted_s >= _COUNT_S:
            self._count, self._counted_s = self._count_anew(now_s), now_s
        return self._count

    def _count_anew(self, now_s: float) -> int:
        self._starts = {k: v for k, v in self._starts.items() if now_s - v[1] < _MEMORY_S}
        starved = sum(
            starts > _RETURNS and now_s - last_s < _LATELY_S
            for starts, last_s in self._starts.values()
        )
        starved <<= self._halvings
        if self._halvings and len(self._starts) < _FOLLOWED_KEYS / 8:
            self._halvings -= 1
        return starved

    @property
    def _highest(self) -> int:
        return (1 << 64 - self._halvings) - 1
