"""A file as the JSON messages in which a worker finds the records that a backtest finds."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import reduce
from itertools import chain
from operator import getitem
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from streamdet.config.input import InputSettings
from streamdet.core.records import Bools, Floats, Messages, Reject
from streamdet.ingest.choice import Choice
from streamdet.ingest.decoder import Decoder
from streamdet.ingest.files.chunks import Spelling
from streamdet.ingest.files.columns import Columns, names, texts
from streamdet.ingest.files.formats import open_table
from streamdet.ingest.files.json_dates import dated_messages
from streamdet.ingest.files.numbers import is_text
from streamdet.ingest.files.reading import for_a_file
from streamdet.ingest.files.source import Source
from streamdet.ingest.files.tables import Rows, Table
from streamdet.ingest.formats.json_reader import JsonReader
from streamdet.ingest.refusals import Unusable
from streamdet.ingest.shapes import Path as Place
from streamdet.ingest.shapes import read_record, split
from streamdet.ingest.values import to_keys, to_times

IGNORED = "ignored by the settings"
CODE = re.compile(r"0\d+|\d{16,}")
"""As numbers these would lose their leading zeros or their last digits."""
LARGEST_EXACT_INTEGER = 2**53


@dataclass(frozen=True, slots=True)
class Outgoing:
    messages: Messages
    progress: float | None
    rejects: list[Reject] = field(default_factory=list)
    """Rows that cannot be cut into the table's columns, and so are not sent."""
    notices: list[str] = field(default_factory=list)


def outgoing_messages(
    path: str | Path, settings: InputSettings, label: str | None, spelling: Spelling
) -> Iterator[Outgoing]:
    """The label and the ignored fields are left out. Keys and timestamps follow the settings."""
    settings = for_a_file(settings).model_copy(update={"fields": None})
    with ExitStack() as stack:
        source = Source(path, stack)
        if table := open_table(source, settings.columns):
            yield from _from_table(table, Columns(source, table, settings, spelling, label))
        else:
            for messages in _from_json(source, settings, label, spelling):
                yield Outgoing(messages, source.progress())


def _withheld(choice: Choice) -> set[str]:
    ignored = {name for name, why in choice.left_out.items() if why == IGNORED}
    return ignored | ({choice.extra} if choice.extra else set())


def _encoded(keys: Sequence[str | None]) -> list[bytes | None]:
    return [None if key is None else key.encode(errors="replace") for key in keys]


def _from_table(table: Table, columns: Columns) -> Iterator[Outgoing]:
    choice = columns.choice
    sent = [name for name in table.names if name not in _withheld(choice)]
    as_arrays = table.is_array and sent == [n for n in table.names if n != table.label]
    numeric = [
        name
        for name in columns.numeric
        if name in sent
        and name not in (choice.key, *choice.categories)
        and not (is_text(first := columns.opening[name]) and any(map(CODE.fullmatch, texts(first))))
    ]
    for rows in columns.rows():
        times_s = columns.times(rows)
        cells = _cells(columns, rows, sent, numeric)
        if (
            choice.time
            and times_s is not None
            and (choice.time not in columns.numeric or columns.are_serial_dates)
        ):
            cells[choice.time] = _iso_times(times_s)
        records: Iterator[Any] = zip(*cells.values(), strict=True)
        if not as_arrays:
            records = (dict(zip(sent, record, strict=True)) for record in records)
        values = list(map(msgspec.json.Encoder().encode, records))
        keys = _encoded(cells[choice.key]) if choice.key else None
        messages = Messages(values, rows.positions, times_s, keys)
        yield Outgoing(messages, columns.progress(rows), rows.rejects, table.notices)


def _cells(
    columns: Columns, rows: Rows, sent: list[str], numeric: list[str]
) -> dict[str, list[Any]]:
    read = columns.numbers.read({name: rows.columns[name] for name in numeric})
    cells = {}
    for name in sent:
        column = rows.columns[name]
        if name in read:
            cells[name] = _numbers(column, *read[name])
        elif name in (columns.choice.key, *columns.choice.categories):
            cells[name] = names(column)
        elif pa.types.is_boolean(column.type):
            cells[name] = column.to_pylist()
        else:
            cells[name] = [text or None for text in texts(column)]
    return cells


def _numbers(column: pa.Array, values: Floats, stray: Bools | None) -> list[Any]:
    """A stray cell goes as its text, so that the worker rejects what the backtest rejects."""
    if pa.types.is_integer(column.type):
        return list(column.to_pylist())
    if np.all((values == np.floor(values)) & (np.abs(values) < LARGEST_EXACT_INTEGER)):
        return list(values.astype(np.int64).tolist())
    cells: list[Any] = values.tolist()
    for row in np.flatnonzero(np.isinf(values)):
        cells[row] = (
            "Infinity" if values[row] > 0 else "-Infinity"
        )  # Strict JSON has no such number.
    for row in np.flatnonzero(stray) if stray is not None else ():
        cells[row] = column[row].as_py()
    return cells


def _iso_times(times_s: Floats) -> list[str | None]:
    micros = pa.array(
        np.rint(np.nan_to_num(times_s) * 1e6).astype(np.int64), mask=np.isnan(times_s)
    )
    spelled = texts(micros.cast(pa.timestamp("us")))
    return [f"{t.replace(' ', 'T').removesuffix('.000000')}Z" if t else None for t in spelled]


def _from_json(
    source: Source, settings: InputSettings, label: str | None, spelling: Spelling
) -> Iterator[Messages]:
    """Records go as they are, broken ones too, unless something must be read or taken out."""
    batches = dated_messages(source, settings.time, spelling)
    if not (settings.key or settings.time or settings.ignore or label):
        yield from batches
        return
    decoder, held = Decoder(settings, extra=label), []
    for messages in batches:
        held.append(messages)
        if decoder.decode(messages).batch:
            break
    decoder.finish()
    for messages in chain(held, batches):
        yield _edited(messages, decoder.choice, settings) if decoder.choice else messages


def _edited(messages: Messages, choice: Choice, settings: InputSettings) -> Messages:
    reader, withheld = JsonReader(settings), _withheld(choice)
    values, offsets, keys, times = [], [], [], []
    for value, offset in zip(messages.values, messages.offsets.tolist(), strict=True):
        for text, cells in _records(value or b"", reader, withheld):
            values.append(text)
            offsets.append(offset)
            keys.append(cells.get(choice.key or ""))
            times.append(cells.get(choice.time or "", math.nan))
    return Messages(
        values,
        np.array(offsets),
        to_times(times) if choice.time else None,
        _encoded(to_keys(keys)) if choice.key else None,
    )


def _records(
    value: bytes, reader: JsonReader, withheld: set[str]
) -> list[tuple[bytes, dict[str, object]]]:
    """Each record of a message gets a message of its own, since their keys may differ."""
    records = []
    try:
        route, items = split(reader.parse(value, None))
        for item in items:
            places: dict[str, Place] = {}
            record = read_record(item, reader.settings.columns, places)
            for *path, last in (places[name] for name in withheld & places.keys()):
                holder: Any = reduce(getitem, path, item)
                if isinstance(last, int):
                    holder[last] = None  # The later items must keep their places.
                else:
                    del holder[last]
            is_changed = route is not None or withheld
            text = json.dumps(item, separators=(",", ":")).encode() if is_changed else value
            records.append((text, record.cells if record else {}))
    except Unusable:
        records = []
    return records or [(value, {})]
