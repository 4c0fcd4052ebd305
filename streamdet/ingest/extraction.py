"""Reads messages by a settled layout: the usual ones in bulk, and the rest one by one."""

from streamdet.core.records import Batch, Messages
from streamdet.ingest.changes import FieldChanges
from streamdet.ingest.formats.readers import Reader
from streamdet.ingest.general import Decoded, GeneralPath
from streamdet.ingest.layout import Layout, Rows, merge
from streamdet.ingest.refusals import Unusable
from streamdet.ingest.shapes import Record, read_record
from streamdet.ingest.values import to_keys, to_times

_SMALL_MESSAGE_BYTES = 2**16
_MESSAGES_PER_LARGE_LOOK = 64


class Extraction:
    def __init__(self, layout: Layout, reader: Reader) -> None:
        self._layout = layout
        self._reader = reader
        self._quick = reader.quick(layout)
        self._general = GeneralPath(layout, reader)
        self._changes = FieldChanges(layout.choice)
        self._unseen_messages = 0

    def read(self, messages: Messages, decoded: Decoded) -> None:
        """Set the batch of `decoded`, and add to its rejects, skips and notices."""
        rows, left = self._quick(messages)
        others, seen = self._general.read(messages, left, decoded)
        if others:
            rows = merge(others if rows is None else [rows, *others])
        if rows is None or not len(rows.messages):
            return
        for record in (*seen, *self._look_at_last(messages, int(rows.messages[-1]))):
            decoded.notices += self._changes.appeared(record)
        decoded.notices += self._changes.vanished(rows.values)
        decoded.batch = self._batch(rows, messages)
        if extra := self._layout.choice.extra:
            decoded.extra = list(rows.labels[extra])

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
            items = self._general.items(messages, place)[-1:]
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
