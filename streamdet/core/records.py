"""What flows into the engine: raw messages, the chosen fields, and batches of vectors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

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

    def between(self, start: int, end: int) -> Messages:
        if start == 0 and end >= len(self.values):
            return self
        return Messages(
            self.values[start:end],
            self.offsets[start:end],
            None if self.timestamps_s is None else self.timestamps_s[start:end],
            self.keys and self.keys[start:end],
            self.headers and self.headers[start:end],
        )


class Fields(msgspec.Struct, frozen=True):
    """The names of what is scored, in column order."""

    numeric: tuple[str, ...]
    categories: tuple[str, ...] = ()


MetricType = Literal["unknown", "gauge", "counter", "rate"]
"""What an agent's format says of a value. A `rate` is a delta that was divided by its interval."""
SAMPLES = ""
"""Stands for the measurement of the series that have one value and no fields."""


class Kind(msgspec.Struct, frozen=True):
    """Records with like fields, whose models share a pool. Its fields may change."""

    number: int
    fields: Fields
    measurement: str | None = None
    """None unless the records are points of series."""


@dataclass(slots=True)
class Part:
    """A batch's records of one kind."""

    kind: Kind
    rows: Ints
    values: Floats


@dataclass(slots=True)
class SeriesColumns:
    """What a batch of points has beside its keys."""

    hashes: NDArray[np.uint64]
    """Those of the keys, which are long."""
    metrics: Ints
    """Each point's place in `known`."""
    known: Sequence[tuple[str, MetricType]] = field(repr=False)


@dataclass(slots=True)  # A frozen one takes longer to make, which shows at one row a call.
class Batch:
    """Consecutive usable records of one partition or file."""

    values: Floats
    """(n, numeric fields). NaN is missing, and an infinity is extreme. Points have no
    columns here, only in their parts."""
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
    parts: Sequence[Part] = ()
    """The records by kind. A kind whose fields grow within the batch has several, in order."""
    series: SeriesColumns | None = None
    origins: NDArray[np.object_] | None = None
    """For regrouped records, the `Origin` that each one's position refers to."""

    def __len__(self) -> int:
        return len(self.values)

    def locate(self, row: int) -> tuple[Part, int]:
        """The row's part, and its place there."""
        places = ((part, int(part.rows.searchsorted(row))) for part in self.parts)
        return next((part, at) for part, at in places if row in part.rows[at : at + 1])

    def only(self, part: Part) -> Batch:
        """The records of one part, as its engine takes them."""
        rows, series = part.rows, self.series
        if len(rows) == len(self):
            return replace(self, values=part.values, parts=())
        picked, copy = rows.tolist() if self.keys or self.categories else [], self.copy
        return Batch(
            part.values,
            self.positions[rows],
            None if self.indexes is None else self.indexes[rows],
            None if self.times_s is None else self.times_s[rows],
            self.keys and list(map(self.keys.__getitem__, picked)),
            tuple(list(map(column.__getitem__, picked)) for column in self.categories),
            copy and (lambda within: copy(rows[within])),
            (),
            series and SeriesColumns(series.hashes[rows], series.metrics[rows], series.known),
            None if self.origins is None else self.origins[rows],
        )


class Reject(msgspec.Struct, frozen=True):
    """A record that cannot be used."""

    position: int
    index: int
    kind: str
    """One of a few fixed words, and so fit for a metric label."""
    reason: str
    """A sentence that quotes none of the payload's values."""
    origin: Origin | None = None
    """For a regrouped record, the partition that `position` refers to."""


class Origin(msgspec.Struct, frozen=True):
    """The partition that an engine reads."""

    topic: str
    partition: int
