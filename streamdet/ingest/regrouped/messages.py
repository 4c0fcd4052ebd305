"""The messages of `JOB.regrouped`: a prefix, then many records as columns in a frame.

Numbers are little-endian arrays, and a column of texts is its distinct texts and a code a record.
"""

import zlib
from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamdet.config.input import MAX_FIELDS, InputSettings
from streamdet.detection.runtime.hashing import hash_texts
from streamdet.errors import SnapshotError
from streamdet.ingest.kinds import Table
from streamdet.ingest.refusals import Unusable
from streamdet.ingest.regrouped.records import Columns, Objects, Records, objects, side_by_side
from streamdet.state import frame

_MAGIC = b"\xffregrouped"
_LIVE, _HISTORY = _MAGIC + b"L", _MAGIC + b"H"
_USUAL_BYTES = 256 * 1024
_BYTES_A_RECORD = 40
_NOT_OURS = "The message is damaged, or is not one that streamdet regrouped."


class _Texts(msgspec.Struct, array_like=True):
    distinct: list[str | None]
    codes: bytes
    """Empty if there is only one text."""


class _Table(msgspec.Struct, array_like=True):
    measurement: str | None
    names: Annotated[tuple[str, ...], msgspec.Meta(min_length=1, max_length=MAX_FIELDS)]
    rows: bytes
    values: bytes


class _Message(msgspec.Struct):
    reading: int
    topic: str
    partitions: bytes
    offsets: bytes
    indexes: bytes
    times_s: bytes | None
    keys: _Texts
    metrics: _Texts
    categories: dict[str, _Texts]
    copies: list[bytes | None] | None
    tables: list[_Table]


def is_regrouped(value: bytes | None) -> bool:
    return value is not None and value.startswith(_MAGIC)


def is_history(value: bytes | None) -> bool:
    """Whether its records are those of `worker.warm_up`, which are learned in silence."""
    return value is not None and value.startswith(_HISTORY)


def reading_of(settings: InputSettings) -> int:
    """Tells apart the settings under which keys and categories mean different things."""
    return zlib.crc32(msgspec.json.encode((settings.key, settings.categories)))


def pack(
    records: Records, reading: int, most_bytes: int, *, as_history: bool = False
) -> Iterator[bytes | Records]:
    """Messages in order. A record that alone passes `most_bytes` is given back instead."""
    prefix = _HISTORY if as_history else _LIVE
    usual_bytes = min(_USUAL_BYTES, most_bytes // 2)
    least_bytes = _BYTES_A_RECORD * len(records) + sum(t.values.nbytes for t in records.tables)
    start, count = 0, max(len(records) * usual_bytes // least_bytes, 1)
    while start < len(records):
        piece = records.between(start, start + count)
        value = prefix + frame.seal_struct(_message(piece, reading))
        if len(value) <= most_bytes or len(piece) == 1:
            yield value if len(value) <= most_bytes else piece
            start += len(piece)
        count = max(len(piece) * usual_bytes // len(value), 1)


def unpack(value: bytes | None) -> tuple[int, Records]:
    """Its `reading_of` and its records. Raises Unusable, or SnapshotError for a newer release's."""
    if value is None or not value.startswith((_LIVE, _HISTORY)):
        raise Unusable("format", _NOT_OURS)
    framed = value[len(_LIVE) :]
    frame.refuse_newer(frame.version_of(framed))
    try:
        message = frame.unseal_struct(framed, _Message)
        return message.reading, _records(message)
    except SnapshotError, ValueError, IndexError:
        raise Unusable("malformed", _NOT_OURS) from None


def _message(records: Records, reading: int) -> _Message:
    columns = records.columns
    copies = columns.copies.tolist()
    return _Message(
        reading,
        records.topic,
        _bytes(columns.partitions, "<u4"),
        _bytes(columns.offsets, "<i8"),
        _bytes(columns.indexes, "<u4"),
        _bytes(columns.times_s, "<f8") if records.has_times else None,
        _texts(columns.keys),
        _texts(columns.metrics),
        dict(zip(records.categories, map(_texts, columns.categories.T), strict=True)),
        copies if any(copies) else None,
        [
            _Table(t.measurement, t.names, _bytes(t.rows, "<u4"), _bytes(t.values, "<f8"))
            for t in records.tables
        ],
    )


def _records(message: _Message) -> Records:
    offsets = np.frombuffer(message.offsets, "<i8")
    count, times_s, keys = len(offsets), message.times_s, message.keys
    nothing = np.empty(count, object)
    columns = Columns(
        _integers(message.partitions),
        offsets,
        _integers(message.indexes),
        np.full(count, np.nan) if times_s is None else np.frombuffer(times_s, "<f8"),
        hash_texts(keys.distinct)[_codes(keys, count)],
        _column(keys, count),
        _column(message.metrics, count),
        side_by_side([_column(texts, count) for texts in message.categories.values()], count),
        nothing if message.copies is None else objects(message.copies),
        nothing,
    )
    tables = list(map(_table, message.tables))
    rows = np.sort(np.concatenate([table.rows for table in tables]))
    # The kernels check no bounds.
    if any(len(column) != count for column in columns) or not np.array_equal(
        rows, np.arange(count)
    ):
        raise ValueError
    return Records(message.topic, columns, tables, tuple(message.categories), times_s is not None)


def _table(table: _Table) -> Table:
    rows, names = _integers(table.rows), table.names
    if not len(rows) or (np.diff(rows) <= 0).any() or len(set(names)) < len(names):
        raise ValueError
    values = np.frombuffer(table.values, "<f8").reshape(len(rows), len(names))
    return Table(table.measurement, names, rows, values)


def _texts(column: Objects) -> _Texts:
    cells = column.tolist()
    places = {text: place for place, text in enumerate(dict.fromkeys(cells))}
    if len(places) == 1:
        return _Texts([*places], b"")
    codes = np.fromiter(map(places.__getitem__, cells), "<u4", len(cells))
    return _Texts([*places], codes.tobytes())


def _codes(texts: _Texts, count: int) -> NDArray[np.int64]:
    return _integers(texts.codes) if texts.codes else np.zeros(count, np.int64)


def _column(texts: _Texts, count: int) -> Objects:
    return objects(texts.distinct)[_codes(texts, count)]


def _bytes(numbers: NDArray[Any], form: str) -> bytes:
    return numbers.astype(form, copy=False).tobytes()


def _integers(packed: bytes) -> NDArray[np.int64]:
    return np.frombuffer(packed, "<u4").astype(np.int64)
