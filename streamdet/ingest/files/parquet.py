"""Parquet files, with nested columns named by dotted path."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from streamdet.ingest.files.source import BLOCK_BYTES, Source
from streamdet.ingest.files.tables import Rows, Table

OPENING_ROWS = 256
MAX_LIST_ITEMS = 2**15 + 1
"""Just past the limit on columns, so that a longer list is refused quickly."""


def parquet_table(source: Source) -> Table:
    with source.explained(pa.ArrowException):
        file = pyarrow.parquet.ParquetFile(
            source.seekable(), buffer_size=BLOCK_BYTES // 32, pre_buffer=False
        )
        opening = next(file.iter_batches(OPENING_ROWS, use_threads=False), None)
    if opening is None:
        raise source.no_rows()
    list_lengths: dict[str, int] = {}
    names = list(_columns(opening, list_lengths))
    batch_rows = max(BLOCK_BYTES // (8 * max(len(names), 1)), OPENING_ROWS)

    def read() -> Iterator[Rows]:
        start = 0
        with source.explained(pa.ArrowException):
            for batch in file.iter_batches(batch_rows, use_threads=False):
                positions = np.arange(start, start + len(batch))
                nested = dict(zip(batch.schema.names, batch.columns, strict=True))
                yield Rows(_columns(batch, list_lengths), positions, nested=nested)
                start += len(batch)

    return Table(names, read, file.metadata.num_rows)


def _columns(batch: pa.RecordBatch, list_lengths: dict[str, int]) -> dict[str, pa.Array]:
    named = zip(batch.schema.names, batch.columns, strict=True)
    return dict(leaf for name, column in named for leaf in _leaves(name, column, list_lengths))


def _leaves(
    name: str, column: pa.Array, list_lengths: dict[str, int]
) -> Iterator[tuple[str, pa.Array]]:
    """A list gives as many columns as its longest had items when it was first seen."""
    kind = column.type
    if pa.types.is_struct(kind):
        for child, values in zip(kind, column.flatten(), strict=True):
            yield from _leaves(f"{name}.{child.name}", values, list_lengths)
    elif (
        pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)
    ):
        lengths = pc.list_value_length(column).fill_null(0).to_numpy()
        length = list_lengths.setdefault(name, min(int(lengths.max(initial=0)), MAX_LIST_ITEMS))
        starts, items = np.cumsum(lengths) - lengths, column.flatten()
        for place in range(length):
            values = items.take(pa.array(starts + place, mask=lengths <= place))
            yield from _leaves(f"{name}.{place}", values, list_lengths)
    elif pa.types.is_dictionary(kind):
        yield from _leaves(name, column.dictionary_decode(), list_lengths)
    elif pa.types.is_large_string(kind) or pa.types.is_string_view(kind):
        yield name, column.cast(pa.string())
    elif not pa.types.is_nested(kind):
        yield name, column
