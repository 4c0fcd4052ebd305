"""Finds a record's entity in a pool, and keeps watch over the entities that have none."""

import math
from typing import NamedTuple

import numpy as np

from streamdet.detection import tuning, young
from streamdet.detection.incidents import cadence, silent
from streamdet.detection.incidents.events import (
    ADOPTED,
    EXPIRED,
    OUTLIERS,
    RECOVERED,
    SILENT,
    STUCK,
    Events,
)
from streamdet.detection.incidents.outliers import report_outliers
from streamdet.detection.incidents.stuck import report_stuck
from streamdet.detection.lessons import Lessons
from streamdet.detection.model import MODEL, open_model, open_partition
from streamdet.detection.pipeline import end_episode
from streamdet.detection.runtime import entities
from streamdet.detection.runtime.arrays import Doubles, Integers, Table, copy_into
from streamdet.detection.runtime.entities import BYTES_PER_SLOT, SHARED, Directory
from streamdet.detection.runtime.hashing import NO_TEXT
from streamdet.detection.runtime.jit import inlined, kernel, routine
from streamdet.detection.runtime.layout import Rows
from streamdet.detection.young import YoungEntities

FINDINGS, NEWCOMERS, LAST_SLOT, HELD_RECORDS, YOUNG_SLOT = range(5)
_SAMPLE = list(MODEL).index("sample")


class Pool(NamedTuple):
    models: Rows
    partition: Rows
    work: Rows
    """Two rows: a record may be judged again while its first verdict is still needed."""
    directory: Directory
    young: YoungEntities
    plan: Table
    rules: Doubles
    vector_bounds: Integers
    busy_lines: Integers
    findings: Table
    found_rows: Doubles
    """Each finding's record as its model saw it: with rates, and without seasons."""
    events: Events
    lessons: Lessons
    newcomers: Integers
    """The slot and the row of each entity that is new, or whose name the pool lacks."""
    counts: Integers
    """How many findings and newcomers the walk has filled, and of its last record: the slot, the
    earlier records that its model is yet to learn, and the slot among the young if it has one."""


@inlined
def visit(pool: Pool, key: np.uint64, row: int, time_s: float, is_muted: bool) -> int:
    """Count a record for its entity and return its slot, after evicting and expiring others."""
    directory, partition = pool.directory, open_partition(pool.partition)
    slot = SHARED
    if key != NO_TEXT:
        slot = entities.find(directory, key)
        if slot == SHARED:
            slot = _find_young(pool, key, row) if pool.plan[0].has_young else _admit(pool, key)
        if slot < directory.ledger[0].used:  # or else it is the scratch model
            entities.dequeue(directory, slot)
            if not directory.named[slot]:
                directory.named[slot] = True
                _note_newcomer(pool, slot, row)
    model = open_model(pool.models, slot)
    model.records += 1
    if slot != SHARED:
        silent.learn_delivery(model, time_s)
        if model.is_silent or model.is_in_crowd:
            end_incident(pool, slot, SILENT, RECOVERED, time_s)
        cadence.note_arrival(model, partition, time_s, is_muted)
    if slot != SHARED and slot < directory.ledger[0].used:
        directory.established[slot] = model.records >= tuning.ESTABLISHED_RECORDS
        entities.enqueue(directory, slot)

    ledger = directory.ledger[0]
    ledger.hand = ledger.hand + 1 if ledger.hand + 1 < ledger.used else SHARED
    watched = open_model(pool.models, ledger.hand)
    if ledger.hand != SHARED and ledger.hand != slot:
        if cadence.is_retired(watched, partition):
            expire(pool, ledger.hand)
        elif silent.is_missed(watched, partition):
            _report_missed(pool, ledger.hand)
    return slot


@inlined
def _note_newcomer(pool: Pool, slot: int, row: int) -> None:
    newcomer = pool.newcomers[pool.counts[NEWCOMERS]]
    newcomer[0], newcomer[1] = slot, row
    pool.counts[NEWCOMERS] += 1


@routine
def _admit(pool: Pool, key: np.uint64) -> int:
    directory, partition = pool.directory, open_partition(pool.partition)
    slot = entities.vacancy(directory)
    _make_room(pool, 0)
    model = open_model(pool.models, slot)
    if model.records:
        expire(pool, slot)
        entities.remove(directory, slot)
        directory.ledger[0].evictions += 1
        _clear(pool.models, slot)
    model.key = directory.keys[slot] = key
    directory.named[slot] = directory.established[slot] = False
    model.first_seen, model.first_seen_s = partition.records, partition.elapsed_s
    entities.enter(directory, slot)
    return slot


@routine
def _clear(models: Rows, slot: int) -> None:
    """Before its first window a model has touched only the start of its row."""
    model, row = open_model(models, slot), models.data[slot]
    sampled_end = models.places[_SAMPLE, 0] + model.sample[: model.in_window].nbytes
    row[: len(row) if model.windows else sampled_end] = 0


@routine
def _find_young(pool: Pool, key: np.uint64, row: int) -> int:
    """Take the entity in hand, and return the slot of the blank model that is to stand for it."""
    directory, partition = pool.young.directory, open_partition(pool.partition)
    entity, model_slot = young.in_hand(pool.young), len(pool.models.data) - 1
    slot = entities.find(directory, key)
    if slot == SHARED:
        _make_room(pool, 1)
        slot = entities.vacancy(directory)
        pool.young.in_hand.data[0, :] = 0
        entity.key = directory.keys[slot] = key
        entity.first_seen, entity.first_seen_s = partition.records, partition.elapsed_s
        entities.enter(directory, slot)
        _note_newcomer(pool, model_slot, row)
    else:
        copy_into(pool.young.in_hand.data[0], young.row_of(pool.young, slot))
        entities.dequeue(directory, slot)
        entities.enqueue(directory, slot)
    if entity.records == young.HELD:
        young.drop(pool.young, slot)
        slot, is_admitted = SHARED, _has_room_since(pool, entity.first_seen)
        model_slot = _admit(pool, key) if is_admitted else model_slot
        pool.directory.ledger[0].evictions += not is_admitted
    if model_slot >= pool.directory.ledger[0].used:
        _clear(pool.models, model_slot)
    young.lend_to_model(pool.young, pool.models, model_slot)
    pool.counts[HELD_RECORDS], pool.counts[YOUNG_SLOT] = entity.records, slot
    return model_slot


@inlined
def _has_room_since(pool: Pool, record: int) -> bool:
    """A model that is in use stays, or one entity too many would make all evict one another."""
    directory = pool.directory
    if directory.ledger[0].used < directory.ledger[0].most:
        return True
    idlest = entities.next_to_evict(directory)
    return not directory.established[idlest] or open_model(pool.models, idlest).last_seen < record


@routine
def _make_room(pool: Pool, newcomers: int) -> None:
    """Evict young entities until so many more fit beside the models."""
    ledger, directory = pool.directory.ledger[0], pool.young.directory
    left = ledger.bytes - ledger.used * (pool.models.data.shape[1] + BYTES_PER_SLOT)
    room = left // (pool.young.in_hand.data.shape[1] + BYTES_PER_SLOT)
    room = max(min(room, len(directory.changed) - 1) - newcomers, 0)
    while directory.ledger[0].used - 1 > room:
        young.drop(pool.young, entities.next_to_evict(directory))
        ledger.evictions += 1


@routine
def _report_missed(pool: Pool, slot: int) -> None:
    partition, model = open_partition(pool.partition), open_model(pool.models, slot)
    shared, used = open_model(pool.models, SHARED), pool.directory.ledger[0].used
    if not shared.is_silent and partition.records >= partition.counted_record + used:
        partition.counted_record, counts = partition.records, _count_overdue(pool)
        if is_crowd(counts[0], counts[1]):
            silent.open_crowd(shared, partition, model.report_time_s, counts, pool.events)
    silent.open_silence(model, partition, slot, pool.events)
    pool.directory.changed[slot] = pool.directory.changed[SHARED] = True


@routine
def _count_overdue(pool: Pool) -> tuple[int, int]:
    """The entities that are halfway to being missed, and all that are watched."""
    partition, overdue, steady = open_partition(pool.partition), 0, 0
    for slot in range(1, pool.directory.ledger[0].used):
        model = open_model(pool.models, slot)
        patience_s = cadence.patience_s(model)
        if patience_s < math.inf and not (model.is_silent or cadence.is_retired(model, partition)):
            steady += 1
            overdue += cadence.silence_s(model, partition) > patience_s / 2
    return overdue, steady


@kernel
def is_crowd(overdue: int, steady: int) -> bool:
    return overdue >= tuning.CROWD_ENTITIES and 2 * overdue > steady


@inlined
def expire(pool: Pool, slot: int) -> None:
    """End the incidents of an entity that is gone for good."""
    model = open_model(pool.models, slot)
    if model.in_episode or model.is_stuck or model.is_silent or model.is_in_crowd:
        for kind in range(SILENT + 1):
            end_incident(pool, slot, kind, EXPIRED, math.nan)


@routine
def end_incident(pool: Pool, slot: int, kind: int, change: int, time_s: float) -> None:
    """If the model has one of this type."""
    model, partition = open_model(pool.models, slot), open_partition(pool.partition)
    pool.directory.changed[slot] = True
    if kind == OUTLIERS and model.in_episode:
        model.in_episode = 0
        report_outliers(model, slot, change, pool.events)
        end_episode(model, ADOPTED if change == ADOPTED else RECOVERED)
        if change != ADOPTED:  # or a return to normal would be a jump
            model.short_mean[:] = 0
    elif kind == STUCK and model.is_stuck:
        report_stuck(model, slot, change, time_s, pool.events)
    elif kind == SILENT:
        events = pool.events
        if slot == SHARED or silent.end_silence(model, partition, slot, change, time_s, events):
            _end_crowd(pool, change, time_s)


@routine
def _end_crowd(pool: Pool, change: int, time_s: float) -> None:
    """Those who are still away get their patience again, and are then reported one by one."""
    shared, partition = open_model(pool.models, SHARED), open_partition(pool.partition)
    if not shared.is_silent:
        return
    silent.end_crowd(shared, partition, change, time_s, pool.events)
    pool.directory.changed[SHARED] = True
    for slot in range(1, pool.directory.ledger[0].used):
        model = open_model(pool.models, slot)
        if model.is_in_crowd:
            model.is_in_crowd, pool.directory.changed[slot] = 0, True
            if change == EXPIRED or change == ADOPTED:  # noqa: SIM109
                cadence.retire(model)
            else:
                model.last_seen_s = max(model.last_seen_s, partition.elapsed_s)
