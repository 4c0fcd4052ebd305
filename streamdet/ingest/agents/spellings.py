"""Remembers what each spelling of a series stands for, in bounded memory."""

from collections.abc import Callable, Hashable, Iterable
from itertools import repeat

import numpy as np

from streamdet.core.records import Ints
from streamdet.ingest.agents.parser import UNSEEN

SPARE_BYTES = 2**25
_SPARE_RATIO = 4
"""A Prometheus server may hold several histogram buckets for each series that is scored."""
_ENTRY_BYTES = 200
_LONGEST_KEPT_BYTES = 2**13


class Spellings[Meaning: (int, tuple[int, ...])]:
    """The first spelling of each series is kept, so those grow only as the catalogue does. The
    spare ones, such as buckets and other orders of the same labels, go when they pass a budget.
    """

    def __init__(self) -> None:
        self._known: dict[Hashable, Meaning] = {}
        self.get: Callable[[Hashable], Meaning | None] = self._known.get
        self._seen: set[int] = set()
        self._spare: list[Hashable] = []
        self._kept_bytes = self._spare_bytes = 0

    def __len__(self) -> int:
        return len(self._known)

    def codes(self: Spellings[int], spellings: Iterable[Hashable], count: int) -> Ints:
        return np.fromiter(map(self._known.get, spellings, repeat(UNSEEN)), np.int64, count)

    def keep(self, spelling: Hashable, size_bytes: int, meaning: Meaning) -> Meaning:
        codes = (meaning,) if isinstance(meaning, int) else meaning
        if self._seen.issuperset(codes) or size_bytes > _LONGEST_KEPT_BYTES:
            if self._spare_bytes > SPARE_BYTES + _SPARE_RATIO * self._kept_bytes:
                while self._spare:
                    del self._known[self._spare.pop()]
                self._spare_bytes = 0
            self._spare.append(spelling)
            self._spare_bytes += size_bytes + _ENTRY_BYTES
        else:
            self._seen.update(codes)
            self._kept_bytes += size_bytes + _ENTRY_BYTES
        self._known[spelling] = meaning
        return meaning
