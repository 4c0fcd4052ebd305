"""Reads messages by a settled layout: the usual ones in bulk, and the rest one by one."""

from collections.abc import Iterable
from copy import deepcopy
from dataclasses import replace
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np

from streamdet.core.records import Messages, Reject
from streamdet.ingest.batch import BatchBuilder, Decoded
from streamdet.ingest.discovery import Discovered, Discovery
from streamdet.ingest.formats.readers import Found, Reader
from streamdet.ingest.formats.typed import template_of
from streamdet.ingest.kinds import TOO_MANY_KINDS, KnownKinds
from streamdet.ingest.layout import Layout, Rows, concatenate, merge, wrong_length
from streamdet.ingest.refusals import MAX_MESSAGE_VALUES, RegistryUnavailable, Unusable
from streamdet.ingest.shapes import read_record
from streamdet.ingest.times import TimeReader

_FEWEST_RECORDS_FOR_BULK = 16
_FIRST_STRETCH = 64
"""Messages. After news come short stretches, as what follows more news must be read again."""

Parsed = dict[int, list[Any] | Unusable]


class Extraction:
    def __init__(
        self,
        layout: Layout,
        reader: Reader,
        times: TimeReader,
        kinds: KnownKinds,
        discovered: Discovered,
    ) -> None:
        self._unit = unit = "offset" if reader.settings.topic else "row"
        self._reader = reader
        self._builder = BatchBuilder(layout.choice, times, unit, kinds, reader.settings)
        self.discovery = Discovery(layout, reader, discovered, unit)
        self._follow_layout()

    def _follow_layout(self) -> None:
        self._layout = layout = self.discovery.layout
        self._builder.choice = layout.choice
        self._quick = self._reader.quick(layout, self.discovery.members.known)
        self._one_record = template_of(msgspec.structs.replace(layout, route=None), {}, Any)
        self._stretch, self.discovery.has_news = _FIRST_STRETCH, False

    def read(self, messages: Messages, decoded: Decoded) -> None:
        """Set the batch of `decoded`, and add to its rejects, skips and notices."""
        if self._reader.settings.needs_registry:
            layout, saved = self.discovery.layout, deepcopy(self.discovery.state())
        try:
            pieces = self._read_stretches(messages, decoded)
        except RegistryUnavailable:  # The same messages will come again.
            self.discovery = Discovery(layout, self._reader, saved, self._unit)
            self._follow_layout()
            raise
        self._builder.changes.untold += self.discovery.notices
        self.discovery.notices = []
        if pieces:
            width = len(self._layout.choice.numeric)
            self._deliver(messages, concatenate([p.widened(width) for p in pieces]), decoded)

    def _read_stretches(self, messages: Messages, decoded: Decoded) -> list[Rows]:
        pieces, start, is_watched = [], 0, False
        while start < len(messages.values):
            stretch = messages.between(start, start + self._stretch)
            rows, done = self._read_stretch(stretch, is_watched, decoded)
            if rows is not None:
                pieces.append(replace(rows, messages=start + rows.messages) if start else rows)
            start, is_watched = start + done, done < len(stretch.values)
            self._stretch = min(4 * self._stretch, 2**30)
            if self.discovery.has_news:
                self._follow_layout()
        return pieces

    def _read_stretch(
        self, messages: Messages, is_first_watched: bool, decoded: Decoded
    ) -> tuple[Rows | None, int]:
        """The rows up to a message that adds a field, and the count of messages that they cover."""
        strangers: list[int] = []
        rows, left = self._quick(messages, strangers)
        looks, end = set(self.discovery.looks(messages.offsets)), len(messages.values)
        parsed: Parsed = {}
        for place in sorted({*strangers, *left, *looks}):
            parsed[place] = items = self._items(messages, place)
            if isinstance(items, list) and (place or not is_first_watched):
                self.discovery.watch(messages, place, items, place in looks)
                if self.discovery.layout.choice.fields is not self._layout.choice.fields:
                    end = place
                    rows = rows and rows.take(np.flatnonzero(rows.messages < end))
                    break
        parts: list[Rows] = []
        self._read_singly(messages, {p: parsed[p] for p in left if p < end}, parts, decoded)
        return merge(parts if rows is None else [rows, *parts]) if parts else rows, end

    def _items(self, messages: Messages, place: int) -> list[Any] | Unusable:
        try:
            items = self._reader.items_at(messages, place)
        except Unusable as unusable:
            return unusable.with_traceback(None)
        if len(items) > self._layout.most_records:
            return Unusable("limit", f"The message holds more than {MAX_MESSAGE_VALUES:,} values.")
        return items

    def _deliver(self, messages: Messages, rows: Rows, decoded: Decoded) -> None:
        parts, lost = self._builder.sort(rows.values)
        if len(lost):
            offsets = messages.offsets[rows.messages[lost]].tolist()
            indexes = [0] * len(lost) if rows.indexes is None else rows.indexes[lost].tolist()
            decoded.rejects += map(TOO_MANY_KINDS.at, offsets, indexes, strict=True)
            decoded.rejects.sort(key=attrgetter("position", "index"))
            rows = rows.take(np.delete(np.arange(len(rows.messages)), lost))
        if not len(rows.messages):
            return
        settings, times_s, keys = self._reader.settings, None, None
        if settings.time in (None, "kafka") and messages.timestamps_s is not None:
            times_s = messages.timestamps_s[rows.messages]
        if settings.key == "kafka":
            keys = messages.keys or [None] * len(messages.values)
            if rows.indexes is not None or len(rows.messages) != len(keys):
                keys = list(map(keys.__getitem__, rows.messages.tolist()))
        offsets = messages.offsets[rows.messages]
        batch = self._builder.batch(rows.values, offsets, rows.labels, rows.indexes, times_s, keys)
        self._builder.deliver(batch, parts, rows.labels, decoded)

    def _read_singly(
        self, messages: Messages, parsed: Parsed, parts: list[Rows], decoded: Decoded
    ) -> None:
        """The general path, which reads any shape and alone rejects. Adds its rows to `parts`."""
        reader, layout = self._reader, self._layout
        found: list[Found] = []
        rejects: list[Reject] = []
        long = set()

        def reject(place: int, index: int, why: Unusable) -> None:
            why = why if place in long else reader.diagnosis(messages, place, why)
            rejects.append(why.at(messages.offsets.item(place), index))

        for place, items in parsed.items():
            if isinstance(items, Unusable):
                reject(place, 0, items)
                continue
            decoded.skipped += not items
            if len(items) > 1:
                long.add(place)
            for index in self._read_tidy(items, place, parts):
                try:
                    if (record := read_record(items[index], reader.settings.columns)) is None:
                        decoded.skipped += 1
                    elif layout.width is not None and record.width not in (None, layout.width):
                        raise wrong_length(record.width, layout.width)
                    else:
                        found.append((place, index, items[index], record))
                except Unusable as unusable:
                    reject(place, index, unusable)
        if found:
            owners, indexes, _, records = zip(*found, strict=True)
            cells = [record.cells for record in records]
            values, strays = self._builder.numbers(cells)
            labels = {name: [one.get(name) for one in cells] for name in layout.choice.labels}
            rows = Rows(values, np.array(owners), np.array(indexes), {**labels})
            bad = self._builder.refusals(values, strays, records)
            for row, why in bad.items():
                reject(owners[row], indexes[row], why)
            if extra := layout.choice.extra:
                decoded.rejected_extra += [labels[extra][row] for row in bad]
            parts.append(rows.take(np.delete(np.arange(len(found)), list(bad))) if bad else rows)
        decoded.rejects += sorted(rejects, key=attrgetter("position", "index"))

    def _read_tidy(self, items: list[Any], place: int, parts: list[Rows]) -> Iterable[int]:
        """Add the tidy records of a long message to `parts` in bulk; give the others' indexes."""
        if self._one_record is None or len(items) < _FEWEST_RECORDS_FOR_BULK:
            return range(len(items))
        rows, left = self._one_record.convert(items, [])
        if rows is not None:
            owners = np.full_like(rows.messages, place)
            parts.append(Rows(rows.values, owners, rows.messages, rows.labels))
        return left
