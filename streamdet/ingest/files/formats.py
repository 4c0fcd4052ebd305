"""Tells a file's format from its contents, so that standard input needs no name."""

from collections.abc import Sequence

from streamdet.config.input import MAX_FIELDS
from streamdet.errors import UsageError
from streamdet.ingest.files.arrays import npy_table, npz_table
from streamdet.ingest.files.delimited import delimited_table
from streamdet.ingest.files.json_text import looks_like_json
from streamdet.ingest.files.source import Source
from streamdet.ingest.files.tables import Table

PARQUET, NPY, ZIP, OLD_EXCEL = b"PAR1", b"\x93NUMPY", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def open_table(source: Source, column_names: Sequence[str]) -> Table | None:
    """None for JSON, which is read as messages. `column_names` are for columns that have none."""
    opening = next(source.blocks(), b"")
    if not opening.strip():
        raise UsageError(f"{source.name} is empty; check the export.")
    if opening.startswith(OLD_EXCEL):
        raise UsageError(f"{source.name} is a spreadsheet; save the table as CSV.")
    if looks_like_json(opening):
        return None
    table = _table(source, opening, column_names)
    if len(table.names) > 2 * MAX_FIELDS:
        raise UsageError(
            f"{source.name} has {len(table.names):,} columns, over the limit of "
            f"{2 * MAX_FIELDS:,}; save one record a row."
        )
    return table


def _table(source: Source, opening: bytes, column_names: Sequence[str]) -> Table:
    if opening.startswith(PARQUET):
        from streamdet.ingest.files.parquet import (
            parquet_table,  # Slow to import, and seldom needed.
        )

        return parquet_table(source)
    if opening.startswith(NPY):
        return npy_table(source, column_names)
    if opening.startswith(ZIP):
        return npz_table(source, column_names)
    return delimited_table(source, column_names)
