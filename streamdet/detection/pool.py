"""A partition's models in shared arrays, a slot each. An unkeyed partition is a pool of one."""

from collections.abc import Iterator, Sequence

import numpy as np

from streamdet.config.detector import DetectorSettings
from streamdet.core.outcomes import Census, CentreMap, IncidentType
from streamdet.detection import control, tuning
from streamdet.detection.centres.window import READY
from streamdet.detection.findings import FINDING
from streamdet.detection.incidents.events import allocate_events
from streamdet.detection.lessons import ENTRY, Lessons
from streamdet.detection.model import MODEL, PARTITION, WORK
from streamdet.detection.plan import make_plan, make_rules
from streamdet.detection.restart import Restarter
from streamdet.detection.runtime import entities
from streamdet.detection.runtime.arrays import Doubles, Hashes, Integers, Singles, Table
from streamdet.detection.runtime.entities import SHARED
from streamdet.detection.runtime.hashing import NO_TEXT, hash_texts
from streamdet.detection.runtime.layout import Shape, as_rows, row_dtype
from streamdet.detection.runtime.prefetch import busy_lines
from streamdet.detection.visit import Pool
from streamdet.detection.walk import Columns, walk
from streamdet.errors import UsageError

OPEN_FLAGS: dict[IncidentType, str] = {
    "outliers": "in_episode",
    "stuck": "is_stuck",
    "silent": "is_silent",
}
"""The member that says whether a model has an open incident of each type."""
_MOST_SLOTS = 2**24


def slot_bytes(shape: Shape) -> int:
    return row_dtype(MODEL, shape).itemsize + entities.BYTES_PER_SLOT


def _reserve(slots: int, shape: Shape) -> Table:
    """The system backs zeroed pages only once they are written, so unused slots are free."""
    try:
        return np.zeros(slots, row_dtype(MODEL, shape))
    except MemoryError:
        raise UsageError(
            f"This machine cannot reserve {slots * slot_bytes(shape):,} bytes; lower "
            "state.max_memory."
        ) from None


class ModelPool:
    """Owns the arrays that the kernels work on. It has room for at least `least_slots` models,
    so that a full pool keeps all of them when a new release makes them larger."""

    def __init__(
        self,
        settings: DetectorSettings,
        shape: Shape,
        keyed: bool,
        memory_bytes: int,
        least_slots: int = 0,
        is_series: bool = False,
    ) -> None:
        self.shape, self.keyed, self.slot_bytes = shape, keyed, slot_bytes(shape)
        capacity = max(min(memory_bytes // self.slot_bytes, _MOST_SLOTS), least_slots)
        if capacity < 1 + keyed:
            raise UsageError(
                f"state.max_memory is {memory_bytes:,} bytes, and the models need "
                f"at least {(1 + keyed) * self.slot_bytes:,}; raise it."
            )
        self.models = _reserve(capacity if keyed else 1, shape)
        self.partition = np.zeros(1, row_dtype(PARTITION, shape))
        self.work = np.zeros(2, row_dtype(WORK, shape))
        self._has_restarts = self.work["has_restarts"]
        self.names: dict[int, str | None] = {}
        """Each slot's entity. One from format version 1 has no name until its next record."""
        self.arrays = Pool(
            as_rows(self.models),
            as_rows(self.partition),
            as_rows(self.work),
            entities.allocate_directory(len(self.models)),
            make_plan(settings, shape, keyed, is_series),
            make_rules(settings.rules, shape),
            np.cumsum([0, *map(len, shape.components.values())]),
            busy_lines(self.models.dtype),
            np.zeros(512, FINDING),
            np.zeros((512, shape.lengths["fields"])),
            allocate_events(),
            Lessons(as_rows(np.zeros(0, row_dtype(ENTRY, shape))), np.zeros((0, 0), np.float32)),
            np.zeros((512, 2), np.int64),
            np.zeros(3, np.int64),
        )
        self._restarter: Restarter | None = None
        self.admitted: list[Hashes] = []
        """The keys that the last walk gave a slot."""

    @property
    def used(self) -> int:
        return int(self.arrays.directory.ledger["used"][0])

    @property
    def evictions(self) -> int:
        return int(self.arrays.directory.ledger["evictions"][0])

    @property
    def records(self) -> int:
        return int(self.partition["records"][0])

    def walk(
        self, batch: Columns, names: Sequence[str | None] | None
    ) -> Iterator[tuple[int, Table, Table]]:
        """Yields where each stretch of rows ends, its findings, and its last row's events.

        `names` are those of the batch's keys.
        """
        end, self.admitted = 0, []
        while end < len(batch.values):
            end = walk(arrays := self.arrays, batch, end)
            findings, newcomers, last_slot = arrays.counts.tolist()
            if self._has_restarts[0]:
                self._restart_fields(last_slot)
            if newcomers and names is not None:
                slots, rows = arrays.newcomers[:newcomers].T.tolist()
                self.names.update(zip(slots, map(names.__getitem__, rows), strict=True))
                self.admitted.append(batch.keys[rows])
            if findings or arrays.events.filled.item():
                yield end, arrays.findings[:findings], self.events()

    def events(self) -> Table:
        """Those of the last kernel that was called."""
        return self.arrays.events.table[: self.arrays.events.filled.item()]

    def slot_of(self, name: str | None) -> int | None:
        """No name is the shared model's."""
        slots = np.flatnonzero(self.arrays.directory.keys[: self.used] == hash_texts([name])[0])
        return int(slots[0]) if len(slots) else None

    def judge_of(self, slot: int) -> int:
        """The slot of the model that judges the entity now."""
        is_own = self.models["windows"][slot] >= READY and not self.arrays.plan["frozen"][0]
        return slot if is_own or self.arrays.plan["is_series"][0] else SHARED

    def probe(self, slot: int, row: Doubles) -> tuple[float, Doubles]:
        """A row's score, and its bands as `fill_bands` gives them. `work[0]` says the rest."""
        bands = np.empty((len(row), 4))
        return control.probe(self.arrays, slot, np.array(row, np.float64), bands), bands

    def set_lessons(self, entries: Table, components: Singles) -> None:
        self.arrays = self.arrays._replace(lessons=Lessons(as_rows(entries), components))

    def refresh(self, *, thresholds: bool) -> None:
        control.refresh(self.arrays, 0, self.used, thresholds)

    def _restart_fields(self, slot: int) -> None:
        self._restarter = self._restarter or Restarter(self.shape)
        for field in np.flatnonzero(self.work["is_restarted"][0]).tolist():
            self._restarter.restart(self.models[slot : slot + 1], field)
        self.work["is_restarted"][0] = self._has_restarts[0] = 0
        control.refresh(self.arrays, slot, slot + 1, False)

    def allow(self, slots: int) -> None:
        """Past this many slots, a newcomer evicts."""
        if self.keyed and (slots := min(slots, _MOST_SLOTS)) > len(self.models):
            self.keep(np.arange(self.used), slots)
        self.arrays.directory.ledger["most"] = min(slots, len(self.models))

    def least_needed(self, count: int) -> Integers:
        """The slots of the entities that should be the first to go."""
        is_established = self.arrays.directory.established[1 : self.used]
        return 1 + np.lexsort((self.models["last_seen"][1 : self.used], is_established))[:count]

    def keep(self, slots: Integers, capacity: int) -> None:
        """Moves these models, in order, to a new array. The others count as evicted."""
        old, places = self.arrays.directory, np.arange(len(slots))
        evictions = self.evictions + self.used - len(slots)
        models = _reserve(capacity, self.shape)
        np.take(self.models, slots, out=models[: len(slots)], mode="clip")
        named = enumerate(slots.tolist())
        self.names = {new: self.names[slot] for new, slot in named if slot in self.names}
        directory = entities.allocate_directory(capacity)
        directory.changed[places] = old.changed[slots] | (slots != places)
        self.models = models
        self.arrays = self.arrays._replace(models=as_rows(models), directory=directory)
        self.rebuild_directory(len(slots), evictions, min(old.ledger["hand"][0], len(slots) - 1))

    def newcomers(self, keys: Hashes) -> int:
        """How many different keys among these have no slot."""
        entities.find_all(self.arrays.directory, keys, slots := np.empty(len(keys), np.int64))
        return len(np.unique(keys[(slots == SHARED) & (keys != NO_TEXT)]))

    def retire(self, slots: Sequence[int]) -> None:
        """These entities will not come again. Their incidents expire, and none opens for that."""
        control.retire(self.arrays, np.array(slots, np.int64))

    def rebuild_directory(self, used: int, evictions: int, hand: int) -> None:
        """Call once, when every slot has been loaded."""
        directory = self.arrays.directory
        directory.ledger[0] = used, 0, evictions, hand, len(self.models)
        directory.keys[:used] = self.models["key"][:used]
        directory.established[:used] = self.models["records"][:used] >= tuning.ESTABLISHED_RECORDS
        directory.named[list(self.names)] = True
        entities.enter_all(directory, 1 + np.argsort(self.models["last_seen"][1:used]))

    def census(self) -> Census:
        models = self.models[: self.used]
        own = models[1:] if self.keyed else models
        frozen = self.arrays.plan["frozen"][0]
        ready = len(own) if frozen else int(np.count_nonzero(own["windows"] >= READY))
        return Census(
            centres=int(models["centre_count"].sum()),
            state_bytes=len(models) * self.slot_bytes,
            warming=len(own) - ready,
            ready=ready,
            evictions=self.evictions,
            open_incidents=sum(int(models[flag].sum()) for flag in OPEN_FLAGS.values()),
        )

    def centre_map(self, name: str | None) -> CentreMap | None:
        if (slot := self.slot_of(name)) is None:
            return None
        slot = SHARED if self.arrays.plan["frozen"][0] else slot
        count, model = self.models["centre_count"][slot], self.models[slot]
        if count == 0 or self.shape.vectors:
            return None
        fields = slice(self.arrays.plan["fields"][0])
        middle, scale = model["middle"][fields], np.nan_to_num(1 / model["inverse_scale"], nan=1.0)
        centres = middle + model["centres"][:count, fields] * scale[fields]
        weights = model["weights"][:count].astype(np.float64)
        return CentreMap(centres, weights, middle.copy(), scale[fields])
