"""NumPy's `.npy` and `.npz` files. `numpy.load` would hold all of an archive's array in memory."""

import math
import zipfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from tokenize import TokenError
from typing import IO

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy

from streamdet.config.input import MAX_FIELDS
from streamdet.errors import UsageError
from streamdet.ingest.files.source import BLOCK_BYTES, Source
from streamdet.ingest.files.tables import Rows, Table
from streamdet.ingest.shapes import positional_names

LABEL = "y"
MIN_BLOCK_ROWS = 256
# NumPy parses the header as Python, and zipfile raises RuntimeError for methods that it lacks.
_DAMAGE = (ValueError, SyntaxError, TokenError, RuntimeError, zipfile.BadZipFile, pa.ArrowException)


class _Array:
    def __init__(self, source: Source, open_stream: Callable[[], IO[bytes]]) -> None:
        self._source, self._open = source, open_stream
        with source.explained(*_DAMAGE):
            self.shape, self._by_column, self.dtype = _read_header(open_stream())
        self.width = math.prod(self.shape[1:])
        if self.dtype.hasobject or self.dtype.kind == "c" or len(self.shape) not in (1, 2):
            raise UsageError(
                f"{source.name} holds a {len(self.shape)}-dimensional array of {self.dtype}; "
                "save real numbers, one row for each record."
            )
        if self.width > MAX_FIELDS:
            raise source.too_wide(self.width, MAX_FIELDS)
        if min(self.shape) < 1:
            raise source.no_rows()

    def blocks(self, block_rows: int) -> Iterator[list[pa.Array]]:
        with self._source.explained(*_DAMAGE):
            _read_header(stream := self._open())
            if (
                self._by_column
            ):  # Fortran order needs seeking, which a compressed stream does slowly.
                stream = self._source.copied(stream)
            for start in range(0, self.shape[0], block_rows):
                block = self._read(stream, start, min(block_rows, self.shape[0] - start))
                native = block.astype(self.dtype.newbyteorder("="), copy=False)
                if self.dtype.names:
                    yield [pa.array(native[name].ravel()) for name in self.dtype.names]
                else:
                    yield [pa.array(column) for column in native.T.copy()]

    def _read(self, stream: IO[bytes], start: int, rows: int) -> np.ndarray:
        size = self.dtype.itemsize
        if not self._by_column:
            return np.frombuffer(stream.read(rows * self.width * size), self.dtype).reshape(
                rows, self.width
            )
        columns = []
        for column in range(self.width):
            stream.seek((column * self.shape[0] + start) * size)
            columns.append(np.frombuffer(stream.read(rows * size), self.dtype, rows))
        return np.array(columns).T


def npy_table(source: Source, column_names: Sequence[str]) -> Table:
    return _table(_Array(source, source.stream), None, column_names)


def npz_table(source: Source, column_names: Sequence[str]) -> Table:
    """The records are the array `X`, or the only one beside `y`, which holds labels."""
    with source.explained(*_DAMAGE):
        archive = zipfile.ZipFile(source.seekable())
    members = {n.removesuffix(".npy"): n for n in archive.namelist() if n.endswith(".npy")}
    if not members:
        raise UsageError(
            f"{source.name} is a spreadsheet or a zip archive; save the table as CSV, or unzip it."
        )
    label = next((name for name in members if name.lower() == LABEL), None)
    others = [name for name in members if name != label] or list(members)
    chosen = [name for name in others if name.lower() == "x"] or others
    if len(chosen) > 1:
        raise UsageError(
            f"{source.name} holds the arrays {', '.join(members)}; save the records as X."
        )
    records = _Array(source, partial(archive.open, members[chosen[0]]))
    if label in (None, chosen[0]):
        return _table(records, None, column_names)
    labels = _Array(source, partial(archive.open, members[label or LABEL]))
    if labels.shape[0] != records.shape[0] or labels.width > 1 or labels.dtype.names:
        raise UsageError(
            f"In {source.name}, y has the shape {labels.shape} but there are "
            f"{records.shape[0]} records; save one label for each."
        )
    return _table(records, labels, column_names)


def _table(records: _Array, labels: _Array | None, column_names: Sequence[str]) -> Table:
    names = list(records.dtype.names or positional_names(records.width, column_names))
    names += [LABEL] if labels else []
    block_rows = max(BLOCK_BYTES // (8 * len(names)), MIN_BLOCK_ROWS)

    def read() -> Iterator[Rows]:
        streams = [array.blocks(block_rows) for array in (records, labels) if array]
        for number, parts in enumerate(zip(*streams, strict=True)):
            columns = [column for part in parts for column in part]
            positions = number * block_rows + np.arange(len(columns[0]))
            yield Rows(dict(zip(names, columns, strict=True)), positions)

    label = LABEL if labels else None
    return Table(names, read, records.shape[0], label=label, is_array=not records.dtype.names)


def _read_header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    is_first_version = npy.read_magic(stream) == (1, 0)
    return (npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0)(stream)
