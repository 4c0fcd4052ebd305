"""Where the chosen fields sit in a partition's messages, and the rows read from them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import msgspec
import numpy as np

from streamdet.core.records import Floats, Ints
from streamdet.ingest.bookkeeping import RARE, number_or_nan
from streamdet.ingest.choice import Choice
from streamdet.ingest.refusals import MAX_MESSAGE_VALUES, Unusable, listed
from streamdet.ingest.shapes import Path, Record
from streamdet.ingest.values import to_number


class Layout(msgspec.Struct, frozen=True):
    """The choice of fields, and the shape that most opening messages had."""

    choice: Choice
    width: int | None
    """The length of every record, when records are arrays."""
    route: Path | None
    """The path to a message's list of records; None when a message is one record."""
    paths: dict[str, Path]
    """Each field's place within a record. Without them there is no quick path."""

    @property
    def labels(self) -> tuple[str, ...]:
        """The fields that are read as they stand: categories, key, time and extra."""
        choice = self.choice
        named = (*choice.categories, choice.key, choice.time, choice.extra)
        return tuple(dict.fromkeys(name for name in named if name is not None))

    @property
    def most_records(self) -> int:
        """How many records one message may hold."""
        return MAX_MESSAGE_VALUES // len(self.choice.numeric)

    def numbers(self, record: Record) -> list[float]:
        """The record's row, or Unusable."""
        if self.width is not None and record.width not in (None, self.width):
            raise wrong_length(record.width, self.width)
        cells = map(record.cells.get, self.choice.numeric)
        row: list[float] = []
        try:
            row.extend(cell if type(cell) is float else to_number(cell) for cell in cells)
        except ValueError:
            name = listed([self.choice.numeric[len(row)]])
            raise Unusable("value", f"The field {name} is not a number.") from None
        if all(map(math.isnan, row)):
            scored = listed(self.choice.fields.numeric, 4)
            reason = f"The record has no value for any scored field ({scored})."
            if others := self._other_numbers(record):
                reason += (
                    f" It has {listed(others, 4)}; to score those too, list all in input.fields."
                )
            raise Unusable("empty", reason)
        return row

    def _other_numbers(self, record: Record) -> list[str]:
        """The numeric fields that the opening lacked, as those of another type of device."""
        return [
            name
            for name, cell in record.cells.items()
            if self.choice.left_out.get(name, RARE) == RARE
            and name not in record.wrapper
            and name not in self.choice.categories
            and not math.isnan(number_or_nan(cell))
        ]


def wrong_length(found: int | None, expected: int) -> Unusable:
    return Unusable("length", f"The record's length is {found}, where {expected} is expected.")


@dataclass(frozen=True, slots=True)
class Rows:
    """Usable records, each with its message's place in the batch and its own in the message."""

    values: Floats
    messages: Ints
    indexes: Ints | None
    labels: dict[str, Sequence[object]]

    def take(self, rows: Ints) -> "Rows":
        picked = rows.tolist() if self.labels else []
        labels = {name: [cells[row] for row in picked] for name, cells in self.labels.items()}
        indexes = None if self.indexes is None else self.indexes[rows]
        return Rows(self.values.take(rows, axis=0), self.messages[rows], indexes, {**labels})


def concatenate(parts: Sequence[Rows]) -> Rows:
    if len(parts) == 1:
        return parts[0]
    indexes = None
    if any(part.indexes is not None for part in parts):
        indexes = np.concatenate(
            [np.zeros_like(p.messages) if p.indexes is None else p.indexes for p in parts]
        )
    labels: dict[str, Sequence[object]] = {
        name: list(chain.from_iterable(part.labels[name] for part in parts))
        for name in parts[0].labels
    }
    values = np.concatenate([part.values for part in parts])
    return Rows(values, np.concatenate([part.messages for part in parts]), indexes, labels)


def merge(parts: Sequence[Rows]) -> Rows:
    """All the rows, in the order of their messages and of their places within them."""
    joined = concatenate(parts)
    order = joined.messages << 32 | (0 if joined.indexes is None else joined.indexes)
    return joined.take(np.argsort(order, kind="stable"))


def spread(counts: Ints) -> tuple[Ints, Ints]:
    """Each record's message and its place within it, given each message's count of records."""
    messages = np.repeat(np.arange(len(counts)), counts)
    return messages, np.arange(len(messages)) - (np.cumsum(counts) - counts)[messages]
