"""One partition's or file's models: batches in, outcomes out. No I/O, no clock."""

from collections.abc import Mapping
from typing import Self

import numpy as np

from streamdet.config.input import InputSettings
from streamdet.config.job import Settings
from streamdet.core.outcomes import Census, CentreMap, Outcome
from streamdet.core.records import Batch, Fields, Floats, Origin
from streamdet.detection.pool import ModelPool, make_plan, slot_bytes
from streamdet.detection.runtime import jit
from streamdet.detection.runtime.entities import SHARED
from streamdet.detection.runtime.hashing import hash_texts
from streamdet.detection.stream import walk
from streamdet.engine.alerts import Narrator
from streamdet.errors import UsageError
from streamdet.state import frame
from streamdet.state import parts as state

_NO_TIMES = np.empty(0)
_NO_KEYS = np.empty(0, np.uint64)
_NO_CATEGORIES = np.empty((0, 0), np.uint64)


class Engine:
    """The worker, the backtest and `Detector` all drive this class.

    `origin` None means a file. `memory_bytes` is this partition's share of the job's memory.
    `trained` is the content of the `detector.model` file.
    """

    def __init__(
        self,
        settings: Settings,
        fields: Fields,
        origin: Origin | None = None,
        *,
        memory_bytes: int | None = None,
        trained: bytes | None = None,
    ) -> None:
        start = frame.unpack(trained) if trained else None
        head = state.Head(
            fields,
            state.fixed_settings(settings, trained),
            settings.detector.model_dump(),
            _trained_size(start, settings, fields) if start else settings.detector.max_centres,
            int(settings.state.max_memory) if memory_bytes is None else memory_bytes,
            {},
        )
        self._build(head, settings, origin)
        if start:
            self.pool.slot_from_bytes(SHARED, state.read_model(start, SHARED))
            self.pool.refit_thresholds()

    @classmethod
    def restore(
        cls,
        parts: Mapping[str, bytes],
        settings: Settings,
        origin: Origin | None = None,
        *,
        trained: bytes | None = None,
    ) -> Self:
        """Continue from the latest of every part, if the models survive these settings."""
        head = state.read_head(parts)
        state.require_same(head.fixed, state.fixed_settings(settings, trained))
        return cls.resume(head, parts, settings, origin)

    @classmethod
    def resume(
        cls, head: state.Head, parts: Mapping[str, bytes], settings: Settings, origin: Origin | None
    ) -> Self:
        """`restore`, for settings that are known to fit."""
        engine = cls.__new__(cls)
        engine._build(head, settings, origin)
        engine._state.load(head, parts)
        if head.detector["alert_rate"] != settings.detector.alert_rate:
            engine.pool.refit_thresholds()
            engine._state.mark_all_changed()
        head.detector = settings.detector.model_dump()
        return engine

    def _build(self, head: state.Head, settings: Settings, origin: Origin | None) -> None:
        detector = settings.detector.model_copy(update={"max_centres": head.max_centres})
        self.fields = head.fields
        self._keyed = settings.input.key is not None
        self.pool = ModelPool(detector, head.fields, self._keyed, head.memory_bytes)
        self._head = head
        self._state = state.PoolState(self.pool)
        self._narrator = Narrator(detector, head.fields, origin)

    def process(self, batch: Batch, *, explain: bool = True) -> Outcome:
        """Score each record, then learn it. `explain` False builds no alerts."""
        count = len(batch.values)
        values = _plain(batch.values) if self.fields.numeric else np.zeros((count, 1))
        times_s = _NO_TIMES if batch.times_s is None else _plain(batch.times_s)
        keys = hash_texts(batch.keys) if self._keyed and batch.keys is not None else _NO_KEYS
        categories = _NO_CATEGORIES
        if batch.categories:
            categories = np.column_stack([hash_texts(column) for column in batch.categories])
        self._require_shapes(batch, len(times_s), len(keys))

        scores = np.empty(count)
        alerts, incidents = [], []
        for start, findings, events in self.pool.walk(values, times_s, keys, categories, scores):
            if explain and len(findings):
                rows = start + findings["row"]
                alerts += self._narrator.alerts(batch, rows, scores[rows], findings)
            for event in events:
                row = start + int(event["row"])
                incidents.append(self._narrator.incident(batch, row, event, self._head.incidents))
        return Outcome(scores, scores > 1.0, alerts, incidents)

    def _require_shapes(self, batch: Batch, times: int, keys: int) -> None:
        """The kernels check no bounds."""
        count, width = batch.values.shape
        if width != len(self.fields.numeric) or len(batch.categories) != len(
            self.fields.categories
        ):
            raise UsageError(f"The records have {width} fields, not {len(self.fields.numeric)}.")
        if (times and times != count) or (keys and keys != count):
            raise UsageError(f"Give a time and a key for each of the {count} records, or none.")

    def census(self) -> Census:
        return self.pool.census()

    def centre_map(self, key: str | None = None) -> CentreMap | None:
        return self.pool.centre_map(int(hash_texts([key])[0]))

    def take_changes(self) -> dict[str, bytes]:
        """The parts of the state that changed since the last call or the restore."""
        return self._state.take(self._head, everything=False)

    def changed_bytes(self) -> int:
        return self._state.changed_bytes()

    def to_parts(self) -> dict[str, bytes]:
        """The whole state."""
        return self._state.take(self._head, everything=True)

    def to_bytes(self) -> bytes:
        """The whole state as one file."""
        return frame.pack(self.to_parts())


def _plain(numbers: Floats) -> Floats:
    """Any other layout would compile the kernels again."""
    numbers = np.ascontiguousarray(numbers, np.float64)
    return numbers if numbers.flags.behaved else numbers.copy()


def _trained_size(parts: Mapping[str, bytes], settings: Settings, fields: Fields) -> int:
    head = state.read_head(parts)
    if head.fields != fields:
        raise UsageError(
            f"The model file scores the fields {', '.join(head.fields.numeric)}; "
            "give those, or train it again."
        )
    wanted = state.fixed_settings(settings, None)
    for name in ("detector.lags", "the counters in detector.rules"):
        if head.fixed[name] != wanted[name]:
            raise UsageError(f"The model file needs {name} to be {head.fixed[name]!r}.")
    return head.max_centres


def trained_fields(trained: bytes) -> Fields:
    return state.read_head(frame.unpack(trained)).fields


def model_bytes(settings: Settings, fields: Fields) -> int:
    """The memory that one entity takes."""
    return slot_bytes(make_plan(settings.detector, fields, keyed=True)[0])


def kernels_cached() -> bool:
    return jit.is_cached(walk)


def warm_kernels() -> None:
    """Compile or load every kernel, so that none stalls a running worker."""
    settings = Settings(input=InputSettings(key="key"))
    engine = Engine(settings, Fields(("x",)), memory_bytes=2**20)
    engine.process(Batch(np.zeros((1, 1)), np.zeros(1, np.int64), keys=["a"]))
    Engine.restore(frame.unpack(engine.to_bytes()), settings).pool.refit_thresholds()
