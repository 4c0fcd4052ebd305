"""Divides a partition's share of memory among its kinds of record, in the order in which their
entities come. A kind takes it a slot at a time, and keeps what it has taken."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from streamdet.config.job import Settings
from streamdet.core.records import Batch, Kind, Part
from streamdet.detection.arena import Sizes
from streamdet.detection.plan import has_young, make_shape
from streamdet.detection.runtime.arrays import Hashes
from streamdet.detection.young import HELD
from streamdet.engine.engine import Engine, key_hashes, reshaped


class Records(NamedTuple):
    """Those of one kind in a batch."""

    part: Part
    keys: Hashes
    """Empty if they have none."""

    def cut(self, span: slice) -> Records:
        part = Part(self.part.kind, self.part.rows[span], self.part.values[span])
        return Records(part, self.keys[span])


class Budget:
    def __init__(self, settings: Settings, engines: Mapping[int, Engine], share_bytes: int) -> None:
        self._settings, self._engines = settings, engines
        self.share_bytes = share_bytes
        self._held_bytes: dict[int, int] = {}
        self._sizes: dict[Kind, Sizes] = {}

    @property
    def held_bytes(self) -> int:
        return sum(self._held_bytes.values())

    @property
    def free_bytes(self) -> int:
        return max(self.share_bytes - self.held_bytes, 0)

    def recount(self, number: int) -> None:
        self._held_bytes[number] = self._engines[number].held_bytes

    def allowance(self, number: int) -> int:
        slot = self._engines[number].pool.sizes.slot
        return self._held_bytes[number] + self.free_bytes // slot * slot

    def sizes(self, kind: Kind) -> Sizes:
        if kind not in self._sizes:
            settings, is_series = self._settings, kind.measurement is not None
            if engine := self._engines.get(kind.number):
                shape = reshaped(engine.pool.shape, settings, kind.fields, kind.measurement)
            else:
                shape = make_shape(settings.detector, kind.fields, is_series=is_series)
            with_young = has_young(settings.detector, self._is_keyed(kind), is_series)
            self._sizes[kind] = Sizes.of(shape, with_young)
        return self._sizes[kind]

    def would_widen(self, engine: Engine, kind: Kind) -> bool:
        """A field that the settings name is added even if the memory is full."""
        if engine.fields == kind.fields:
            return False
        extra_bytes = engine.pool.bytes_at(self.sizes(kind)) - engine.held_bytes
        return extra_bytes <= self.free_bytes or bool(self._settings.input.fields)

    def by_kind(self, batch: Batch) -> list[Records]:
        keys = key_hashes(batch)
        is_whole = len(batch.parts) == 1 or not len(keys)
        return [Records(part, keys if is_whole else keys[part.rows]) for part in batch.parts]

    def in_safe_order(self, kinds: Sequence[Records]) -> Iterator[Records]:
        """Kinds may take their turns in any order, unless the memory could run out meanwhile.
        Who gets the last of it must not depend on where the batch was cut."""
        growing = [one for one in kinds if self._can_grow(one.part.kind)]
        is_one_kind = len({one.part.kind.number for one in kinds}) == 1
        if is_one_kind or not self.lacking_bytes(growing, self.free_bytes):
            yield from kinds
            return
        rows = [one.part.rows for one in kinds]
        middle = (min(one[0] for one in rows) + max(one[-1] for one in rows)) // 2
        cuts = [(one, int(one.part.rows.searchsorted(middle, "right"))) for one in kinds]
        early = [one.cut(slice(cut)) for one, cut in cuts if cut]
        late = [one.cut(slice(cut, None)) for one, cut in cuts if cut < len(one.part.rows)]
        yield from self.in_safe_order(early)
        yield from self.in_safe_order(late)

    def lacking_bytes(self, kinds: Sequence[Records], free_bytes: int) -> int:
        if sum(self._wanted_bytes(one, is_exact=False) for one in kinds) <= free_bytes:
            return 0
        # A kind that gains a field comes in several parts, which may have the same newcomers.
        parts = Counter(one.part.kind.number for one in kinds)
        wanted = (self._wanted_bytes(k, is_exact=parts[k.part.kind.number] == 1) for k in kinds)
        return max(sum(wanted) - free_bytes, 0)

    def new_models_bytes(self, kinds: Sequence[Records]) -> int:
        return sum(self._newcomers(one)[0] * self.sizes(one.part.kind).slot for one in kinds)

    def _is_keyed(self, kind: Kind) -> bool:
        return kind.measurement is not None or self._settings.input.key is not None

    def _can_grow(self, kind: Kind) -> bool:
        engine = self._engines.get(kind.number)
        return (
            engine is None
            or self.would_widen(engine, kind)
            or engine.pool.sizes.slot <= self.free_bytes
        )

    def _wanted_bytes(self, records: Records, *, is_exact: bool) -> int:
        """The most that the records take if there is room. Unless exact, any of them may be new."""
        kind = records.part.kind
        engine, any_count = self._engines.get(kind.number), len(records.keys) * self._is_keyed(kind)
        sizes = engine.pool.sizes if engine and engine.fields == kind.fields else self.sizes(kind)
        models, young = self._newcomers(records) if is_exact else (any_count, any_count)
        if engine is None:
            return sizes.taken(1 + max(models, self._is_keyed(kind)), young)
        pool = engine.pool
        return max(sizes.taken(pool.used + models, len(pool.young) + young) - engine.held_bytes, 0)

    def _newcomers(self, records: Records) -> tuple[int, int]:
        """Models, and young entities."""
        kind = records.part.kind
        if not self._is_keyed(kind):
            return 0, 0
        if engine := self._engines.get(kind.number):
            return engine.pool.newcomers(records.keys)
        counts = np.unique(records.keys, return_counts=True)[1]
        return int(np.sum(counts > (HELD if self.sizes(kind).young else 0))), len(counts)
