"""Counts the entities that lose their models again and again, and so never warm up.

A flood of one-off keys is evicted too, but none of them returns. To bound its memory, the count
follows a sample of all keys, which shows many that return slowly, and a sample of those that were
seen lately, which shows a few in a flood.
"""

import numpy as np

from streamdet.detection.runtime.arrays import Hashes

_FOLLOWED_KEYS, _RECENT_KEYS = 1024, 2**16
_RETURNS = 3
_FEWEST = 8
"""Fewer in a sample give no estimate."""
_COUNT_S, _LATELY_S, _MEMORY_S = 2.0, 600.0, 3600.0


class Starvation:
    def __init__(self) -> None:
        self._all, self._returned = _Sample(), _Sample()
        self._recent = np.zeros(0, np.uint32)
        self._count, self._counted_s = 0, -_COUNT_S

    def note(self, admitted: Hashes, now_s: float) -> None:
        """`admitted` are keys that took another's place."""
        if not len(self._recent):
            self._recent = np.zeros(_RECENT_KEYS, np.uint32)
        places, marks = admitted % _RECENT_KEYS, (admitted >> 32).astype(np.uint32)
        self._returned.note(admitted[self._recent[places] == marks], now_s)
        self._recent[places] = marks
        self._all.note(admitted, now_s)

    def count(self, now_s: float) -> int:
        """An estimate, once many keys have been evicted."""
        if now_s - self._counted_s >= _COUNT_S:
            self._count = max(self._all.count(now_s), self._returned.count(now_s))
            self._counted_s = now_s
        return self._count


class _Sample:
    """The keys with the smallest hashes."""

    def __init__(self) -> None:
        self._halvings = 0
        self._starts: dict[int, tuple[int, float]] = {}
        """By hash: how often the key has had to start afresh, and when it last did."""

    def note(self, admitted: Hashes, now_s: float) -> None:
        for key in admitted[admitted <= np.uint64(self._highest)].tolist():
            self._starts[key] = self._starts.get(key, (0, 0))[0] + 1, now_s
        while len(self._starts) > _FOLLOWED_KEYS:
            self._halvings += 1
            self._starts = {k: v for k, v in self._starts.items() if k <= self._highest}

    def count(self, now_s: float) -> int:
        self._starts = {k: v for k, v in self._starts.items() if now_s - v[1] < _MEMORY_S}
        starved = sum(
            starts > _RETURNS and now_s - last_s < _LATELY_S
            for starts, last_s in self._starts.values()
        )
        starved = starved << self._halvings if starved >= _FEWEST or not self._halvings else 0
        if self._halvings and len(self._starts) < _FOLLOWED_KEYS / 8:
            self._halvings -= 1
        return starved

    @property
    def _highest(self) -> int:
        return (1 << 64 - self._halvings) - 1
