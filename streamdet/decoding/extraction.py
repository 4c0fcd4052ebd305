"""Reads messages by a settled layout: the usual ones in bulk, and the rest one by one."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from streamdet.decoding.changes import FieldChanges
from streamdet.decoding.hints import other_format
from streamdet.decoding.layout import Layout, Rows
from streamdet.decoding.readers import Reader
from streamdet.decoding.refusals import MAX_MESSAGE_VALUES, Unusable
from streamdet.decoding.shapes import Record, read_record
from streamdet.decoding.values import to_keys, to_times
from streamdet.records import Batch, Messages, Reject

_SMALL_MESSAGE_BYTES = 4096
_MESSAGES_PER_LARGE_LOOK = 256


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


class Extraction:
    def __init__(self, layout: Layout, reader: Reader) -> None:
        self._layout = layout
        self._reader = reader
        self._quick = reader.quick(layout)
        self._changes = FieldChanges(layout.choice)
        self._unseen_messages = 0

    def read(self, messages: Messages, decoded: Decoded) -> None:
        """Set the batch of `decoded`, and add to its rejects, skips and notices."""
        rows, left = self._quick(messages)
        usable = [found for place in left for found in self._records(messages, place, decoded)]
        seen = [record for _, _, record, _ in usable]
        if rows is not None and len(rows.messages):
            seen += self._look_at_last(messages, int(rows.messages[-1]))
        if usable:
            places, indexes, records, numbers = zip(*usable, strict=True)
            labels: dict[str, Sequence[object]] = {
                name: [record.cells.get(name) for record in records] for name in self._layout.labels
            }
            others = Rows(np.array(numbers), np.array(places), np.array(indexes), labels)
            rows = others if rows is None else rows.merge(others)
        if rows is None or not len(rows.messages):
            return
        for record in seen:
            decoded.notices += self._changes.appeared(record)
        decoded.notices += self._changes.vanished(rows.values)
        decoded.batch = self._batch(rows, messages)
        if extra := self._layout.choice.extra:
            decoded.extra = list(rows.labels[extra])

    def _items(self, messages: Messages, place: int) -> list[object]:
        value = messages.values[place]
        if value is None:
            return []
        items = self._reader.items(value, messages.headers[place] if messages.headers else None)[1]
        if len(items) > self._layout.most_records:
            raise Unusable("limit", f"The message holds more than {MAX_MESSAGE_VALUES:,} values.")
        return items

    def _records(
        self, messages: Messages, place: int, decoded: Decoded
    ) -> list[tuple[int, int, Record, list[float]]]:
        """The general path: a message's usable records. The others are added to `decoded`."""
        try:
            items = self._items(messages, place)
        except Unusable as unusable:
            decoded.rejects.append(reject_message(messages, place, unusable, self._reader))
            return []
        decoded.skipped += not items
        usable = []
        for index, item in enumerate(items):
            try:
                record = read_record(item, self._reader.settings.columns)
                if record is None:
                    decoded.skipped += 1
                else:
                    usable.append((place, index, record, self._layout.numbers(record)))
            except Unusable as unusable:
                offset = int(messages.offsets[place])
                reject = Reject(offset, index, unusable.kind, unusable.reason)
                if len(items) == 1:
                    reject = reject_message(messages, place, unusable, self._reader)
                decoded.rejects.append(reject)
        return usable

    def _look_at_last(self, messages: Messages, place: int) -> list[Record]:
        """The quick path skips unknown fields unseen, so one record a batch is read in full."""
        if self._layout.width is not None:
            return []
        self._unseen_messages += len(messages.values)
        large = len(messages.values[place] or b"") > _SMALL_MESSAGE_BYTES
        if large and self._unseen_messages < _MESSAGES_PER_LARGE_LOOK:
            return []
        self._unseen_messages = 0
        try:
            items = self._items(messages, place)[-1:]
            return [record for item in items if (record := read_record(item, ()))]
        except Unusable:
            return []

    def _batch(self, rows: Rows, messages: Messages) -> Batch:
        settings, choice = self._reader.settings, self._layout.choice
        times_s = keys = None
        if choice.time is not None:
            times_s = to_times(rows.labels[choice.time])
        elif settings.time != "none" and messages.timestamps_s is not None:
            times_s = messages.timestamps_s[rows.messages]
        if choice.key is not None:
            keys = to_keys(rows.labels[choice.key])
        elif settings.key == "kafka":
            keys = to_keys(messages.keys or [None] * len(messages.values))
            if rows.indexes is not None or len(rows.messages) != len(keys):
                keys = list(map(keys.__getitem__, rows.messages.tolist()))
        categories = tuple(to_keys(rows.labels[name]) for name in choice.categories)
        positions = messages.offsets[rows.messages]
        return Batch(rows.values, positions, rows.indexes, times_s, keys, categories)
