"""Walks a batch through a pool of models in one compiled call: score, then learn."""

import math
from typing import NamedTuple

import numpy as np

from streamdet.detection.explain import examine
from streamdet.detection.learning.change import (
    EXPIRED,
    LEADING_FIELDS,
    NOTHING,
    close_incident,
    describe_incident,
    follow,
    note_window,
)
from streamdet.detection.learning.fit import learn_window
from streamdet.detection.learning.window import absorb
from streamdet.detection.runtime import entities
from streamdet.detection.runtime.arrays import Doubles, Hashes, Integers, Record, Singles, Table
from streamdet.detection.runtime.entities import SHARED, Directory
from streamdet.detection.runtime.hashing import NO_TEXT, uniform
from streamdet.detection.runtime.jit import driver, inlined, routine
from streamdet.detection.runtime.layout import CATEGORY, Model, Rows, open_model, used_singles
from streamdet.detection.runtime.prefetch import fetch_entry, fetch_model, model_in
from streamdet.detection.scoring import assess
from streamdet.detection.signals.clock import advance_clock
from streamdet.detection.signals.features import make_row
from streamdet.detection.views.category import count_categories, score_categories
from streamdet.detection.work import Work, open_work

EVENT = np.dtype(
    [
        ("row", "i8"),
        ("slot", "i8"),
        ("change", "i8"),
        ("records", "i8"),
        ("peak", "f8"),
        ("start_time_s", "f8"),
        ("end_time_s", "f8"),
        ("fields", "i8", (LEADING_FIELDS,)),
    ]
)
"""An incident's opening or end."""

_EVENTS_A_RECORD = 4
BORROWED_MARGIN = 1.5
_SHARED_SAMPLE = 1 / 32
"""The share of established entities' records that keep the shared model current."""
SILENCE_S, SILENCE_RECORDS, SILENCE_INTERVALS = 15 * 60.0, 10_000, 20


class Pool(NamedTuple):
    rows: Rows
    directory: Directory
    partition: Table
    """One status, whose clock and record count cover all entities."""
    plan: Table
    rules: Doubles
    work_singles: Singles
    work_doubles: Doubles
    findings: Table
    events: Table
    busy_lines: Integers


@driver
def walk(
    pool: Pool, values: Doubles, times_s: Doubles, keys: Hashes, categories: Hashes, scores: Doubles
) -> tuple[int, int, int]:
    """Score and learn records until they end or the pool's findings or events fill up.

    Returns the counts of records done, findings and events. `times_s`, `keys` and `categories`
    may be empty.
    """
    plan, partition = pool.plan[0], pool.partition[0]
    work = open_work(pool.work_singles[0], pool.work_doubles[0], plan)
    spare = open_work(pool.work_singles[1], pool.work_doubles[1], plan)
    shared = open_model(pool.rows, SHARED)
    slot, found, events = SHARED, 0, 0
    half = len(pool.busy_lines) // 2  # asked for all at once, the lines would stall the processor
    for i in range(len(values)):
        if found == len(pool.findings) or events + _EVENTS_A_RECORD > len(pool.events):
            return i, found, events
        coming = SHARED
        time_s = times_s[i] if len(times_s) else math.nan
        partition.records += 1
        if plan.keyed:
            advance_clock(partition, time_s)
            slot, events = _visit(pool, keys[i] if len(keys) else np.uint64(NO_TEXT), i, events)
            if i + 1 < len(keys) and keys[i + 1] != keys[i]:
                coming = entities.find(pool.directory, pool.rows.statuses, keys[i + 1])
                fetch_entry(pool.rows, pool.directory, keys[i + 1 :])
        else:
            shared.status[0].records += 1
        model = model_in(pool.rows, shared, slot)
        judge = model_in(pool.rows, shared, SHARED if plan.frozen else slot)
        pool.directory.changed[slot] = True
        advance_clock(model.status[0], time_s)
        make_row(model, plan, pool.rules, values[i], time_s, work.row)

        if coming != SHARED:
            fetch_model(pool.rows, coming, pool.busy_lines[:half])
        score, cell = assess(judge, plan, work)
        if plan.categories:
            work.scores[CATEGORY] = score_categories(judge, plan, categories[i], work)
        if coming != SHARED:
            fetch_model(pool.rows, coming, pool.busy_lines[half:])
        if not math.isnan(score):
            if max(score, work.scores[CATEGORY]) > 1:
                finding = pool.findings[found]
                score = examine(judge, plan, pool.rules, work, spare, (score, cell), finding)
            score = max(score, work.scores[CATEGORY])
        learn, change = follow(model, plan, work, score, time_s)
        if change != NOTHING:
            describe_incident(model, change, i, slot, pool.events[events:])
            events += 1
        if learn and not plan.frozen:
            if plan.categories:
                count_categories(model, plan, categories[i], work)
            if absorb(model, plan, work, cell):
                learn_window(model, plan, spare)
                note_window(model.status[0])

        borrowed = slot != SHARED and math.isnan(score)
        if borrowed or (slot != SHARED and _keeps_shared_current(plan, partition, score)):
            borrowed_score, events = _consult_shared(
                pool, shared, model.status[0], borrowed, work, spare, time_s, (i, found, events)
            )
            score = borrowed_score if borrowed else score
        if score > 1:
            pool.findings[found].row, pool.findings[found].borrowed = i, borrowed
            found += 1
        scores[i] = score
    return len(values), found, events


@inlined
def _keeps_shared_current(plan: Record, partition: Record, score: float) -> bool:
    return (
        score <= 1 and not plan.frozen and uniform(~plan.seed, partition.records) < _SHARED_SAMPLE
    )


@routine
def _consult_shared(
    pool: Pool,
    shared: Model,
    entity: Record,
    borrowed: bool,
    work: Work,
    spare: Work,
    time_s: float,
    counts: tuple[int, int, int],
) -> tuple[float, int]:
    """Teach the shared model an entity's record, and judge it there if `borrowed`."""
    plan = pool.plan[0]
    row, found, events = counts
    pool.directory.changed[SHARED] = True
    shared.status[0].records += 1
    advance_clock(shared.status[0], time_s)
    score, cell = assess(shared, plan, work)
    work.scores[CATEGORY] = 0
    work.rarity[:] = 0
    if not borrowed:
        score = 0.0
    elif score > BORROWED_MARGIN:
        # An entity that is flagged from the start merely differs: one alert says so.
        entity.borrowed_flags += 1
        if entity.borrowed_flags == 1 or entity.borrowed_flags <= min(entity.records // 4, 3):
            finding = pool.findings[found]
            score = examine(shared, plan, pool.rules, work, spare, (score, cell), finding)
        else:
            score = math.nan
    score /= BORROWED_MARGIN
    learn, change = follow(shared, plan, work, min(score, 2.0) if score > 1 else 0.0, time_s)
    if change != NOTHING:
        describe_incident(shared, change, row, SHARED, pool.events[events:])
        events += 1
    if learn and absorb(shared, plan, work, cell):
        learn_window(shared, plan, spare)
        note_window(shared.status[0])
    return score, events


@inlined
def _visit(pool: Pool, key: np.uint64, row: int, events: int) -> tuple[int, int]:
    """Count a record for its entity and return its slot, after evicting and expiring others."""
    directory, statuses, partition = pool.directory, pool.rows.statuses, pool.partition[0]
    slot = SHARED
    if key != NO_TEXT:
        slot = entities.find(directory, statuses, key)
        if slot == SHARED:
            slot, events = _admit(pool, key, row, events)
        entities.dequeue(directory, statuses[slot], slot)
    status = statuses[slot]
    status.records += 1
    status.last_seen, status.last_seen_s = partition.records, partition.elapsed_s
    if slot != SHARED:
        entities.enqueue(directory, status, slot)

    ledger = directory.ledger[0]
    ledger.hand = ledger.hand + 1 if ledger.hand + 1 < ledger.used else SHARED
    watched = statuses[ledger.hand]
    if ledger.hand != SHARED and watched.open and _has_fallen_silent(watched, partition):
        events = _expire(pool, ledger.hand, row, events)
    return slot, events


@routine
def _admit(pool: Pool, key: np.uint64, row: int, events: int) -> tuple[int, int]:
    directory, partition = pool.directory, pool.partition[0]
    slot = entities.vacancy(directory)
    status = pool.rows.statuses[slot]
    if status.records:
        if status.open:
            events = _expire(pool, slot, row, events)
        entities.remove(directory, status, slot)
        directory.ledger[0].evictions += 1
        pool.rows.singles[slot][: used_singles(pool.rows, slot)] = 0
        pool.rows.statuses[slot : slot + 1].view(np.uint8)[:] = 0
    status.key = key
    status.first_seen, status.first_seen_s = partition.records, partition.elapsed_s
    entities.enter(directory, status, slot)
    return slot, events


@inlined
def _has_fallen_silent(status: Record, partition: Record) -> bool:
    if partition.elapsed_s != 0:
        usual_s = (status.last_seen_s - status.first_seen_s) / status.records
        silent_s = partition.elapsed_s - status.last_seen_s
        return bool(silent_s > max(SILENCE_S, SILENCE_INTERVALS * usual_s))
    usual = (status.last_seen - status.first_seen) / status.records
    silent = partition.records - status.last_seen
    return bool(silent > max(SILENCE_RECORDS, SILENCE_INTERVALS * usual))


@routine
def _expire(pool: Pool, slot: int, row: int, events: int) -> int:
    model = open_model(pool.rows, slot)
    describe_incident(model, EXPIRED, row, slot, pool.events[events:])
    close_incident(model.status[0])
    pool.directory.changed[slot] = True
    return events + 1
