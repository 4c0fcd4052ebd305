"""An engine for each kind of record in a partition or a file, within one share of memory."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import astuple
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from streamdet.config.job import Settings
from streamdet.core.outcomes import Alert, Bands, Census, Incident, Outcome
from streamdet.core.records import Batch, Bools, Fields, Kind, Origin, Part
from streamdet.core.wording import listed
from streamdet.detection.arena import Sizes
from streamdet.detection.plan import has_young, make_shape
from streamdet.detection.runtime.arrays import Hashes
from streamdet.detection.young import HELD
from streamdet.engine.crowds import Crowds
from streamdet.engine.engine import NO_MUTES, Engine, key_hashes, reshaped
from streamdet.engine.interventions import Place, no_outcome, shrink
from streamdet.errors import SnapshotError
from streamdet.ingest.kinds import in_columns
from streamdet.state.parts import read_head


class _Records(NamedTuple):
    """Those of one kind in a batch."""

    part: Part
    batch: Batch
    keys: Hashes | None

    def cut(self, span: slice) -> "_Records":
        part = Part(self.part.kind, self.part.rows[span], self.part.values[span])
        return _Records(part, self.batch, None if self.keys is None else self.keys[span])


class Engines:
    """Memory goes to the entities in the order in which they come, whatever their kind."""

    def __init__(
        self, settings: Settings, origin: Origin | None, memory_bytes: int, trained: bytes | None
    ) -> None:
        self._settings, self._origin, self._trained = settings, origin, trained
        self.memory_bytes = memory_bytes
        self.on_shortage: Callable[[int], None] | None = None
        """Told the bytes that a batch needs in all, before any eviction. It may raise the share."""
        self.by_kind: dict[int, Engine] = {}
        self.crowds = Crowds()
        self.keeps_bands = False
        self._notices: list[str] = []
        self._taken_bytes: dict[int, int] = {}
        self._unsaved: set[int] = set()
        self._known_sizes: dict[Kind, Sizes] = {}
        self._refused: set[Kind] = set()

    def restore(self, parts: Mapping[str, bytes], kinds: Sequence[Kind]) -> None:
        """Takes the parts that are its own. Models lose the fields that their kind has lost."""
        folders = _folders(parts)
        for kind in kinds:
            if own := folders.pop(_folder(kind.number), None):
                saved, wanted = read_head(own).shape.fields, set(kind.fields.numeric)
                kept = tuple(name for name in saved.numeric if name in wanted)
                if saved.categories != kind.fields.categories or (wanted and not kept):
                    raise _different_fields()
                self._resume(kind, own, Fields(kept or saved.numeric, saved.categories))
        if folders:
            raise _different_fields()

    def process(self, batch: Batch, *, explain: bool = True, muted: Bools = NO_MUTES) -> Outcome:
        kinds = [self._records(batch, part) for part in batch.parts]
        free_bytes = self.memory_bytes - self.taken_bytes
        if self.on_shortage and (lacking_bytes := self._lacking_bytes(kinds, free_bytes)):
            self.on_shortage(self.memory_bytes + lacking_bytes)
        if len(kinds) == 1:
            whole = self._run(kinds[0], explain, muted)
        else:
            whole = self._run_all(batch, kinds, explain, muted)
        whole.incidents, whole.incident_rows = [*self.crowds.merge(whole.incidents)], []
        return whole

    def _records(self, batch: Batch, part: Part) -> _Records:
        keys = key_hashes(batch.only(part)) if self._is_keyed(part.kind) else None
        return _Records(part, batch, keys)

    def _is_keyed(self, kind: Kind) -> bool:
        return kind.measurement is not None or self._settings.input.key is not None

    def _run_all(
        self, batch: Batch, kinds: Sequence[_Records], explain: bool, muted: Bools
    ) -> Outcome:
        whole = Outcome(np.empty(len(batch)), NO_MUTES)
        alerts: list[tuple[int, Alert]] = []
        incidents: list[tuple[int, Incident]] = []
        for one in self._in_safe_order(kinds):
            rows = one.part.rows
            outcome = self._run(one, explain, muted[rows] if len(muted) else muted)
            whole.score[rows] = outcome.score
            alerts += zip(rows[outcome.outlier].tolist(), outcome.alerts, strict=explain)
            incidents += zip(rows[outcome.incident_rows].tolist(), outcome.incidents, strict=True)
            whole.examples |= outcome.examples
            whole.admitted += outcome.admitted
            whole.bands += (Bands(one.fields, rows, one.values) for one in outcome.bands)
        whole.outlier = whole.score > 1.0
        whole.alerts = [alert for _, alert in sorted(alerts, key=itemgetter(0))]
        whole.incidents = [incident for _, incident in sorted(incidents, key=itemgetter(0))]
        return whole

    def _in_safe_order(self, kinds: Sequence[_Records]) -> Iterator[_Records]:
        """Kinds may take their turns in any order, unless the memory could run out meanwhile.
        Who gets the last of it must not depend on where the batch was cut."""
        growing = [one for one in kinds if self._can_grow(one.part.kind)]
        is_one_kind = len({one.part.kind.number for one in kinds}) == 1
        if is_one_kind or not self._lacking_bytes(growing, self._free_bytes()):
            yield from kinds
            return
        rows = [one.part.rows for one in kinds]
        middle = (min(one[0] for one in rows) + max(one[-1] for one in rows)) // 2
        cuts = [(one, int(one.part.rows.searchsorted(middle, "right"))) for one in kinds]
        early = [one.cut(slice(cut)) for one, cut in cuts if cut]
        late = [one.cut(slice(cut, None)) for one, cut in cuts if cut < len(one.part.rows)]
        yield from self._in_safe_order(early)
        yield from self._in_safe_order(late)

    def _lacking_bytes(self, kinds: Sequence[_Records], free_bytes: int) -> int:
        if sum(self._wanted_bytes(one, is_exact=False) for one in kinds) <= free_bytes:
            return 0
        return max(sum(self._wanted_bytes(one, is_exact=True) for one in kinds) - free_bytes, 0)

    def _can_grow(self, kind: Kind) -> bool:
        engine = self.by_kind.get(kind.number)
        return (
            engine is None
            or self._would_widen(engine, kind)
            or engine.pool.sizes.young > 0
            or engine.pool.sizes.slot <= self._free_bytes()
        )

    def _wanted_bytes(self, records: _Records, *, is_exact: bool) -> int:
        """The most that the records take if there is room. Unless exact, any of them may be new."""
        kind, keys = records.part.kind, records.keys
        engine, models, young = self.by_kind.get(kind.number), 0, 0
        sizes = engine.pool.sizes if engine and engine.fields == kind.fields else self._sizes(kind)
        if keys is not None and not is_exact:
            models = young = len(keys)
        elif keys is not None and engine:
            models, young = engine.pool.newcomers(keys)
        elif keys is not None:
            counts = np.unique(keys, return_counts=True)[1]
            models, young = int(np.sum(counts > (HELD if sizes.young else 0))), len(counts)
        if engine is None:
            return sizes.taken(1 + max(models, keys is not None), young)
        pool = engine.pool
        return max(sizes.taken(pool.used + models, len(pool.young) + young) - pool.taken_bytes, 0)

    def _run(self, records: _Records, explain: bool, muted: Bools) -> Outcome:
        part, batch, keys = records
        kind = part.kind
        engine = self.by_kind.get(kind.number) or self._start(kind)
        if self._would_widen(engine, kind):
            engine = self._resume(kind, engine.to_parts(), kind.fields)
        elif engine.fields != kind.fields:
            self._tell_of_refusal(engine, kind)
            values = in_columns(part.values, kind.fields.numeric, engine.fields.numeric)
            part = Part(kind, part.rows, values)
        engine.pool.allow(engine.pool.taken_bytes + self._free_bytes())
        outcome = engine.process(
            batch.only(part), explain=explain, muted=muted, bands=self.keeps_bands, keys=keys
        )
        self._count(kind.number)
        return outcome

    def _start(self, kind: Kind) -> Engine:
        """A partition may pass its share by its first entity, as long as the job could hold one."""
        least_bytes = 2 * self._sizes(kind).slot
        if not self.by_kind:
            least_bytes = min(least_bytes, self._settings.state.max_memory)
        self.by_kind[kind.number] = engine = Engine(
            self._settings,
            kind.fields,
            self._origin,
            memory_bytes=max(self.memory_bytes, least_bytes),
            trained=self._trained,
            measurement=kind.measurement,
        )
        self._count(kind.number)
        return engine

    def _resume(self, kind: Kind, parts: Mapping[str, bytes], fields: Fields) -> Engine:
        self.by_kind[kind.number] = engine = Engine.restore(
            parts,
            self._settings,
            self._origin,
            trained=self._trained,
            fields=fields,
            measurement=kind.measurement,
        )
        self._count(kind.number)
        return engine

    def _would_widen(self, engine: Engine, kind: Kind) -> bool:
        """A field that the settings name is added even if the memory is full."""
        if engine.fields == kind.fields:
            return False
        extra_bytes = engine.pool.bytes_at(self._sizes(kind)) - engine.pool.taken_bytes
        return extra_bytes <= self._free_bytes() or bool(self._settings.input.fields)

    def _tell_of_refusal(self, engine: Engine, kind: Kind) -> None:
        if kind not in self._refused:
            self._refused.add(kind)
            names = [name for name in kind.fields.numeric if name not in engine.fields.numeric]
            self._notices.append(
                f"state.max_memory has no room to add {listed(names)} to the models, so it is not "
                "scored. To add it all the same, list all fields in input.fields."
            )

    def _sizes(self, kind: Kind) -> Sizes:
        if kind not in self._known_sizes:
            settings, is_series = self._settings, kind.measurement is not None
            if engine := self.by_kind.get(kind.number):
                shape = reshaped(engine.pool.shape, settings, kind.fields, kind.measurement)
            else:
                shape = make_shape(settings.detector, kind.fields, is_series=is_series)
            with_young = has_young(settings.detector, self._is_keyed(kind), is_series)
            self._known_sizes[kind] = Sizes.of(shape, with_young)
        return self._known_sizes[kind]

    def _count(self, number: int) -> None:
        self._taken_bytes[number] = self.by_kind[number].pool.taken_bytes
        self._unsaved.add(number)

    def _free_bytes(self) -> int:
        return max(self.memory_bytes - self.taken_bytes, 0)

    @property
    def taken_bytes(self) -> int:
        return sum(self._taken_bytes.values())

    @property
    def is_churning(self) -> bool:
        pools = (engine.pool for engine in self.by_kind.values())
        return any(pool.evictions >= pool.used + len(pool.young) for pool in pools)

    def allot(self, memory_bytes: int, place_of: Callable[[int], Place]) -> Outcome:
        """Sets the share. Past a smaller one, each kind loses the same part of its entities."""
        outcome, kept = no_outcome(), memory_bytes / max(self.taken_bytes, 1)
        if kept < 1 and memory_bytes < self.memory_bytes:
            for number, engine in self.by_kind.items():
                if engine.pool.keyed:
                    shrink(engine, int(kept * engine.pool.taken_bytes), place_of(number), outcome)
                    self._count(number)
        self.memory_bytes = memory_bytes
        outcome.incidents = [*self.crowds.merge(outcome.incidents)]
        return outcome

    def retire(self, is_gone: Callable[[str], bool]) -> None:
        """As `ModelPool.retire`, for the entities whose keys pass the test."""
        for number, engine in self.by_kind.items():
            if slots := [slot for slot, key in engine.pool.names.items() if key and is_gone(key)]:
                engine.pool.retire(slots)
                self._unsaved.add(number)

    def retire_by_hash(self, are_gone: Callable[[Hashes], Bools]) -> None:
        """The same by the keys' hashes, which are all that format version 1 stored."""
        for number, engine in self.by_kind.items():
            hashes = engine.pool.models["key"][1 : engine.pool.used]
            engine.pool.retire((1 + np.flatnonzero(are_gone(hashes))).tolist())
            self._unsaved.add(number)

    def touch(self) -> None:
        """After a change to any of the engines from outside."""
        self._unsaved.update(self.by_kind)

    def mark_all_changed(self) -> None:
        self.touch()
        for engine in self.by_kind.values():
            engine.mark_all_changed()

    def take_notices(self) -> list[str]:
        notices, self._notices = self._notices, []
        return notices

    def census(self) -> Census | None:
        counts = [astuple(engine.census()) for engine in self.by_kind.values()]
        return Census(*map(sum, zip(*counts, strict=True))) if counts else None

    def changed_bytes(self) -> int:
        return sum(self.by_kind[number].changed_bytes() for number in self._unsaved)

    def take_changes(self) -> dict[str, bytes]:
        """The parts that changed since the last call."""
        numbers, self._unsaved = sorted(self._unsaved), set()
        return {
            f"{_folder(number)}/{name}": part
            for number in numbers
            for name, part in self.by_kind[number].take_changes().items()
        }


def parts_by_kind(
    parts: Mapping[str, bytes], kinds: Sequence[Kind]
) -> list[tuple[Kind, dict[str, bytes]]]:
    """Each kind that has models, with the parts of its engine."""
    folders = _folders(parts)
    return [(kind, own) for kind in kinds if (own := folders.get(_folder(kind.number)))]


def _folders(parts: Mapping[str, bytes]) -> dict[str, dict[str, bytes]]:
    folders: dict[str, dict[str, bytes]] = {}
    for name, part in parts.items():
        folder, _, inside = name.partition("/")
        if folder.startswith(_folder(0)):
            folders.setdefault(folder, {})[inside] = part
    return folders


def _folder(number: int) -> str:
    return f"engine.{number}" if number else "engine"


def _different_fields() -> SnapshotError:
    return SnapshotError("the saved models and the saved choice have different fields")
