"""An engine for each kind of record in a partition or a file, within one share of memory."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple
from operator import itemgetter

import numpy as np

from streamdet.config.job import Settings
from streamdet.core.outcomes import Alert, Bands, Census, Incident, Outcome
from streamdet.core.records import Batch, Bools, Fields, Kind, Origin, Part
from streamdet.core.wording import listed
from streamdet.detection.runtime.arrays import Hashes
from streamdet.engine.budget import Budget, Records
from streamdet.engine.crowds import Crowds
from streamdet.engine.engine import NO_MUTES, Engine
from streamdet.engine.interventions import Place, no_outcome, shrink
from streamdet.engine.shares import Usage
from streamdet.errors import SnapshotError
from streamdet.ingest.kinds import in_columns
from streamdet.state.parts import read_head


class Engines:
    def __init__(
        self, settings: Settings, origin: Origin | None, memory_bytes: int, trained: bytes | None
    ) -> None:
        self._settings, self._origin, self._trained = settings, origin, trained
        self.on_shortage: Callable[[Usage], None] | None = None
        """Told what the entities need with a batch, before any eviction. It may raise the share."""
        self.by_kind: dict[int, Engine] = {}
        self.budget = Budget(settings, self.by_kind, memory_bytes)
        self.crowds = Crowds()
        self.keeps_bands = False
        self._notices: list[str] = []
        self._unsaved: set[int] = set()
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
        budget, kinds = self.budget, self.budget.by_kind(batch)
        free_bytes = budget.share_bytes - budget.held_bytes
        if self.on_shortage and (lacking_bytes := budget.lacking_bytes(kinds, free_bytes)):
            now, needed_bytes = self.usage, budget.share_bytes + lacking_bytes
            in_models = min(now.in_models + budget.new_models_bytes(kinds), needed_bytes)
            self.on_shortage(Usage(now.share, needed_bytes, in_models, now.is_churning))
        if len(kinds) == 1:
            whole = self._run(batch, kinds[0], explain, muted)
        else:
            whole = self._run_all(batch, kinds, explain, muted)
        whole.incidents, whole.incident_rows = [*self.crowds.merge(whole.incidents)], []
        return whole

    def _run_all(
        self, batch: Batch, kinds: Sequence[Records], explain: bool, muted: Bools
    ) -> Outcome:
        whole = Outcome(np.empty(len(batch)), NO_MUTES)
        alerts: list[tuple[int, Alert]] = []
        incidents: list[tuple[int, Incident]] = []
        for one in self.budget.in_safe_order(kinds):
            rows = one.part.rows
            outcome = self._run(batch, one, explain, muted[rows] if len(muted) else muted)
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

    def _run(self, batch: Batch, records: Records, explain: bool, muted: Bools) -> Outcome:
        part, keys = records
        kind = part.kind
        engine = self.by_kind.get(kind.number) or self._start(kind)
        if self.budget.would_widen(engine, kind):
            engine = self._resume(kind, engine.to_parts(), kind.fields)
        elif engine.fields != kind.fields:
            self._tell_of_refusal(engine, kind)
            values = in_columns(part.values, kind.fields.numeric, engine.fields.numeric)
            part = Part(kind, part.rows, values)
        engine.pool.allow(allowance := self.budget.allowance(kind.number))
        evictions = engine.pool.evictions
        outcome = engine.process(
            batch.only(part), explain=explain, muted=muted, bands=self.keeps_bands, keys=keys
        )
        if engine.pool.evictions > evictions:
            engine.hold(allowance)
        self._count(kind.number)
        return outcome

    def _start(self, kind: Kind) -> Engine:
        """A partition may pass its share by its first entity, as long as the job could hold one."""
        least_bytes = 2 * self.budget.sizes(kind).slot
        if not self.by_kind:
            least_bytes = min(least_bytes, self._settings.state.max_memory)
        self.by_kind[kind.number] = engine = Engine(
            self._settings,
            kind.fields,
            self._origin,
            memory_bytes=max(self.budget.share_bytes, least_bytes),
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

    def _tell_of_refusal(self, engine: Engine, kind: Kind) -> None:
        if kind not in self._refused:
            self._refused.add(kind)
            names = [name for name in kind.fields.numeric if name not in engine.fields.numeric]
            self._notices.append(
                f"state.max_memory has no room to add {listed(names)} to the models, so it is not "
                "scored. To add it all the same, list all fields in input.fields."
            )

    def _count(self, number: int) -> None:
        self.budget.recount(number)
        self._unsaved.add(number)

    @property
    def usage(self) -> Usage:
        pools = [engine.pool for engine in self.by_kind.values()]
        return Usage(
            self.budget.share_bytes,
            self.budget.held_bytes,
            sum(pool.used * pool.sizes.slot for pool in pools),
            any(pool.evictions >= pool.used + len(pool.young) for pool in pools),
        )

    def allot(self, memory_bytes: int, place_of: Callable[[int], Place]) -> Outcome:
        """Sets the share. Past a smaller one, each kind loses the same part of its entities."""
        outcome, budget = no_outcome(), self.budget
        # An upgrade may have taken the models past the share, and they keep that lead.
        excess_bytes = max(budget.held_bytes - budget.share_bytes, 0)
        if (kept := (memory_bytes + excess_bytes) / max(budget.held_bytes, 1)) < 1:
            for number, engine in self.by_kind.items():
                if engine.pool.keyed:
                    shrink(engine, int(kept * engine.held_bytes), place_of(number), outcome)
                    self._count(number)
        self.budget.share_bytes = memory_bytes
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
