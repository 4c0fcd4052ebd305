"""Gathers a bounded, even sample of a file's records."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from streamdet.core.records import Batch, Fields, Floats, Ints
from streamdet.ingest.files.chunks import Labels, Scorable

MOST_ROWS = 200_000
_MOST_VALUES = 2**24


@dataclass(frozen=True, slots=True)
class Examples:
    """Records in the file's order."""

    fields: Fields
    values: Floats
    texts: np.ndarray[tuple[int, ...], np.dtype[np.object_]]
    """(n, 1 + categories): each record's label or None, then its categories."""

    def __len__(self) -> int:
        return len(self.values)

    @classmethod
    def of(cls, records: Scorable) -> Self:
        batch = records.batch
        labels = records.labels.texts() if records.labels else [None] * len(batch)
        return cls(records.fields, batch.values, np.array([labels, *batch.categories], object).T)

    def take(self, rows: Ints) -> Self:
        return type(self)(self.fields, self.values[rows], self.texts[rows])

    def labels(self) -> Labels:
        return Labels.of(self.texts[:, 0].tolist())

    def batch(self, *, categories: bool = True) -> Batch:
        """Without `categories`, their columns are there but empty."""
        columns = self.texts.T[1:]
        texts = (column.tolist() if categories else [None] * len(self) for column in columns)
        return Batch(self.values, np.arange(len(self)), categories=tuple(texts))


@dataclass(slots=True)
class Sampler:
    """Keeps each record with the same chance, which falls whenever too many are held."""

    random: np.random.Generator
    seen: int = 0
    _chance: float = 1.0
    _parts: list[Examples] = field(default_factory=list)

    def add(self, records: Scorable) -> None:
        self.seen += len(records.batch)
        self._parts.append(self._thinned(Examples.of(records), self._chance))
        most = min(MOST_ROWS, _MOST_VALUES // max(len(records.fields.numeric), 1))
        while sum(map(len, self._parts)) > most:
            self._chance *= 0.75
            self._parts = [self._thinned(self.examples(), 0.75)]

    def examples(self) -> Examples:
        values = np.concatenate([part.values for part in self._parts])
        texts = np.concatenate([part.texts for part in self._parts])
        return Examples(self._parts[0].fields, values, texts)

    def _thinned(self, examples: Examples, chance: float) -> Examples:
        return examples.take(np.flatnonzero(self.random.random(len(examples)) < chance))
