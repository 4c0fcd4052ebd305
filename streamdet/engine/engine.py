"""The models of one kind of record in a partition or file: batches in, outcomes out. No I/O."""

from collections.abc import Mapping
from typing import Self

import numpy as np
from msgspec.structs import replace

from streamdet.config.job import Settings
from streamdet.core.outcomes import Alert, Bands, Census, CentreMap, Outcome
from streamdet.core.records import SAMPLES, Batch, Bools, Fields, Origin
from streamdet.detection.plan import make_shape
from streamdet.detection.pool import ModelPool
from streamdet.detection.runtime.arrays import Hashes, Table
from streamdet.detection.runtime.hashing import hash_texts
from streamdet.detection.runtime.layout import Shape
from streamdet.detection.walk import Columns
from streamdet.engine.alerts import Narrator, sources
from streamdet.engine.columns import Splitter, contiguous
from streamdet.engine.examples import finite_rows, packed_example
from streamdet.engine.incidents import IncidentLog
from streamdet.engine.included import with_records
from streamdet.engine.local_time import local_times
from streamdet.engine.series_rules import SampleRules, field_rules
from streamdet.engine.teaching import Teacher
from streamdet.errors import UsageError
from streamdet.state import frame
from streamdet.state.head import COUNTERS, Head, fixed_settings, require_same
from streamdet.state.parts import PoolState, read_head

_NO_TIMES, _NO_KEYS, _NO_RULES = np.empty(0), np.empty(0, np.uint64), np.empty((0, 3))
_NO_CATEGORIES, _NO_BANDS = np.empty((1, 0), np.uint64), np.empty((0, 0, 4))
NO_MUTES = np.empty(0, np.bool_)


class Engine:
    """The worker, the backtest and `Detector` all drive this class.

    `origin` None means a file. `memory_bytes` is this partition's share of the job's memory.
    `trained` is the content of the `detector.model` file. `vectors` None finds them by name.
    `measurement` is that of the records' `Kind`.
    """

    def __init__(
        self,
        settings: Settings,
        fields: Fields,
        origin: Origin | None = None,
        *,
        memory_bytes: int | None = None,
        trained: bytes | None = None,
        vectors: tuple[str, ...] | None = None,
        measurement: str | None = None,
    ) -> None:
        is_series = measurement is not None
        start = frame.unpack(trained) if trained else None
        head = Head(
            _trained_shape(start, fields, settings)
            if start
            else make_shape(settings.detector, fields, vectors, is_series=is_series),
            fixed_settings(settings, trained, () if is_series else fields.numeric),
            settings.detector.model_dump(),
            int(settings.state.max_memory) if memory_bytes is None else memory_bytes,
            {},
        )
        self._build(head, head.shape, settings, origin, measurement)
        if start:
            self._state.start_from(start)

    @classmethod
    def restore(
        cls,
        parts: Mapping[str, bytes],
        settings: Settings,
        origin: Origin | None = None,
        *,
        trained: bytes | None = None,
        fields: Fields | None = None,
        measurement: str | None = None,
    ) -> Self:
        """Continue from the latest of every part, if the models survive these settings.

        With other `fields`, a new one warms up and the rest keep what they have learned.
        """
        head = read_head(parts)
        ruled = (fields or head.shape.fields).numeric if measurement is None else ()
        kept = set(head.shape.fields.numeric).intersection(ruled)
        counters = head.fixed.get(COUNTERS)
        saved = (
            {COUNTERS: sorted(kept.intersection(counters))} if isinstance(counters, list) else {}
        )
        require_same(head.fixed | saved, fixed_settings(settings, trained, kept))
        head.fixed = fixed_settings(settings, trained, ruled)
        return cls.resume(head, parts, settings, origin, fields, measurement)

    @classmethod
    def resume(
        cls,
        head: Head,
        parts: Mapping[str, bytes],
        settings: Settings,
        origin: Origin | None,
        fields: Fields | None = None,
        measurement: str | None = None,
    ) -> Self:
        """`restore`, for settings that are known to fit."""
        engine = cls.__new__(cls)
        shape = reshaped(head.shape, settings, fields or head.shape.fields, measurement)
        engine._build(head, shape, settings, origin, measurement)
        engine._state.load(head, parts)
        head.held_bytes -= head.held_bytes % engine.pool.sizes.slot  # if its models have changed
        if head.detector.get("alert_rate") != settings.detector.alert_rate:
            engine.pool.refresh(thresholds=True)
            engine._state.mark_all_changed()
        if (zone := head.zone()) != settings.detector.timezone:
            head.season_shift_s += engine._zones_apart_s(zone)
        head.detector = settings.detector.model_dump()
        return engine

    def _build(
        self,
        head: Head,
        shape: Shape,
        settings: Settings,
        origin: Origin | None,
        measurement: str | None,
    ) -> None:
        detector, is_series = settings.detector, measurement is not None
        keyed = is_series or settings.input.key is not None
        self.fields = shape.fields
        least = head.used, head.young
        self.pool = ModelPool(detector, shape, keyed, head.memory_bytes, least, is_series)
        self._sample_rules = SampleRules(detector.rules) if measurement == SAMPLES else None
        if measurement:
            self.pool.arrays.rules[:] = field_rules(detector.rules, measurement, shape.plain)
        self._head = head
        self._state = PoolState(self.pool)
        self._zone = settings.detector.timezone
        self._narrator = Narrator(detector, shape, keyed, origin, measurement)
        self.reason_fields = self._narrator.field_names
        self._splitter = Splitter(shape)
        self.measurement = measurement
        self.incidents = IncidentLog(self._narrator, self.pool, head.incidents)
        self.teacher = Teacher(self.pool, head.taught)

    def _zones_apart_s(self, earlier: str) -> float:
        """By how much the earlier zone's clock was ahead of this one's, at the latest record."""
        now_s = np.array([np.median(self.pool.models["tick_time_s"][: self.pool.used])])
        return float((local_times(now_s, earlier) - local_times(now_s, self._zone))[0])

    def process(
        self,
        batch: Batch,
        *,
        explain: bool = True,
        muted: Bools = NO_MUTES,
        bands: bool = False,
        keys: Hashes | None = None,
    ) -> Outcome:
        """Score and then learn each record that is not `muted`. `explain` builds the alerts.

        `keys` are the batch's `key_hashes`, if the caller has them.
        """
        count = len(batch.values)
        times_s = _NO_TIMES if batch.times_s is None else contiguous(batch.times_s)
        categories = _NO_CATEGORIES
        if batch.categories:
            categories = np.column_stack([hash_texts(column) for column in batch.categories])
        self._require_shapes(batch, len(times_s), len(batch.keys or ()))

        if not self.pool.keyed:
            keys = _NO_KEYS
        elif keys is None:
            keys = key_hashes(batch)
        values, vectors = self._splitter.split(batch)
        columns = Columns(
            values,
            times_s,
            local_times(times_s, self._zone, self._head.season_shift_s),
            np.ascontiguousarray(keys, np.uint64),
            categories,
            *vectors,
            self._sample_rules.of(batch.series)
            if self._sample_rules and batch.series
            else _NO_RULES,
            np.ascontiguousarray(muted, np.bool_),
            np.full((*values.shape, 4), np.nan) if bands else _NO_BANDS,
            np.empty(count),
        )
        outcome, evictions = Outcome(columns.scores, NO_MUTES), self.pool.evictions
        for end, findings, events in self.pool.walk(columns, batch.keys):
            # Without alerts, an incident still needs that of its worst record.
            first = 0 if explain else max(len(findings) - (len(events) > 0), 0)
            told, examples = self._tell(batch, columns, findings, first)
            if explain and told:
                outcome.alerts += with_records(told, batch, findings["row"])
                outcome.examples |= {
                    a.id: one for a, one in zip(told, examples, strict=False) if one
                }
            for event in events:
                (at,) = sources(batch, slice(end - 1, end), self._narrator.origin)
                worst, example = told[-1] if told else None, examples[-1] if examples else b""
                if self.incidents.note(event, at, outcome, worst, example):
                    outcome.incident_rows.append(end - 1)
        outcome.outlier = columns.scores > 1.0
        if self.pool.evictions > evictions:
            outcome.admitted = self.pool.admitted
        if bands and (plain := self.pool.shape.plain):
            outcome.bands.append(Bands(plain, np.arange(count), columns.bands))
        return outcome

    def _tell(
        self, batch: Batch, columns: Columns, findings: Table, first: int
    ) -> tuple[list[Alert], list[bytes]]:
        """The alerts of the findings from `first` on, and for a topic their examples."""
        if not len(findings := findings[first:]):
            return [], []
        rows, shape, examples = findings["row"], self.pool.shape, []
        alerts = self._narrator.alerts(batch, rows, columns.scores[rows], findings)
        for at in np.flatnonzero(findings["lesson"]).tolist():
            alerts[at].lesson = [*self.teacher.taught.lessons][findings["lesson"][at] - 1]
            alerts[at].summary += f"; it is like the fault that was taught as {alerts[at].lesson}"
        if self._narrator.origin:
            numbers = finite_rows(self.pool.arrays.found_rows[first : first + len(alerts)])
            places, components = findings["reasons"]["field"].tolist(), columns.components[0]
            for at, alert in enumerate(alerts):
                components = columns.components[rows[at]] if shape.vectors else components
                examples.append(
                    packed_example(
                        shape, self.measurement, alert, places[at], numbers[at], components
                    )
                )
        return alerts, examples

    def _require_shapes(self, batch: Batch, times: int, keys: int) -> None:
        """The kernels check no bounds."""
        count, width = batch.values.shape
        if width != len(self.fields.numeric) or len(batch.categories) != len(
            self.fields.categories
        ):
            raise UsageError(f"The records have {width} fields, not {len(self.fields.numeric)}.")
        if (times and times != count) or (keys and keys != count):
            raise UsageError(f"Give a time and a key for each of the {count} records, or none.")

    @property
    def held_bytes(self) -> int:
        return max(self._head.held_bytes, self.pool.bytes_at(self.pool.sizes))

    def hold(self, memory_bytes: int) -> None:
        self._head.held_bytes = memory_bytes

    def census(self) -> Census:
        return self.pool.census()

    def centre_map(self, key: str | None = None) -> CentreMap | None:
        return self.pool.centre_map(key)

    def take_changes(self) -> dict[str, bytes]:
        """The parts of the state that changed since the last call or the restore."""
        return self._state.take(self._head, everything=False)

    def mark_all_changed(self) -> None:
        self._state.mark_all_changed()

    def changed_bytes(self) -> int:
        return self._state.changed_bytes()

    def to_parts(self) -> dict[str, bytes]:
        """The whole state."""
        return self._state.take(self._head, everything=True)

    def to_bytes(self) -> bytes:
        """The whole state as one file."""
        return frame.pack(self.to_parts())


def key_hashes(batch: Batch) -> Hashes:
    if batch.series:
        return batch.series.hashes
    return _NO_KEYS if batch.keys is None else hash_texts(batch.keys)


def reshaped(saved: Shape, settings: Settings, fields: Fields, measurement: str | None) -> Shape:
    """A saved model keeps its cells and its vectors. New fields may form further vectors."""
    detector, is_series, old = settings.detector, measurement is not None, {*saved.fields.numeric}
    new = Fields(tuple(name for name in fields.numeric if name not in old))
    found = make_shape(detector, new, is_series=is_series).vectors
    vectors = tuple(dict.fromkeys((*saved.vectors, *found)))
    return replace(make_shape(detector, fields, vectors, is_series=is_series), cells=saved.cells)


def _trained_shape(parts: Mapping[str, bytes], fields: Fields, settings: Settings) -> Shape:
    head, fixed = read_head(parts), fixed_settings(settings, None, fields.numeric)
    shape = head.shape
    if shape.fields != fields:
        raise UsageError(
            f"The model file scores the fields {', '.join(shape.fields.numeric)}; "
            "give those, or train it again."
        )
    for name in ("detector.lags", COUNTERS):
        if head.fixed.get(name) != fixed[name]:
            raise UsageError(f"The model file needs {name} to be {head.fixed.get(name)!r}.")
    return replace(make_shape(settings.detector, fields, shape.vectors), cells=shape.cells)


def trained_fields(trained: bytes) -> Fields:
    return read_head(frame.unpack(trained)).shape.fields
