"""What reading gives, whatever the format."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from streamdet.core.records import Batch, Fields, Ints, Origin, Reject
from streamdet.ingest.values import to_key, to_keys, to_number


@dataclass(frozen=True, slots=True)
class Spelling:
    """The user's word on what a file leaves in doubt."""

    decimal_mark: str | None = None
    day_first: bool | None = None


@dataclass(frozen=True, slots=True)
class Labels:
    """Record `i` has the label `names[codes[i]]`. Numbers are in short form: 1.0 is "1"."""

    codes: Ints
    names: list[str | None]

    @classmethod
    def coded(cls, codes: Ints, names: Sequence[str | None]) -> Self:
        return cls(codes, [label_name(name) for name in names])

    @classmethod
    def of(cls, cells: Sequence[object]) -> Self:
        texts = to_keys(cells)
        places = {name: place for place, name in enumerate(dict.fromkeys(texts))}
        return cls.coded(np.fromiter(map(places.__getitem__, texts), np.int64), list(places))

    def texts(self) -> list[str | None]:
        return list(map(self.names.__getitem__, self.codes.tolist()))


def label_name(text: str | None) -> str | None:
    text = (text or "").strip()
    try:
        number = to_number(text.replace(",", "."))
    except ValueError:
        return text
    # A class may well be called none.
    return text if text.isalpha() and text.lower() != "nan" else to_key(number)


@dataclass(frozen=True, slots=True)
class Scorable:
    """Consecutive usable records of a file or a partition."""

    fields: Fields
    batch: Batch
    labels: Labels | None = None
    origin: Origin | None = None


@dataclass(slots=True)
class Chunk:
    """What became of one stretch of the input."""

    records: Scorable | None
    rejects: list[Reject] = field(default_factory=list)
    skipped: int = 0
    notices: list[str] = field(default_factory=list)
    """Sentences for the user."""
    origin: Origin | None = None
    progress: float | None = None
    """The share of the input read so far, if its size is known."""
