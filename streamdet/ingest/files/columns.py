"""Gives a table's columns their meaning: numbers, names or times."""

import unicodedata
from collections.abc import Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamdet.config.input import InputSettings
from streamdet.core.records import Fields, Floats, Ints
from streamdet.errors import UsageError
from streamdet.ingest.choice import (
    OPENING_RECORDS,
    Choice,
    awaited_entity,
    choose_fields,
    is_long_enough,
)
from streamdet.ingest.files.chunks import Spelling
from streamdet.ingest.files.dates import (
    DateReader,
    are_serial_dates,
    is_compact_date,
    numbers_as_times,
)
from streamdet.ingest.files.numbers import (
    POINT,
    NumberReader,
    is_missing,
    is_text,
    looks_like_number,
)
from streamdet.ingest.files.source import Source
from streamdet.ingest.files.tables import Rows, Table
from streamdet.ingest.values import to_key

_MOST_OPENING_CELLS = 2**21


class Columns:
    """`choice` is settled on the opening rows, by the rules that the worker follows."""

    def __init__(
        self,
        source: Source,
        table: Table,
        settings: InputSettings,
        spelling: Spelling,
        label: str | None,
        fields: Fields | None = None,
    ) -> None:
        self._source, self._table = source, table
        self._rest = table.read()
        self._held: list[Rows] = []
        self.opening = opening = self._first_cells(OPENING_RECORDS)
        self.numeric = [name for name, column in opening.items() if _holds_numbers(column)]
        self.numbers = NumberReader(source.name, spelling.decimal_mark, table.likely_decimal_mark)
        if table.label and label not in (None, table.label):
            settings = settings.model_copy(update={"ignore": (*settings.ignore, table.label)})
        self.choice: Choice = choose_fields(
            self._opening_records(settings),
            settings,
            extra=label or table.label,
            fields=fields,
            table=True,
        )
        self.are_serial_dates = False
        if time := self.choice.time:
            where = f"the column {time} of {source.name}"
            self._dates = DateReader(where, spelling.day_first, lambda: self._all_cells(time))
            if time in self.numeric and all(
                map(is_compact_date, filter(None, texts(opening[time])))
            ):
                self.numeric.remove(time)
            if time in self.numeric:
                numbers = self.numbers.read({time: opening[time]})[time][0]
                self.are_serial_dates = are_serial_dates(time, numbers)

    def rows(self) -> Iterator[Rows]:
        """Can be called once."""
        held, self._held = self._held, []
        yield from held
        self._source.stop_rewinding()
        yield from self._rest

    def progress(self, rows: Rows) -> float | None:
        if self._table.total_rows:
            return float(rows.positions[-1] + 1) / self._table.total_rows
        return self._source.progress()

    def times(self, rows: Rows) -> Floats | None:
        if (name := self.choice.time) is None:
            return None
        if name not in self.numeric:
            return self._dates.read(rows.columns[name])
        numbers = self.numbers.read({name: rows.columns[name]})[name][0]
        return numbers_as_times(numbers, self.are_serial_dates)

    def _first_cells(self, size: int) -> dict[str, pa.Array]:
        count = sum(len(rows.positions) for rows in self._held)
        while count < size and (rows := next(self._rest, None)) is not None:
            self._held.append(rows)
            count += len(rows.positions)
        if not count:
            raise UsageError(f"{self._source.name} has no data rows; check the export.")
        return {
            name: pa.concat_arrays([rows.columns[name][:size] for rows in self._held])[:size]
            for name in self._table.names
        }

    def _opening_records(self, settings: InputSettings) -> list[dict[str, object]]:
        """More than the usual number where entities must return before a field can be judged."""
        size, records = OPENING_RECORDS, self._as_records(self.opening)
        while len(records) == size and size * len(self.opening) < _MOST_OPENING_CELLS:
            awaited = [key for record in records if (key := awaited_entity(record, settings))]
            if is_long_enough(size, awaited):
                break
            size *= 2
            records = self._as_records(self._first_cells(size))
        return records

    def _as_records(self, cells: dict[str, pa.Array]) -> list[dict[str, object]]:
        """Doubtful spellings are guessed here, since a column may turn out not to be needed."""
        numbers = NumberReader(self._source.name, None, POINT)
        read = numbers.read({name: cells[name] for name in self.numeric})
        dates = DateReader("", True, list)
        columns = [
            read[name][0].tolist() if name in read else [dates.respell(c) for c in texts(column)]
            for name, column in cells.items()
        ]
        return [dict(zip(cells, row, strict=True)) for row in zip(*columns, strict=True)]

    def _all_cells(self, name: str) -> Iterator[str]:
        return chain.from_iterable(texts(rows.columns[name]) for rows in self._table.read())


def texts(column: pa.Array) -> list[str]:
    cells: list[str] = pc.utf8_trim_whitespace(_as_text(column)).fill_null("").to_pylist()
    return cells


def coded_names(column: pa.Array) -> tuple[Ints, list[str | None]]:
    """The distinct names in a column, and each row's place among them."""
    is_plain = pa.types.is_floating(column.type) or pa.types.is_binary(column.type)
    encoded = pc.dictionary_encode(column if is_plain else _as_text(column), "encode")
    cells = encoded.dictionary.to_pylist()
    tidy = [unicodedata.normalize("NFC", c.strip()) if isinstance(c, str) else c for c in cells]
    return encoded.indices.to_numpy().astype(np.int64), list(map(to_key, tidy))


def names(column: pa.Array) -> list[str | None]:
    codes, distinct = coded_names(column)
    cells: list[str | None] = np.array(distinct, dtype=object)[codes].tolist()
    return cells


def _as_text(column: pa.Array) -> pa.Array:
    if pa.types.is_timestamp(column.type) and column.type.tz:
        column = column.cast(pa.timestamp(column.type.unit, "UTC"))
    try:
        return column.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return pa.array(list(map(to_key, column.to_pylist())), pa.string())


def _holds_numbers(column: pa.Array) -> bool:
    if not is_text(column):
        kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
        return any(is_kind(column.type) for is_kind in (*kinds, pa.types.is_duration))
    present = [cell for cell in texts(column) if not is_missing(cell)]
    numbers = sum(map(looks_like_number, present))
    return numbers > 0 and 2 * numbers >= len(present)
