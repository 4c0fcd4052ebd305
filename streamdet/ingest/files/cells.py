"""Arrow's columns as the batch builder takes them: names, and times."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamdet.core.records import Floats
from streamdet.core.wording import listed
from streamdet.ingest.values import Coded, Column, to_key

DAY_S = 86_400
SERIAL_OF_1970, SERIAL_OF_2100 = 25_569, 73_051
"""Spreadsheets count days from the end of 1899."""


def texts(column: pa.Array) -> list[str]:
    cells: list[str] = pc.utf8_trim_whitespace(_as_text(column)).fill_null("").to_pylist()
    return cells


def names(column: pa.Array) -> Coded:
    is_plain = pa.types.is_floating(column.type) or pa.types.is_binary(column.type)
    encoded = pc.dictionary_encode(column if is_plain else _as_text(column), "encode")
    cells = encoded.dictionary.to_pylist()
    tidy = [unicodedata.normalize("NFC", c.strip()) if isinstance(c, str) else c for c in cells]
    return Coded(encoded.indices.to_numpy().astype(np.int64), list(map(to_key, tidy)))


def dates(column: pa.Array) -> Column:
    """Arrow reads a column of ISO 8601 in bulk, and any other is left as text."""
    if pa.types.is_integer(column.type):
        column = column.cast(pa.string())
    for kind in (pa.timestamp("us", "UTC"), pa.timestamp("us")):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            column[:1].cast(kind, safe=False)  # A cast that fails is slow.
            return np.asarray(column.cast(kind, safe=False))
    encoded = pc.dictionary_encode(_as_text(column), "encode")
    return Coded(np.asarray(encoded.indices), encoded.dictionary.to_pylist())


def are_serial_dates(name: str, values: Floats) -> bool:
    """Days have long fractions that come to whole seconds; a count of seconds has not."""
    values = values[np.isfinite(values)]
    if not len(values) or values.min() < SERIAL_OF_1970 or values.max() > SERIAL_OF_2100:
        return False
    if re.search("date|datum|day|stamp", name, re.IGNORECASE):
        return True
    return _are_whole(values * DAY_S, 0.05) and not _are_whole(values * 1000, 1e-4)


def serial_hints(stamps: Iterable[str], rows: Sequence[Mapping[str, object]]) -> Iterator[str]:
    """Serial dates are too like other numbers to be taken unasked."""
    for name in stamps:
        if are_serial_dates(name, np.array([row[name] for row in rows], np.float64)):
            yield f"{listed([name])} looks like spreadsheet dates; to use them, name it in --time."


def serial_seconds(days: Floats) -> Floats:
    return np.round((days - SERIAL_OF_1970) * DAY_S, 3)


def _are_whole(values: Floats, tolerance: float) -> bool:
    return bool(np.all(np.abs(values - np.round(values)) <= tolerance))


def _as_text(column: pa.Array) -> pa.Array:
    if pa.types.is_timestamp(column.type) and column.type.tz:
        column = column.cast(pa.timestamp(column.type.unit, "UTC"))
    try:
        return column.cast(pa.string())
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:
        return pa.array(list(map(to_key, column.to_pylist())), pa.string())
