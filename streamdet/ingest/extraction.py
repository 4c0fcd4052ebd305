"""Reads messages by a settled layout: the usual ones in bulk, and the rest one by one."""

from collections.abc import Iterable
from itertools import islice
from operator import attrgetter, itemgetter
from typing import Any

import msgspec
import numpy as np

from streamdet.core.records import Ints, Messages, Reject
from streamdet.ingest.batch import BatchBuilder, Decoded
from streamdet.ingest.choice import OPENING_RECORDS
from streamdet.ingest.formats.readers import Found, Reader
from streamdet.ingest.formats.typed import template_of
from streamdet.ingest.layout import Layout, Rows, merge, wrong_length
from streamdet.ingest.members import Members
from streamdet.ingest.refusals import MAX_MESSAGE_VALUES, Unusable
from streamdet.ingest.shapes import read_record
from streamdet.ingest.times import TimeReader

_FEWEST_RECORDS_FOR_BULK = 16
_OFFSETS_PER_LOOK, _FIRST_OFFSETS_PER_LOOK = 4099, 127
"""Primes, so that looks do not fall in step with entities that take turns. The second holds up to
the first, so that a short file gets several looks too."""


class Extraction:
    def __init__(self, layout: Layout, reader: Reader, times: TimeReader) -> None:
        self._layout = layout
        self._reader = reader
        self._builder = BatchBuilder(
            layout.choice, times, "offset" if reader.settings.topic else "row"
        )
        self._members = Members(layout)
        self._is_new = True
        self._quick = reader.quick(layout, self._members.known)
        self._one_record = template_of(msgspec.structs.replace(layout, route=None), {}, Any)

    def read(self, messages: Messages, decoded: Decoded) -> None:
        """Set the batch of `decoded`, and add to its rejects, skips and notices."""
        has_names = self._layout.width is None
        looks = _looks(messages.offsets) if has_names else []
        if self._is_new and has_names:
            # Or the whole first batch would be looked at, for its unchosen members.
            self._watch(messages, islice(self._reader.records(messages), OPENING_RECORDS), looks)
            self._is_new = False
        strangers: list[int] = []
        rows, left = self._quick(messages, strangers)
        parts: list[Rows] = []
        singles = self._read_singly(messages, left, parts, decoded) if left else []
        if has_names:
            for place in looks:
                singles += islice(self._reader.records(messages, [place]), 1)
            singles += self._reader.records(messages, strangers)
            self._watch(messages, sorted(singles, key=itemgetter(0, 1)), looks)
        if parts:
            rows = merge(parts if rows is None else [rows, *parts])
        if rows is None or not len(rows.messages):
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
        self._builder.deliver(batch, rows.labels, decoded)

    def _watch(self, messages: Messages, records: Iterable[Found], looks: list[int]) -> None:
        """Look for new fields where a record has a new member, and at regular offsets, for those
        inside the members that the quick path skips. Neither depends on how a record was read."""
        choice, has_grown = self._layout.choice, False
        for place, index, item, record in records:
            if record.cells.keys().isdisjoint(choice.numeric):
                continue  # Its reject names its fields.
            if (is_new := self._members.learn(item)) or (place in looks and not index):
                offset = messages.offsets.item(place)
                self._builder.changes.appeared(offset, choice.other_numbers(record))
                has_grown |= is_new
        if has_grown:
            self._quick = self._reader.quick(self._layout, self._members.known)

    def _read_singly(
        self, messages: Messages, places: list[int], parts: list[Rows], decoded: Decoded
    ) -> list[Found]:
        """The general path, which reads any shape and alone rejects. Adds its rows to `parts`."""
        reader, layout = self._reader, self._layout
        found: list[Found] = []
        rejects: list[Reject] = []
        long = set()

        def reject(place: int, index: int, why: Unusable) -> None:
            why = why if place in long else reader.diagnosis(messages, place, why)
            rejects.append(why.at(messages.offsets.item(place), index))

        for place in places:
            try:
                items = reader.items_at(messages, place)
                if len(items) > layout.most_records:
                    reason = f"The message holds more than {MAX_MESSAGE_VALUES:,} values."
                    raise Unusable("limit", reason)
            except Unusable as unusable:
                reject(place, 0, unusable)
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
        return found

    def _read_tidy(self, items: list[Any], place: int, parts: list[Rows]) -> Iterable[int]:
        """Add the tidy records of a long message to `parts` in bulk; give the others' indexes."""
        if self._one_record is None or len(items) < _FEWEST_RECORDS_FOR_BULK:
            return range(len(items))
        rows, left = self._one_record.convert(items, [])
        if rows is not None:
            owners = np.full_like(rows.messages, place)
            parts.append(Rows(rows.values, owners, rows.messages, rows.labels))
        return left


def _looks(offsets: Ints) -> list[int]:
    """The places of the messages whose first record is read in full."""
    period: Any = _OFFSETS_PER_LOOK
    if offsets[0] < period:
        period = np.where(offsets < period, _FIRST_OFFSETS_PER_LOOK, period)
    places: list[int] = (offsets % period == 0).nonzero()[0].tolist()
    return places
