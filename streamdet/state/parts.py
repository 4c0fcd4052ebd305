"""A pool of models as snapshot parts: a head, and a part for each model."""

from collections.abc import Mapping

import msgspec
import numpy as np

from streamdet.config.job import Settings
from streamdet.core.records import Fields
from streamdet.detection.pool import ModelPool
from streamdet.detection.runtime.layout import STATUS
from streamdet.errors import IncompatibleStateError, SnapshotError
from streamdet.state import frame

HEAD = "head"
Fixed = dict[str, str | int | list[str] | None]


class OpenIncident(msgspec.Struct, frozen=True):
    id: str
    key: str | None


class Head(msgspec.Struct):
    fields: Fields
    fixed: Fixed
    """The settings under which the models were learned, and whose change they do not survive."""
    detector: dict[str, object]
    """All detector settings, for a `Detector` that is loaded from this state."""
    max_centres: int
    memory_bytes: int
    incidents: dict[int, OpenIncident]
    partition: bytes = b""
    used: int = 0
    evictions: int = 0
    hand: int = 0
    checksums: int = 0
    """The sum of the models' checksums, which shows a stale or missing part."""


def fixed_settings(settings: Settings, trained: bytes | None) -> Fixed:
    detector = settings.detector
    return {
        "input.key": settings.input.key,
        "detector.method": detector.method,
        "detector.lags": detector.lags,
        "detector.max_centres": None if trained else detector.max_centres,
        "detector.model (its checksum)": frame.checksum(trained) if trained else None,
        "the counters in detector.rules": sorted(n for n, r in detector.rules.items() if r.counter),
    }


def require_same(saved: Fixed, current: Fixed) -> None:
    for name, value in current.items():
        if saved.get(name) != value:
            raise IncompatibleStateError(
                f"The saved models were learned with {name} as {saved.get(name)!r}, not {value!r}; "
                "change it back, or run `streamdet reset` to start afresh."
            )


def read_head(parts: Mapping[str, bytes]) -> Head:
    return frame.unseal_struct(_part(parts, HEAD), Head)


def read_model(parts: Mapping[str, bytes], slot: int) -> bytes:
    return frame.unseal(_part(parts, _model_part(slot)))


def _model_part(slot: int) -> str:
    return f"model/{slot}"


def _part(parts: Mapping[str, bytes], name: str) -> bytes:
    if name not in parts:
        raise SnapshotError(f"The saved state is incomplete: its part {name} is missing.")
    return parts[name]


class PoolState:
    """Writes a pool's changes as parts, and reads them back."""

    def __init__(self, pool: ModelPool) -> None:
        self._pool = pool
        self._changed = pool.arrays.directory.changed
        self._checksums = np.zeros(len(self._changed), np.uint32)
        self._changed[0] = True

    def changed_bytes(self) -> int:
        """An upper bound: a model that has learned nothing yet is smaller."""
        used = self._pool.used
        return int(np.count_nonzero(self._changed[:used])) * self._pool.slot_bytes

    def take(self, head: Head, everything: bool) -> dict[str, bytes]:
        """An evicted entity's part is replaced by that of the entity that took its slot."""
        pool, parts = self._pool, {}
        slots = np.flatnonzero(self._changed[: pool.used] | everything).tolist()
        for slot in slots:
            part = parts[_model_part(slot)] = frame.seal(pool.slot_to_bytes(slot))
            self._checksums[slot] = frame.checksum(part)
        if not everything:
            self._changed[slots] = False
        ledger = pool.arrays.directory.ledger[0]
        head = msgspec.structs.replace(
            head,
            partition=pool.arrays.partition.tobytes(),
            used=pool.used,
            evictions=int(ledger["evictions"]),
            hand=int(ledger["hand"]),
            checksums=self._checksum_total(),
        )
        return {HEAD: frame.seal_struct(head), **parts}

    def load(self, head: Head, parts: Mapping[str, bytes]) -> None:
        pool = self._pool
        for slot in range(head.used):
            pool.slot_from_bytes(slot, read_model(parts, slot))
            self._checksums[slot] = frame.checksum(parts[_model_part(slot)])
        pool.arrays.partition[:] = np.frombuffer(head.partition, STATUS)
        pool.rebuild_directory(head.used, head.evictions, head.hand)
        self._changed[0] = False
        if self._checksum_total() != head.checksums:
            raise SnapshotError("The saved state mixes parts of different snapshots.")

    def mark_all_changed(self) -> None:
        self._changed[: self._pool.used] = True

    def _checksum_total(self) -> int:
        return int(self._checksums[: self._pool.used].sum(dtype=np.uint64))
