"""Counts distinct keys, in 8 bytes each up to a fixed limit."""

from collections.abc import Iterable

import numpy as np

from streamdet.detection.runtime.hashing import hash_texts

EXACT_KEYS = 2**20
_FEWEST_TO_MERGE = 2**12


class DistinctKeys:
    """Keeps the smallest hashes. Past `most` of them, their density gives the count, with a
    standard error of 1 / sqrt(most)."""

    def __init__(self, most: int = EXACT_KEYS) -> None:
        self._most = most
        self._hashes = [np.empty(0, np.uint64)]
        self._unmerged = 0

    @property
    def is_exact(self) -> bool:
        self._merge()
        return len(self._hashes[0]) <= self._most

    def add(self, keys: Iterable[str | None]) -> None:
        if distinct := list(filter(None, set(keys))):
            self._hashes.append(hash_texts(distinct))
            self._unmerged += len(distinct)
        # Waiting for as many as are kept makes the cost of sorting constant for each.
        if self._unmerged > max(len(self._hashes[0]), _FEWEST_TO_MERGE):
            self._merge()

    def count(self) -> int:
        if self.is_exact:
            return len(self._hashes[0])
        return self._most * 2**64 // int(self._hashes[0][-1])

    def _merge(self) -> None:
        if self._unmerged:
            # np.unique would use a hash table, of several times the size.
            hashes = np.sort(np.concatenate(self._hashes))
            distinct = hashes[np.append(True, hashes[1:] != hashes[:-1])]
            self._hashes, self._unmerged = [distinct[: self._most + 1].copy()], 0
