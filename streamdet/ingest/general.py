"""The general path: reads a message of any shape, and is the only one that rejects."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np

from streamdet.core.records import Batch, Messages, Reject
from streamdet.ingest.formats.hints import other_format
from streamdet.ingest.formats.readers import Reader
from streamdet.ingest.formats.typed import template_of
from streamdet.ingest.layout import Layout, Rows
from streamdet.ingest.refusals import MAX_MESSAGE_VALUES, Unusable
from streamdet.ingest.shapes import Record, read_record

_FEWEST_RECORDS_FOR_BULK = 16


@dataclass(slots=True)
class Decoded:
    """What became of some messages."""

    batch: Batch | None = None
    rejects: list[Reject] = field(default_factory=list)
    skipped: int = 0
    """Tombstones and deletions."""
    scored: int = 0
    """Records to count as scored. An opening record counts when it is held, and not again."""
    notices: list[str] = field(default_factory=list)
    """Sentences to log."""
    extra: list[object] | None = None
    """The extra field's value in each record of the batch."""


def reject_message(messages: Messages, place: int, unusable: Unusable, reader: Reader) -> Reject:
    """A whole message's reject, which names another format if the message seems to have one."""
    value = messages.values[place]
    if value and unusable.kind not in ("limit", "format"):
        headers = messages.headers[place] if messages.headers else None
        unusable = other_format(value, headers, reader.settings) or unusable
    return Reject(int(messages.offsets[place]), 0, unusable.kind, unusable.reason)


class GeneralPath:
    def __init__(self, layout: Layout, reader: Reader) -> None:
        self._layout = layout
        self._reader = reader
        self._one_record = template_of(msgspec.structs.replace(layout, route=None))

    def items(self, messages: Messages, place: int) -> list[Any]:
        """A message's parsed records, or Unusable."""
        value = messages.values[place]
        if value is None:
            return []
        items = self._reader.items(value, messages.headers[place] if messages.headers else None)[1]
        if len(items) > self._layout.most_records:
            raise Unusable("limit", f"The message holds more than {MAX_MESSAGE_VALUES:,} values.")
        return items

    def read(
        self, messages: Messages, places: list[int], decoded: Decoded
    ) -> tuple[list[Rows], list[Record]]:
        """These messages' rows, and the records read singly. The others are added to `decoded`."""
        parts: list[Rows] = []
        usable = []
        for place in places:
            try:
                items = self.items(messages, place)
            except Unusable as unusable:
                decoded.rejects.append(reject_message(messages, place, unusable, self._reader))
                continue
            decoded.skipped += not items
            for index in self._read_tidy(items, place, parts):
                try:
                    if record := read_record(items[index], self._reader.settings.columns):
                        usable.append((place, index, record, self._layout.numbers(record)))
                    else:
                        decoded.skipped += 1
                except Unusable as unusable:
                    decoded.rejects.append(
                        reject_message(messages, place, unusable, self._reader)
                        if len(items) == 1
                        else Reject(
                            int(messages.offsets[place]), index, unusable.kind, unusable.reason
                        )
                    )
        if not usable:
            return parts, []
        owners, indexes, records, numbers = zip(*usable, strict=True)
        labels: dict[str, Sequence[object]] = {
            name: [record.cells.get(name) for record in records] for name in self._layout.labels
        }
        singles = Rows(np.array(numbers), np.array(owners), np.array(indexes), labels)
        return [*parts, singles], list(records)

    def _read_tidy(self, items: list[Any], place: int, parts: list[Rows]) -> Iterable[int]:
        """Add the tidy records of a long message to `parts` in bulk; give the others' indexes."""
        if self._one_record is None or len(items) < _FEWEST_RECORDS_FOR_BULK:
            return range(len(items))
        rows, left = self._one_record.convert(items)
        if rows is not None:
            parts.append(
                Rows(rows.values, np.full_like(rows.messages, place), rows.messages, rows.labels)
            )
        return left
