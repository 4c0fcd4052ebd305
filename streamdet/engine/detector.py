"""The engine, on arrays."""

import difflib
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from streamdet.config.detector import DetectorSettings
from streamdet.config.job import Settings
from streamdet.config.load import validate_settings
from streamdet.core.outcomes import Census, Outcome
from streamdet.core.records import Batch, Fields, Floats
from streamdet.core.storage import read_model_file, replacing
from streamdet.engine.engine import Engine, trained_fields
from streamdet.errors import UsageError
from streamdet.ingest.refusals import Unusable, listed
from streamdet.ingest.shapes import flatten, positional_names
from streamdet.ingest.values import epoch_seconds, to_keys, to_number, to_times
from streamdet.state import frame
from streamdet.state import parts as state

_ELSEWHERE = {
    "key": "pass keys= to process()",
    "time": "pass times= to process()",
    "ignore": "name the columns to score in fields=",
    "categories": "it scores numbers only, so use `streamdet backtest` with input.categories",
}


class Detector:
    """Scores each row, then learns it, exactly as the worker does for a partition.

    Keywords are the `detector` settings, such as `alert_rate`, `method` and `seed`. `fields`
    names the columns, for `rules` and alerts; `max_memory` caps the models of a keyed detector.

    >>> rows = np.random.default_rng(0).normal(size=(1000, 3))
    >>> rows[900, 1] = 12
    >>> result = Detector().process(rows, explain=True)
    >>> bool(result.outlier[900]), result.alerts[-1].why[0].field
    (True, 'x1')
    """

    def __init__(
        self,
        *,
        fields: Sequence[str] | None = None,
        max_memory: int | str | None = None,
        **settings: Any,
    ) -> None:
        _require_known(settings)
        if isinstance(settings.get("model"), os.PathLike):
            settings["model"] = os.fspath(settings["model"])
        memory = {} if max_memory is None else {"max_memory": max_memory}
        self._settings = validate_settings({"detector": settings, "state": memory})
        path = self._settings.detector.model
        self._trained = read_model_file(path) if path else None
        self._fields = None if fields is None else Fields(tuple(fields))
        if self._trained and fields is None:
            self._fields = trained_fields(self._trained)
        self._engine: Engine | None = None
        self._rows = 0
        self._has_read_a_time = False
        self._took_names = False
        """Whether the first rows named the fields, so that any further one would go unscored."""

    def process(
        self,
        rows: ArrayLike | Sequence[Mapping[str, Any]],
        times: ArrayLike | None = None,
        keys: Iterable[object] | None = None,
        *,
        explain: bool = False,
    ) -> Outcome:
        """Judge `rows` (n, d), in which NaN is a missing value. Batch sizes change nothing.

        A list of dicts or a data frame is read by name.
        `times` are dates, or counts since 1970. `keys` name each row's entity; give them from
        the first call on. With `explain`, the result also holds an alert for each outlier.
        """
        values, names = (as_rows(rows), None) if isinstance(rows, np.ndarray) else self._read(rows)
        end = self._rows + len(values)
        batch = Batch(
            values,
            np.arange(self._rows, end),
            None,
            None if times is None else self._read_times(times),
            None if keys is None else _as_keys(keys),
        )
        for column in (batch.times_s, batch.keys):
            if column is not None and len(column) != len(values):
                raise UsageError(f"Got {len(column)} times or keys for {len(values)} rows.")
        if self._engine is None:
            self._engine = self._start(values.shape[1], names, keys is not None)
        elif keys is not None and self._settings.input.key is None:
            raise UsageError("This detector began without keys; give them from the first call on.")
        outcome = self._engine.process(batch, explain=explain)
        self._rows = end
        return outcome

    def _read(self, rows: Any) -> tuple[Floats, Sequence[str] | None]:
        """The numbers, and their columns' names if the rows have any."""
        fields = self._engine.fields if self._engine else self._fields
        known = fields.numeric if fields else None
        if isinstance(rows, Mapping):
            raise UsageError("Rows must be a list of records; use [record] for one.")
        if isinstance(rows, Sequence) and len(rows) and isinstance(rows[0], Mapping):
            records = _flat(rows)
            names = known or tuple(records[0])
            self._require_names(names, set().union(*records))
            return as_rows([_numbers(record, names) for record in records]), names
        columns = list(getattr(rows, "columns", ()))
        if not columns or not all(isinstance(name, str) for name in columns):
            return as_rows(rows), None
        if known and known == tuple(positional_names(len(columns))) and known[0] not in columns:
            return as_rows(rows), None  # it began with an array, whose columns had no names
        names = known or tuple(columns)
        if absent := [name for name in names if name not in columns]:
            raise UsageError(f"The rows lack the column {listed(absent)}.")
        self._require_names(names, set(columns))
        return as_rows(rows if list(names) == columns else rows[list(names)]), names

    def _require_names(self, names: Sequence[str], given: set[str]) -> None:
        is_first = self._engine is None and self._fields is None
        if (is_first or self._took_names) and (new := sorted(given.difference(names))):
            raise UsageError(
                f"The first record lacked {listed(new)}; name all that is to be scored in fields=."
            )
        if self._engine is None and given.isdisjoint(names):
            raise UsageError(f"The rows have none of the fields {listed(names)}.")

    def _read_times(self, times: ArrayLike) -> Floats:
        """Once a time has been read, a later unreadable one is missing, as it is on a topic."""
        seconds = _as_seconds(times)
        if not self._has_read_a_time:
            self._has_read_a_time = not np.isnan(seconds).all()
            texts = (isinstance(time, str) and time for time in np.ravel(times))
            if not self._has_read_a_time and any(texts):
                raise UsageError(
                    "No time is readable; give datetimes, ISO 8601 text or counts since 1970."
                )
        return seconds

    def _start(self, width: int, names: Sequence[str] | None, keyed: bool) -> Engine:
        fields = self._fields or Fields(tuple(names or positional_names(width)))
        self._took_names = self._fields is None and names is not None
        if len(fields.numeric) != width:
            raise UsageError(f"The rows have {width} columns for {len(fields.numeric)} fields.")
        self._settings = _with_key(self._settings, keyed)
        return Engine(self._settings, fields, trained=self._trained)

    def census(self) -> Census:
        """The number and size of the models."""
        return self._engine.census() if self._engine else Census(0, 0, 0, 0, 0, 0)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the settings and models atomically, in the format of the worker's snapshots."""
        if self._engine is None:
            raise UsageError("This detector has seen no rows, so there is nothing to save.")
        with replacing(Path(path)) as file:
            file.write(self._engine.to_bytes())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """A detector that goes on exactly as the saved one would have."""
        parts = frame.unpack(read_model_file(path))
        head = state.read_head(parts)
        settings = validate_settings({"detector": head.detector})
        detector = cls()
        detector._settings = _with_key(settings, head.fixed["input.key"] is not None)
        detector._engine = Engine.resume(head, parts, detector._settings, None)
        detector._rows = detector._engine.pool.records
        detector._has_read_a_time = True
        return detector


def _require_known(settings: Mapping[str, object]) -> None:
    known = [*DetectorSettings.model_fields, "fields", "max_memory"]
    for name in settings:
        if name not in known:
            near = difflib.get_close_matches(name, known, n=1)
            cure = f"did you mean {near[0]}?" if near else f"use {', '.join(known)}."
            if elsewhere := _ELSEWHERE.get(name) or _ELSEWHERE.get(name.removesuffix("s")):
                cure = f"{elsewhere}."
            raise UsageError(f"Detector has no keyword {name}; {cure}")


def _flat(records: Sequence[Any]) -> list[dict[str, object]]:
    try:
        return [flatten({str(name): cell for name, cell in record.items()}) for record in records]
    except AttributeError:
        raise UsageError("Rows must be all dicts or all lists of numbers.") from None
    except Unusable as unusable:
        raise UsageError(unusable.reason) from None


def _numbers(record: Mapping[str, object], names: Sequence[str]) -> list[float]:
    numbers = []
    for name in names:
        cell = record.get(name)
        try:
            numbers.append(to_number(cell.item() if isinstance(cell, np.generic) else cell))
        except ValueError:
            raise UsageError(
                f"The field {listed([name])} is not a number; name those to score in fields=."
            ) from None
    return numbers


def as_rows(rows: ArrayLike) -> Floats:
    try:
        values = np.asarray(rows, np.float64)
    except (TypeError, ValueError) as error:
        raise UsageError(f"Rows must be a table of numbers: {error}.") from None
    if values.ndim != 2 or values.shape[1] == 0:
        raise UsageError(
            f"Rows must have the shape (records, fields), not {values.shape}; use [row] for one "
            "record, or values[:, None] for one field."
        )
    return values


def _with_key(settings: Settings, keyed: bool) -> Settings:
    key = settings.input.model_copy(update={"key": "key" if keyed else None})
    return settings.model_copy(update={"input": key})


def _as_seconds(times: ArrayLike) -> Floats:
    given = np.ravel(times)
    if given.dtype.kind == "M":
        return np.asarray((given - np.datetime64(0, "us")) / np.timedelta64(1, "s"), np.float64)
    if given.dtype.kind in "iuf":
        return epoch_seconds(given.astype(np.float64))
    return to_times(given.tolist())


def _as_keys(keys: Iterable[object]) -> list[str | None]:
    if isinstance(keys, str | bytes) or not isinstance(keys, Iterable):
        raise UsageError("keys takes one key for each row; use [key] * len(rows) for one entity.")
    return to_keys(keys.tolist() if isinstance(keys, np.ndarray) else list(keys))
