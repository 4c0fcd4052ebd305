"""Decoded records of any partitions, as columns that can be cut, joined and reordered."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamdet.core.records import Batch, Floats, Ints, Origin
from streamdet.detection.runtime.arrays import Hashes
from streamdet.detection.runtime.hashing import hash_texts
from streamdet.ingest.kinds import Table
from streamdet.ingest.values import Coded, Column

Objects = NDArray[np.object_]


class Columns(NamedTuple):
    """A row for each record. A cell of objects is None where a record has no such thing."""

    partitions: Ints
    offsets: Ints
    indexes: Ints
    times_s: Floats
    hashes: Hashes
    keys: Objects
    metrics: Objects
    """A point's type and name, as in `counter bytes_total`."""
    categories: Objects
    """(records, category fields)"""
    copies: Objects
    """The fields of `output.include`, as JSON."""
    extra: Objects
    """A backtest's labels, which are never published."""


@dataclass(frozen=True, slots=True)
class Records:
    topic: str
    columns: Columns
    tables: Sequence[Table]
    """The numbers. Each row is in one table, and a table's rows ascend."""
    categories: tuple[str, ...]
    has_times: bool

    def __len__(self) -> int:
        return len(self.columns.offsets)

    @classmethod
    def of(cls, batch: Batch, origin: Origin, extra: Column | None = None) -> Records:
        count, series = len(batch), batch.series
        keys = batch.keys or [None] * count
        metrics = copies = nothing = np.empty(count, object)
        if series:
            used, places = np.unique(series.metrics, return_inverse=True)
            names = [f"{kind} {name}" for name, kind in map(series.known.__getitem__, used)]
            metrics = objects(names)[places]
        elif batch.copy:  # A point's copy is made from its key and its numbers.
            copies = objects(list(map(msgspec.json.encode, batch.copy(np.arange(count)))))
        columns = Columns(
            np.full(count, origin.partition),
            batch.positions,
            np.zeros(count, np.int64) if batch.indexes is None else batch.indexes,
            np.full(count, np.nan) if batch.times_s is None else batch.times_s,
            series.hashes if series else hash_texts(keys),
            objects(keys),
            metrics,
            side_by_side([objects(column) for column in batch.categories], count),
            copies,
            nothing if extra is None else objects(extra),
        )
        tables = [
            Table(part.kind.measurement, part.kind.fields.numeric, part.rows, part.values)
            for part in batch.parts
        ]
        categories = batch.parts[0].kind.fields.categories
        return cls(origin.topic, columns, tables, categories, batch.times_s is not None)

    def between(self, start: int, end: int) -> Records:
        if start == 0 and end >= len(self):
            return self
        cut = (t.take(slice(*t.rows.searchsorted((start, end)))) for t in self.tables)
        return replace(
            self,
            columns=Columns._make(column[start:end] for column in self.columns),
            tables=[table._replace(rows=table.rows - start) for table in cut if len(table.rows)],
        )

    def in_order(self, order: Ints) -> Records:
        """`order` holds each row once."""
        places = np.empty_like(order)
        places[order] = np.arange(len(order))
        tables = []
        for table in self.tables:
            rows = places[table.rows]
            ranks = order if len(rows) == len(order) else np.argsort(rows)
            tables.append(table._replace(rows=rows[ranks], values=table.values.take(ranks, 0)))
        columns = Columns._make(column.take(order, 0) for column in self.columns)
        return replace(self, columns=columns, tables=tables)


def join(pieces: Sequence[Records]) -> Records:
    """The pieces must have the same categories."""
    if len(pieces) == 1:
        return pieces[0]
    alike: dict[tuple[str | None, tuple[str, ...]], list[tuple[Ints, Floats]]] = defaultdict(list)
    start = 0
    for piece in pieces:
        for table in piece.tables:
            alike[table.measurement, table.names].append((start + table.rows, table.values))
        start += len(piece)
    tables = []
    for form, parts in alike.items():
        rows, values = map(np.concatenate, zip(*parts, strict=True))
        table = Table(*form, rows, values)
        tables.append(table if (np.diff(rows) > 0).all() else table.take(np.argsort(rows)))
    columns = Columns._make(map(np.concatenate, zip(*(p.columns for p in pieces), strict=True)))
    has_times = any(piece.has_times for piece in pieces)
    return replace(pieces[0], columns=columns, tables=tables, has_times=has_times)


def objects(cells: Column) -> Objects:
    cells = cells.texts() if isinstance(cells, Coded) else cells
    return np.fromiter(cells, np.object_, len(cells))


def side_by_side(columns: Sequence[Objects], count: int) -> Objects:
    return np.column_stack(columns) if columns else np.empty((count, 0), object)
