"""A partition's models in shared arrays, a slot each. An unkeyed partition is a pool of one."""

from collections.abc import Iterator, Sequence

import numpy as np

from streamdet.config.detector import DetectorSettings
from streamdet.core.outcomes import Census, CentreMap, IncidentType
from streamdet.detection import control, tuning
from streamdet.detection.arena import Arena, Sizes
from streamdet.detection.centres.window import READY
from streamdet.detection.findings import FINDING
from streamdet.detection.incidents.events import allocate_events
from streamdet.detection.lessons import ENTRY, Lessons
from streamdet.detection.model import PARTITION, WORK
from streamdet.detection.plan import has_young, make_plan, make_rules
from streamdet.detection.restart import Restarter
from streamdet.detection.runtime import entities
from streamdet.detection.runtime.arrays import Doubles, Hashes, Integers, Singles, Table
from streamdet.detection.runtime.entities import SHARED
from streamdet.detection.runtime.hashing import NO_TEXT, hash_texts
from streamdet.detection.runtime.jit import unchecked
from streamdet.detection.runtime.layout import Shape, as_rows, row_dtype
from streamdet.detection.runtime.prefetch import busy_lines
from streamdet.detection.visit import Pool
from streamdet.detection.walk import Columns, walk
from streamdet.detection.young import HELD, YoungEntities
from streamdet.errors import UsageError

OPEN_FLAGS: dict[IncidentType, str] = {
    "outliers": "in_episode",
    "stuck": "is_stuck",
    "silent": "is_silent",
}
"""The member that says whether a model has an open incident of each type."""


class ModelPool:
    """Owns the arrays that the kernels work on. It has room for at least `least` models and young
    entities, so that a full pool keeps all of them when a new release makes them larger."""

    def __init__(
        self,
        settings: DetectorSettings,
        shape: Shape,
        keyed: bool,
        memory_bytes: int,
        least: tuple[int, int] = (0, 0),
        is_series: bool = False,
    ) -> None:
        self.shape, self.keyed = shape, keyed
        self.sizes = Sizes.of(shape, has_young(settings, keyed, is_series))
        needed_bytes = (1 + keyed) * self.sizes.slot
        if memory_bytes < needed_bytes and not least[0]:
            raise UsageError(
                f"state.max_memory is {memory_bytes:,} bytes, and the models need at least "
                f"{needed_bytes:,}; raise it."
            )
        memory_bytes -= memory_bytes % self.sizes.slot
        memory_bytes = max(memory_bytes, needed_bytes, self.sizes.taken(*least))
        self._reserved_bytes = memory_bytes if keyed else needed_bytes
        self.models, self._young = Arena.reserve(shape, self.sizes, self._reserved_bytes)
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
            self._young_arrays(),
            make_plan(settings, shape, keyed, is_series),
            make_rules(settings.rules, shape),
            np.cumsum([0, *map(len, shape.components.values())]),
            busy_lines(self.models.dtype),
            np.zeros(512, FINDING),
            np.zeros((512, shape.lengths["fields"])),
            allocate_events(),
            Lessons(as_rows(np.zeros(0, row_dtype(ENTRY, shape))), np.zeros((0, 0), np.float32)),
            np.zeros((512, 2), np.int64),
            np.zeros(5, np.int64),
        )
        self._restarter: Restarter | None = None
        self._walk = walk
        self.admitted: list[Hashes] = []
        """The keys that the last walk met as new."""
        self.allow(self._reserved_bytes)

    def _young_arrays(self) -> YoungEntities:
        directory = entities.allocate_directory(len(self._young) + 1)
        return YoungEntities(
            as_rows(self._young), directory, as_rows(np.zeros(1, self._young.dtype))
        )

    @property
    def young(self) -> Table:
        """The young entities' rows. That of slot 1 is the first."""
        return self._young[::-1][: self.arrays.young.directory.ledger["used"][0] - 1]

    def bytes_at(self, sizes: Sizes) -> int:
        """A keyed pool is always allowed one entity."""
        return max(sizes.taken(self.used, len(self.young)), (1 + self.keyed) * sizes.slot)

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

        `names` are those of the batch's keys. Its arrays must be contiguous, and of their types.
        """
        end, self.admitted = 0, []
        while end < len(batch.values):
            end = self._walk(arrays := self.arrays, batch, end)
            self._walk = unchecked(walk) if self._walk is walk else self._walk
            findings, newcomers, last_slot, *_ = arrays.counts.tolist()
            if self._has_restarts[0]:
                self._restart_fields(last_slot)
            if newcomers and names is not None:
                self._note_newcomers(arrays.newcomers[:newcomers], batch.keys, names)
            if findings or arrays.events.filled.item():
                yield end, arrays.findings[:findings], self.events()

    def _note_newcomers(self, found: Integers, keys: Hashes, names: Sequence[str | None]) -> None:
        has_model = found[:, 0] < self.used
        slots, rows = found[has_model].T.tolist()
        self.names.update(zip(slots, map(names.__getitem__, rows), strict=True))
        self.admitted.append(keys[found[~has_model, 1] if self.sizes.young else rows])

    def events(self) -> Table:
        """Those of the last kernel that was called."""
        return self.arrays.events.table[: self.arrays.events.filled.item()]

    def slot_of(self, name: str | None) -> int | None:
        """No name is the shared model's."""
        slots = np.flatnonzero(self.arrays.directory.keys[: self.used] == hash_texts([name])[0])
        return int(slots[0]) if len(slots) else None

    def knows(self, name: str | None) -> bool:
        return self.slot_of(name) is not None or hash_texts([name])[0] in self.young["key"]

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

    def allow(self, memory_bytes: int) -> None:
        """Past so many bytes, a newcomer evicts. They must be no fewer than it has taken."""
        if self.keyed and memory_bytes > self._reserved_bytes:
            self.keep(np.arange(self.used), memory_bytes)
        ledger, capacity = self.arrays.directory.ledger, len(self.models) - bool(self.sizes.young)
        ledger["most"] = min(memory_bytes // self.sizes.slot, capacity)
        ledger["bytes"] = min(memory_bytes, capacity * self.sizes.model)

    def surplus(self, memory_bytes: int) -> Integers:
        """The slots of the models that would not fit, which are the idlest."""
        count = max(self.used - max(memory_bytes // self.sizes.slot, 2), 0)
        is_established = self.arrays.directory.established[1 : self.used]
        return 1 + np.lexsort((self.models["last_seen"][1 : self.used], is_established))[:count]

    def keep(self, slots: Integers, memory_bytes: int) -> None:
        """Moves these models, in order, to new memory, with the young entities that fit there.
        The others count as evicted."""
        sizes, old, young = self.sizes, self.arrays.directory, self.young
        self._reserved_bytes = max(memory_bytes, 2 * sizes.slot)
        room = (self._reserved_bytes - len(slots) * sizes.model) // max(sizes.young, 1)
        young_slots = np.sort(np.argsort(-young["last_seen"])[:room])
        evictions = self.evictions + self.used - len(slots) + len(young) - len(young_slots)
        models, self._young = Arena.reserve(self.shape, sizes, self._reserved_bytes)
        np.take(self.models, slots, out=models[: len(slots)], mode="clip")
        named = enumerate(slots.tolist())
        self.names = {new: self.names[slot] for new, slot in named if slot in self.names}
        directory = entities.allocate_directory(len(models))
        directory.changed[: len(slots)] = old.changed[slots] | (slots != np.arange(len(slots)))
        self.models = models
        self.arrays = self.arrays._replace(
            models=as_rows(models), directory=directory, young=self._young_arrays()
        )
        self.rebuild_directory(len(slots), evictions, min(old.ledger["hand"][0], len(slots) - 1))
        self.load_young(young[young_slots])
        self.arrays.young.directory.changed[: len(young_slots) + 1] = True
        self.allow(self._reserved_bytes)

    def load_young(self, rows: Table) -> None:
        directory = self.arrays.young.directory
        directory.ledger["used"] = len(rows) + 1
        self.young[:] = rows
        directory.keys[1 : len(rows) + 1] = rows["key"]
        entities.enter_all(directory, 1 + np.argsort(rows["last_seen"]))

    def newcomers(self, keys: Hashes) -> tuple[int, int]:
        """How many more models and young entities these records make at most, if there is room."""
        unknown = keys[(_slots_of(self.arrays.directory, keys) == SHARED) & (keys != NO_TEXT)]
        unknown, records = np.unique(unknown, return_counts=True)
        if not self.sizes.young:
            return len(unknown), 0
        slots = _slots_of(self.arrays.young.directory, unknown)
        records[slots > 0] += self.young["records"][slots[slots > 0] - 1]
        return int(np.count_nonzero(records > HELD)), int(np.count_nonzero(slots == SHARED))

    def retire(self, slots: Sequence[int]) -> None:
        """These entities will not come again. Their incidents expire, and none opens for that."""
        control.retire(self.arrays, np.array(slots, np.int64))

    def rebuild_directory(self, used: int, evictions: int, hand: int) -> None:
        """Call once, when every slot has been loaded."""
        directory = self.arrays.directory
        directory.ledger[["used", "evictions", "hand"]] = used, evictions, hand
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
            state_bytes=len(models) * self.sizes.model + len(self.young) * self.sizes.young,
            warming=len(own) - ready + len(self.young),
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


def _slots_of(directory: entities.Directory, keys: Hashes) -> Integers:
    entities.find_all(directory, keys, slots := np.empty(len(keys), np.int64))
    return slots
