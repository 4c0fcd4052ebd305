"""Regrouped records to batches. The result never depends on where batches are cut."""

from collections.abc import Sequence
from typing import cast

import msgspec
import numpy as np

from streamdet.config.input import InputSettings
from streamdet.core.records import (
    Batch,
    Copy,
    Fields,
    Ints,
    Kind,
    Messages,
    MetricType,
    Origin,
    SeriesColumns,
)
from streamdet.ingest.batch import Decoded
from streamdet.ingest.kinds import TOO_MANY_KINDS, Kinds, KnownKinds
from streamdet.ingest.refusals import Unusable
from streamdet.ingest.regrouped.messages import reading_of, unpack
from streamdet.ingest.regrouped.records import Columns, Objects, Records, join, objects
from streamdet.ingest.series.extraction import copy_series

FOREIGN = "records regrouped under other settings"
_MOST_REMEMBERED = 2**18
_COPY_DECODER = msgspec.json.Decoder(Copy, float_hook=float)


class RegroupedExtraction:
    """Sorts the records into kinds of its own, as its partition has only some of the entities."""

    def __init__(
        self,
        settings: InputSettings,
        kinds: KnownKinds,
        include: Sequence[str] = (),
        has_extra: bool = False,
    ) -> None:
        self._has_extra = has_extra
        self._settings, self._known, self._include = settings, kinds, include
        self._reading = reading_of(settings)
        self._kinds: Kinds | None = None
        self._metrics: list[tuple[str, MetricType]] = []
        self._metric_places: dict[str | None, int] = {}
        self._has_told = False

    def read(self, messages: Messages, decoded: Decoded) -> None:
        """Set the batch of `decoded`, and add to its rejects, skips and notices."""
        pieces = []
        for value, offset in zip(messages.values, messages.offsets.tolist(), strict=True):
            try:
                reading, records = unpack(value)
            except Unusable as unusable:
                decoded.rejects.append(unusable.at(offset))
                continue
            if reading == self._reading and len(records.categories) == len(self._begin(records)):
                pieces.append(records)
            else:
                self._skip(len(records), decoded)
        if pieces:
            topics = np.repeat(objects([p.topic for p in pieces]), list(map(len, pieces)))
            is_mixed = len({piece.topic for piece in pieces}) > 1
            self.deliver(join(pieces), decoded, topics if is_mixed else None)

    def deliver(self, records: Records, decoded: Decoded, topics: Objects | None = None) -> None:
        """`topics` has each record's, if they differ."""
        self._begin(records)
        assert self._kinds is not None
        parts, lost = self._kinds.sort(records.tables)
        columns, origins = records.columns, _origins(records, topics)
        if len(lost):
            for row in lost.tolist():
                reject = TOO_MANY_KINDS.at(columns.offsets.item(row), columns.indexes.item(row))
                decoded.rejects.append(msgspec.structs.replace(reject, origin=origins[row]))
            columns = Columns._make(np.delete(column, lost, 0) for column in columns)
            origins = np.delete(origins, lost)
        if not parts:
            return
        decoded.batch = batch = Batch(
            np.empty((len(origins), 0)),
            columns.offsets,
            columns.indexes,
            columns.times_s if records.has_times else None,
            columns.keys.tolist(),
            tuple(columns.categories.T.tolist()),
            parts=parts,
            origins=origins,
        )
        if any(part.kind.measurement is not None for part in parts):
            batch.series = SeriesColumns(columns.hashes, *self._number_metrics(columns.metrics))
        if self._include:
            _offer_copies(batch, columns, self._include)
        if self._has_extra:
            decoded.extra = columns.extra.tolist()

    def _begin(self, records: Records) -> tuple[str, ...]:
        """The partition's categories, which its first record settles."""
        kinds = self._known.kinds
        if not kinds:
            # All of the fields, as a trained model needs, though this record may lack some.
            first = next(table for table in records.tables if table.rows[0] == 0)
            if first.measurement is None:
                kinds.append(Kind(0, Fields(first.names, records.categories)))
        categories = kinds[0].fields.categories if kinds else ()
        if self._kinds is None or not kinds:
            is_listed = bool(self._settings.fields and kinds and kinds[0].measurement is None)
            self._kinds = Kinds(self._known, categories, is_listed)
        return categories

    def _skip(self, count: int, decoded: Decoded) -> None:
        decoded.skipped += count
        decoded.skipped_as[FOREIGN] += count
        if not self._has_told:
            self._has_told = True
            decoded.notices.append(
                "Skipping records that were regrouped under another input.key or input.categories."
            )

    def _number_metrics(self, metrics: Objects) -> tuple[Ints, list[tuple[str, MetricType]]]:
        if len(self._metrics) > _MOST_REMEMBERED:
            self._metrics, self._metric_places = [], {}
        cells, places = metrics.tolist(), self._metric_places
        for text in dict.fromkeys(cells).keys() - places.keys():
            stated, _, name = (text or "unknown").partition(" ")
            places[text] = len(self._metrics)
            self._metrics.append((name, cast("MetricType", stated)))
        return np.fromiter(map(places.__getitem__, cells), np.int64, len(cells)), self._metrics


def _offer_copies(batch: Batch, columns: Columns, names: Sequence[str]) -> None:
    copy_series(batch, names)
    of_points = batch.copy

    def copy(row: int) -> Copy:
        if of_points and columns.metrics[row]:
            return of_points(np.array([row]))[0]
        return _COPY_DECODER.decode(columns.copies[row] or b"{}")

    batch.copy = lambda rows: list(map(copy, rows.tolist()))


def _origins(records: Records, topics: Objects | None) -> Objects:
    partitions = records.columns.partitions
    if topics is not None:
        return objects(list(map(Origin, topics.tolist(), partitions.tolist(), strict=True)))
    distinct, places = np.unique(partitions, return_inverse=True)
    return objects([Origin(records.topic, number) for number in distinct.tolist()])[places]
