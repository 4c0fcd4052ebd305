"""An agent's messages to batches, in which each series is an entity."""

import math
from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter

import numpy as np

from streamdet.config.input import InputSettings
from streamdet.core.records import Batch, Copy, Ints, Messages, SeriesColumns
from streamdet.core.series import Series
from streamdet.ingest.agents.points import Points
from streamdet.ingest.agents.reader import Agent, AgentReader
from streamdet.ingest.batch import Decoded, empty_rows
from streamdet.ingest.included import copy_fields
from streamdet.ingest.kinds import TOO_MANY_KINDS, Kinds, KnownKinds, Table
from streamdet.ingest.series.catalogue import EXCLUDED, Catalogue
from streamdet.ingest.series.turnover import Turnover


class SeriesExtraction:
    def __init__(
        self, agent: Agent, settings: InputSettings, kinds: KnownKinds, include: Sequence[str] = ()
    ) -> None:
        self._agent, self._settings, self._include = agent, settings, include
        self._kinds, self._turnover = Kinds(kinds), Turnover()
        self._start_catalogue()

    def _start_catalogue(self) -> None:
        self._catalogue = Catalogue(self._settings)
        self._reader = AgentReader(self._agent, self._catalogue.register)

    def read(self, messages: Messages, decoded: Decoded) -> None:
        """Set the batch of `decoded`, and add to its rejects and skips."""
        if self._turnover.drops(self._catalogue.entries["hash"][: len(self._catalogue.keys)]):
            self._start_catalogue()
        points = self._reader.parse(messages.values)
        self._catalogue.complete()
        entries = self._catalogue.entries[points.series]
        tables = self._tables(points, entries["form"], entries["width"])
        kept = np.sort(np.concatenate([np.empty(0, np.int64), *(t.rows for t in tables)]))
        if len(kept) < len(entries):
            tables = [table._replace(rows=kept.searchsorted(table.rows)) for table in tables]
        parts, lost = self._kinds.sort(tables)
        for row in kept[lost].tolist():
            points.rejects.append((points.messages[row], points.indexes.item(row), TOO_MANY_KINDS))
        rejects = (why.at(messages.offsets.item(at), index) for at, index, why in points.rejects)
        decoded.rejects += sorted(rejects, key=attrgetter("position", "index"))
        decoded.skipped += points.skipped.total()
        decoded.skipped_as += points.skipped
        if len(kept := np.delete(kept, lost)):
            decoded.batch = batch = self._batch(messages, points, kept)
            batch.series = SeriesColumns(
                entries["hash"][kept], entries["metric"][kept], self._catalogue.metrics
            )
            batch.parts = parts
            if self._include:
                copy_series(batch, self._include)

    def _tables(self, points: Points, forms: Ints, widths: Ints) -> list[Table]:
        tables, starts = [], np.cumsum(widths) - widths
        order = np.argsort(forms, kind="stable")
        for rows in (
            np.split(order, np.flatnonzero(np.diff(forms[order])) + 1) if len(order) else ()
        ):
            if forms[rows[0]] == EXCLUDED:
                points.skipped["excluded points"] += len(rows)
                continue
            measurement, names, places = self._catalogue.forms[forms[rows[0]]]
            table = Table(measurement, names, rows, points.values[starts[rows, None] + places])
            if len(empty := empty_rows(table.values)):
                points.skipped["points without a number"] += len(empty)
                table = table.take(np.delete(np.arange(len(rows)), empty))
            tables += [table] if len(table.rows) else []
        return tables

    def _batch(self, messages: Messages, points: Points, kept: Ints) -> Batch:
        places, time = points.messages[kept], self._settings.time
        times_s = None if time == "none" else points.times_s[kept]
        if times_s is not None and messages.timestamps_s is not None:
            is_kafkas = np.isnan(times_s) | (time == "kafka")
            times_s = np.where(is_kafkas, messages.timestamps_s[places], times_s)
        keys = list(map(self._catalogue.keys.__getitem__, points.series[kept].tolist()))
        no_columns = np.empty((len(kept), 0))
        return Batch(no_columns, messages.offsets[places], points.indexes[kept], times_s, keys)


def copy_series(batch: Batch, names: Sequence[str]) -> None:
    """Let the batch copy a point's name, labels and fields, under the names that agents use."""
    held = replace(batch)  # A cycle through `copy` would keep the batch until the collector runs.

    def copy(row: int) -> Copy:
        series, (part, at) = Series.of((held.keys or ())[row] or ""), held.locate(row)
        cells = zip(part.kind.fields.numeric, part.values[at].tolist(), strict=True)
        fields = {name: value for name, value in cells if not math.isnan(value)}
        labels = series.labels
        whole = {"name": series.name, "fields": fields, "tags": labels, "labels": labels}
        return copy_fields(names, fields, whole, labels)

    batch.copy = lambda rows: [copy(row) for row in rows.tolist()]
