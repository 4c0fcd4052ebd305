"""What flows into the engine: raw messages, the chosen fields, and batches of vectors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Headers = Sequence[tuple[str, bytes | str | None]]
Copy = dict[str, object]
"""A record's fields that `output.include` names, by those names."""

YEAR_1_S, YEAR_10000_S = -62_135_596_800, 253_402_300_800
"""The event times that a date can express, in seconds since 1970."""


@dataclass(frozen=True, slots=True)
class Messages:
    """Consecutive messages of one partition, as columns."""

    values: Sequence[bytes | None]
    offsets: Ints
    timestamps_s: Floats | None = None
    keys: Sequence[bytes | None] | None = None
    headers: Sequence[Headers | None] | None = None


class Fields(msgspec.Struct, frozen=True):
    """The names of what is scored, in column order."""

    numeric: tuple[str, ...]
    categories: tuple[str, ...] = ()


@dataclass(slots=True)  # A frozen one takes longer to make, which shows at one row a call.
class Batch:
    """Consecutive usable records of one partition or file."""

    values: Floats
    """(n, numeric fields). NaN is missing, and an infinity is extreme."""
    positions: Ints
    """Each record's message offset, or its data row in a file."""
    indexes: Ints | None = None
    """Each record's place within its message; None means 0 throughout."""
    times_s: Floats | None = None
    """Event times since the epoch; NaN where unknown."""
    keys: Sequence[str | None] | None = None
    """Each record's entity; a record without one goes to the shared model."""
    categories: tuple[Sequence[str | None], ...] = ()
    """A column for each category field."""
    copy: Callable[[Ints], list[Copy]] | None = None
    """Reads the included fields of some rows; None without `output.include`."""

    def __len__(self) -> int:
        return len(self.values)


class Reject(msgspec.Struct, frozen=True):
    """A record that cannot be used."""

    position: int
    index: int
    kind: str
    """One of a few fixed words, and so fit for a metric label."""
    reason: str
    """A sentence that quotes none of the payload's values."""


class Origin(msgspec.Struct, frozen=True):
    """The partition that an engine reads."""

    topic: str
    partition: int
