"""The engine, on arrays."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from streamdet import snapshot, state
from streamdet.config.job import Settings
from streamdet.config.load import validate_settings
from streamdet.decoding.shapes import positional_names
from streamdet.decoding.values import epoch_seconds, to_keys, to_times
from streamdet.engine import Engine, trained_fields
from streamdet.errors import UsageError
from streamdet.outcomes import Census, Outcome
from streamdet.records import Batch, Fields, Floats
from streamdet.storage import read_model_file, replacing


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

    def process(
        self,
        rows: ArrayLike,
        times: ArrayLike | None = None,
        keys: Iterable[object] | None = None,
        *,
        explain: bool = False,
    ) -> Outcome:
        """Judge `rows` (n, d), in which NaN is a missing value. Batch sizes change nothing.

        `times` are dates, or counts since 1970. `keys` name each row's entity; give them from
        the first call on. With `explain`, the result also holds an alert for each outlier.
        """
        values = as_rows(rows)
        if self._engine is None:
            self._engine = self._start(values.shape[1], keys is not None)
        elif keys is not None and self._settings.input.key is None:
            raise UsageError("This detector began without keys; give them from the first call on.")
        end = self._rows + len(values)
        batch = Batch(
            values,
            np.arange(self._rows, end),
            None,
            None if times is None else _as_seconds(times),
            None if keys is None else _as_keys(keys),
        )
        for column in (batch.times_s, batch.keys):
            if column is not None and len(column) != len(values):
                raise UsageError(f"Got {len(column)} times or keys for {len(values)} rows.")
        outcome = self._engine.process(batch, explain=explain)
        self._rows = end
        return outcome

    def _start(self, width: int, keyed: bool) -> Engine:
        fields = self._fields or Fields(tuple(positional_names(width)))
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
        parts = snapshot.unpack(read_model_file(path))
        head = state.read_head(parts)
        settings = validate_settings({"detector": head.detector})
        detector = cls()
        detector._settings = _with_key(settings, head.fixed["input.key"] is not None)
        detector._engine = Engine.resume(head, parts, detector._settings, None)
        detector._rows = detector._engine.pool.records
        return detector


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
    return to_keys(keys.tolist() if isinstance(keys, np.ndarray) else list(keys))
