"""Finds the entities that a key, a glob or a selector names, and opens only their models."""

import difflib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from streamdet.core.patterns import is_glob
from streamdet.core.wording import counted, listed
from streamdet.detection.runtime.entities import SHARED
from streamdet.detection.runtime.hashing import hash_texts
from streamdet.engine.mutes import names
from streamdet.errors import UsageError
from streamdet.offline.inspect.facts import Entity, describe
from streamdet.offline.inspect.model import SavedModel, plain_shape
from streamdet.offline.inspect.snapshots import SavedKind
from streamdet.state.parts import read_names, read_rows
from streamdet.state.young import read_young

MOST_OPENED = 12
"""The most keys whose models are kept, to be shown in full."""
_ROWS_AT_ONCE = 256
_SUGGESTIONS = 5


@dataclass(slots=True)
class Found:
    entities: list[Entity] = field(default_factory=list)
    """One for each model. A key has several if it is in several partitions or kinds."""
    models: list[SavedModel] = field(default_factory=list)
    """Theirs, unless there are too many keys."""
    young: int = 0
    """All the job's entities that have no model yet, whose keys are stored only as hashes."""

    @property
    def keys(self) -> set[str | None]:
        return {entity.key for entity in self.entities}


def search(kinds: Iterable[SavedKind], pattern: str | None, job: str, now_s: float) -> Found:
    """Without a pattern, all. A key that is spelled exactly is meant alone."""
    found, keys, near = Found(), set[str | None](), set[str]()
    entities = nameless = records = 0
    has_models = False
    for saved in kinds:
        has_models = True
        _require_keys(saved, pattern, job)
        known = read_names(saved.head, saved.parts)
        entities, nameless = entities + len(known) - 1, nameless + known[1:].count(None)
        found.young += saved.head.young
        for model in _models(saved, _matches(saved, known, pattern)):
            found.entities.append(describe(model, now_s))
            keys.add(model.key)
            if len(keys) <= MOST_OPENED or model.key == pattern:
                found.models.append(model)
        if pattern and not found.entities:
            near.update(_nearest(pattern, filter(None, known)))
            records += _young_records(saved, pattern)
    if not has_models:
        raise UsageError(
            f"the job {job} has saved no models yet; it does so about a minute after its first "
            "records"
        )
    if records and not found.entities:
        raise UsageError(
            f"{listed([pattern or ''])} has had {counted(records, 'record')}, and gets a model of "
            "its own at the eighth; the shared model judges it meanwhile"
        )
    if not found.entities:
        cause = _unknown(pattern, job, _nearest(pattern or "", near), entities, nameless)
        raise UsageError(f"{cause}; {unlisted(found.young)}" if found.young else cause)
    return _narrowed(found, pattern)


def require_match(kinds: Iterable[SavedKind], pattern: str, job: str) -> None:
    """Raises UsageError, with the nearest keys, if the job has saved entities and none matches."""
    near, entities, young = set[str](), 0, 0
    for saved in kinds:
        _require_keys(saved, pattern, job)
        if _matches(saved, known := read_names(saved.head, saved.parts), pattern):
            return
        if _young_records(saved, pattern):
            return
        entities, young = entities + len(known) - 1, young + saved.head.young
        near.update(_nearest(pattern, filter(None, known)))
    if entities:
        cause = _unknown(pattern, job, _nearest(pattern, near), entities, 0)
        raise UsageError(f"{cause}; {unlisted(young)}" if young else cause)


def unlisted(young: int) -> str:
    return f"it keeps no names for its {counted(young, 'key')} with under 8 records"


def _young_records(saved: SavedKind, key: str) -> int:
    rows = read_young(saved.head, saved.parts, plain_shape(saved.head.shape))
    return int(rows["records"][rows["key"] == hash_texts([key])[0]].sum())


def _require_keys(saved: SavedKind, pattern: str | None, job: str) -> None:
    if not saved.is_keyed and pattern not in (None, "*"):
        raise UsageError(
            f"the job {job} has no keys, so leave {listed([pattern or ''])} out, or give '*'"
        )


def _matches(
    saved: SavedKind, known: list[str | None], pattern: str | None
) -> dict[int, str | None]:
    """By slot."""
    if not saved.is_keyed:
        return {SHARED: None}
    is_series = saved.kind.measurement is not None
    matches: dict[int, str | None] = {
        slot: key
        for slot, key in enumerate(known)
        if key and (pattern is None or names(pattern, key, is_series))
    }
    nameless = [slot for slot, key in enumerate(known) if key is None and slot != SHARED]
    if pattern and nameless:  # Format version 1 stored only the keys' hashes.
        (wanted,), shape = hash_texts([pattern]), plain_shape(saved.head.shape)
        for slots in _in_batches(nameless):
            hashes = read_rows(saved.head, saved.parts, slots, shape)["key"]
            matches |= {s: pattern for s, key in zip(slots, hashes, strict=True) if key == wanted}
    return matches


def _models(saved: SavedKind, matches: dict[int, str | None]) -> Iterator[SavedModel]:
    head, measurement, shape = saved.head, saved.kind.measurement, plain_shape(saved.head.shape)
    may_borrow = matches and saved.is_keyed and measurement is None
    shared = read_rows(head, saved.parts, [SHARED], shape)[0] if may_borrow else None
    for slots in _in_batches([*matches]):
        for slot, row in zip(slots, read_rows(head, saved.parts, slots, shape), strict=True):
            key = matches[slot]
            yield SavedModel(saved.snapshot, head, measurement, key, slot, row.copy(), shared)


def _in_batches(slots: list[int]) -> Iterator[list[int]]:
    return (slots[first : first + _ROWS_AT_ONCE] for first in range(0, len(slots), _ROWS_AT_ONCE))


def _narrowed(found: Found, pattern: str | None) -> Found:
    """An entity that moved to another partition leaves a retired model behind."""
    is_exact = pattern is not None and pattern in found.keys
    active = {entity.key for entity in found.entities if not entity.retired}

    def is_meant(key: str | None, is_retired: bool) -> bool:
        return (key == pattern or not is_exact) and not (is_retired and key in active)

    narrowed = Found(
        sorted(
            (e for e in found.entities if is_meant(e.key, e.retired)), key=lambda e: e.key or ""
        ),
        sorted(
            (m for m in found.models if is_meant(m.key, m.is_retired)), key=lambda m: m.key or ""
        ),
        found.young,
    )
    return narrowed if len(narrowed.keys) <= MOST_OPENED else replace(narrowed, models=[])


def _nearest(pattern: str, keys: Iterable[str]) -> list[str]:
    return difflib.get_close_matches(pattern, list(keys), _SUGGESTIONS, cutoff=0.4)


def _unknown(pattern: str | None, job: str, near: list[str], entities: int, nameless: int) -> str:
    if pattern is None:
        cause = f"the job {job} has no entity to list"
    else:
        verb = "that matches " * (is_glob(pattern) or pattern.startswith("{"))
        cause = f"the job {job} has no entity {verb}{listed([pattern])} among its {entities:,}"
    if near:
        return f"{cause}; the nearest {'are' if near[1:] else 'is'} {listed(near)}"
    if nameless:
        return (
            f"{cause}; until their next records, {counted(nameless, 'entity', 'entities')} that "
            "an earlier release saved can be found only by the exact key"
        )
    return f"{cause}; leave the key out to list them" if entities else cause
