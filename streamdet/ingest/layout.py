"""Where the chosen fields sit in a partition's messages, and the rows read from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import msgspec
import numpy as np

from streamdet.config.input import MAX_FIELDS
from streamdet.core.records import Floats, Ints
from streamdet.ingest.choice import Choice
from streamdet.ingest.refusals import MAX_DEPTH, MAX_MESSAGE_VALUES, Unusable
from streamdet.ingest.shapes import Path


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
    def most_records(self) -> int:
        """How many records one message may hold."""
        return MAX_MESSAGE_VALUES // len(self.choice.numeric)

    def is_sound(self) -> bool:
        """Whether an opening could have given this layout, as one that was stored may not."""
        choice, paths = self.choice, self.paths.values()
        counts = len(choice.fields.numeric), len(choice.fields.categories)
        places = [step for path in paths for step in path if isinstance(step, int)]
        return (
            counts == (len(set(choice.numeric)), len(set(choice.categories)))
            and counts == (len(choice.numeric), len(choice.categories))
            and all(
                0 < count <= MAX_FIELDS for count in (counts[0], self.width) if count is not None
            )
            and self.paths.keys() in (set(), {*choice.numeric, *choice.labels})
            and all(0 <= place < MAX_FIELDS for place in places)
            and all(paths)
            and all(len(path) <= MAX_DEPTH for path in (*paths, self.route or ()))
        )


def wrong_length(found: int | None, expected: int) -> Unusable:
    return Unusable("length", f"The record's length is {found}, where {expected} is expected.")


@dataclass(frozen=True, slots=True)
class Rows:
    """Usable records, each with its message's place in the batch and its own in the message."""

    values: Floats
    messages: Ints
    indexes: Ints | None
    labels: dict[str, Sequence[object]]

    def widened(self, width: int) -> Rows:
        """With missing values for the fields that were added after these rows."""
        if (extra := width - self.values.shape[1]) == 0:
            return self
        values = np.pad(self.values, ((0, 0), (0, extra)), constant_values=np.nan)
        return Rows(values, self.messages, self.indexes, self.labels)

    def take(self, rows: Ints) -> Rows:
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
