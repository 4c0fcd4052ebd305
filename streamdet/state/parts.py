"""A pool of models as snapshot parts: a head, and for each model its key and its stored arrays."""

from collections.abc import Iterable, Mapping

import msgspec
import numpy as np

from streamdet.core.records import Bools
from streamdet.detection.model import MODEL, PARTITION
from streamdet.detection.plan import MOST_COLUMNS
from streamdet.detection.pool import OPEN_FLAGS, ModelPool
from streamdet.detection.runtime.arrays import Table
from streamdet.detection.runtime.declarations import members_of
from streamdet.detection.runtime.entities import SHARED
from streamdet.detection.runtime.layout import Shape
from streamdet.detection.signals.sequence import Sequence
from streamdet.detection.vectors.distortion import Vectors
from streamdet.errors import SnapshotError
from streamdet.state import frame, version1
from streamdet.state.consistency import require_consistent
from streamdet.state.head import Head
from streamdet.state.schema import Reader, damaged, required_part, schema_of, stored_bytes
from streamdet.state.young import PAGE, YOUNG_SCHEMA, YoungState

HEAD = "head"
_BYTES_AT_ONCE = 2**22
_MODEL_SCHEMA, _PARTITION_SCHEMA = schema_of(MODEL), schema_of(PARTITION)


def read_head(parts: Mapping[str, bytes]) -> Head:
    part = required_part(parts, HEAD)
    head = (
        version1.read_head(part) if frame.version_of(part) == 1 else frame.unseal_struct(part, Head)
    )
    shape = head.shape
    columns = len(shape.fields.numeric) * (1 + shape.lags)
    if not (0 <= shape.lags <= 64 and 4 <= shape.cells <= 512 and columns <= MOST_COLUMNS):
        raise damaged("its models have an impossible size")
    if not 0 < shape.run <= 512:
        raise damaged("its relations have an impossible size")
    if not head.taught.is_sound():
        raise damaged("its lessons contradict one another")
    if not head.hand < head.used:
        raise damaged("its count of models is wrong")
    required_part(parts, _model_part(head.used - 1))
    if head.young > PAGE * len(parts):
        raise damaged("its count of young entities is wrong")
    return head


def read_names(head: Head, parts: Mapping[str, bytes]) -> list[str | None]:
    """Each slot's key. The shared model has none, and nor has one from format version 1."""
    return [
        _open_model_part(required_part(parts, _model_part(slot)))[0] for slot in range(head.used)
    ]


def read_rows(head: Head, parts: Mapping[str, bytes], slots: Iterable[int], wanted: Shape) -> Table:
    """Some models' stored members, without a pool and so without its checks of the whole."""
    reader = Reader(head.model_schema, head.shape, MODEL, wanted)
    saved = reader.unpack(
        [_open_model_part(required_part(parts, _model_part(slot)))[1] for slot in slots]
    )
    if frame.version_of(parts[HEAD]) == 1:
        version1.restart_overflowed(saved)
    return reader.convert(saved)


def _model_part(slot: int) -> str:
    return f"model/{slot}"


def _open_model_part(part: bytes) -> tuple[str | None, bytes | memoryview]:
    if frame.version_of(part) == 1:
        return None, frame.unseal(part)
    return frame.unseal_struct(part, tuple[str | None, memoryview])


class PoolState:
    """Writes a pool's changes as parts, and reads them back."""

    def __init__(self, pool: ModelPool) -> None:
        self._pool = pool
        self._checksums = np.zeros(0, np.uint32)
        self._saved_slots = 0
        self._young = YoungState(pool)
        self._changed[SHARED] = True
        self._whole_bytes = pool.shape.dtype(_MODEL_SCHEMA).itemsize

    @property
    def _changed(self) -> Bools:
        return self._pool.arrays.directory.changed

    def changed_bytes(self) -> int:
        """An upper bound: a model that has learned nothing yet is smaller."""
        models = int(np.count_nonzero(self._changed[: self._pool.used]))
        return models * self._whole_bytes + self._young.changed_bytes()

    def take(self, head: Head, everything: bool) -> dict[str, bytes]:
        """An evicted entity's part is replaced by that of the entity that took its slot, or by
        an empty one if the slot is gone."""
        pool, parts = self._pool, self._young.take(everything)
        self._checksums = np.resize(self._checksums, pool.used)
        slots = np.flatnonzero(self._changed[: pool.used] | everything).tolist()
        sizes = stored_bytes(pool.models[: pool.used], self._whole_bytes)
        for slot in slots:
            body = pool.arrays.models.data[slot, : sizes[slot]].data
            part = parts[_model_part(slot)] = frame.seal_struct((pool.names.get(slot), body))
            self._checksums[slot] = frame.checksum(part)
        if not everything:
            self._changed[slots] = False
            parts |= dict.fromkeys(map(_model_part, range(pool.used, self._saved_slots)), b"")
            self._saved_slots = pool.used
        ledger = pool.arrays.directory.ledger[0]
        head = msgspec.structs.replace(
            head,
            shape=pool.shape,
            model_schema=_MODEL_SCHEMA,
            partition_schema=_PARTITION_SCHEMA,
            partition=pool.partition.tobytes(),
            used=pool.used,
            young_schema=YOUNG_SCHEMA,
            young=len(pool.young),
            evictions=int(ledger["evictions"]),
            hand=int(ledger["hand"]),
            checksums=self._checksum_total(),
        )
        return {HEAD: frame.seal_struct(head), **parts}

    def load(self, head: Head, parts: Mapping[str, bytes]) -> None:
        pool = self._pool
        self._load_models(head, parts, head.used)
        self._saved_slots = head.used
        pool.partition[:] = self._read_partition(head)
        pool.rebuild_directory(head.used, head.evictions, head.hand)
        self._young.load(head, parts)
        if self._checksum_total() != head.checksums:
            raise SnapshotError("The saved state mixes parts of different snapshots.")
        pool.refresh(thresholds=False)
        require_consistent(pool, head.incidents)
        # The next head will describe today's rows, so any others must all be written again.
        is_current = (head.model_schema, head.shape) == (_MODEL_SCHEMA, pool.shape)
        self._changed[: pool.used] = not is_current

    def start_from(self, parts: Mapping[str, bytes]) -> None:
        """Take a model file's shared model, without its stream's incidents and sequence."""
        head, vectors = read_head(parts), list(members_of(Vectors))
        self._load_models(head, parts, 1)
        self._pool.partition[vectors] = self._read_partition(head)[vectors]
        model = self._pool.models[SHARED]
        for name in (*OPEN_FLAGS.values(), *members_of(Sequence)):
            model[name] = 0
        self._pool.refresh(thresholds=True)
        require_consistent(self._pool, {})

    def mark_all_changed(self) -> None:
        self._changed[: self._pool.used] = True
        self._young.mark_all_changed()

    def _read_partition(self, head: Head) -> Table:
        reader = Reader(head.partition_schema, head.shape, PARTITION, self._pool.shape)
        return reader.convert(reader.unpack([head.partition]))

    def _load_models(self, head: Head, parts: Mapping[str, bytes], count: int) -> None:
        pool = self._pool
        if count > len(pool.models):
            raise damaged("it has several models and no key")
        reader = Reader(head.model_schema, head.shape, MODEL, pool.shape)
        self._checksums = np.zeros(count, np.uint32)
        step = 1 + _BYTES_AT_ONCE // max(reader.saved_dtype.itemsize, self._whole_bytes)
        for first in range(0, count, step):
            slots = range(first, min(first + step, count))
            framed = [required_part(parts, _model_part(slot)) for slot in slots]
            names, bodies = zip(*map(_open_model_part, framed), strict=True)
            self._checksums[slots] = list(map(frame.checksum, framed))
            pool.names |= {slot: name for slot, name in zip(slots, names, strict=True) if name}
            saved = reader.unpack(bodies)
            if frame.version_of(parts[HEAD]) == 1:
                version1.restart_overflowed(saved)
            rows = reader.convert(saved)
            data = rows.view(np.uint8).reshape(len(rows), -1)
            for slot, row, size in zip(slots, data, stored_bytes(rows, data.shape[1]), strict=True):
                pool.arrays.models.data[slot, :size] = row[:size]

    def _checksum_total(self) -> int:
        return int(self._checksums[: self._pool.used].sum(dtype=np.uint64)) + self._young.checksum
