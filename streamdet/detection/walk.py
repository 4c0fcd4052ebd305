"""Walks a batch through a pool of models in one compiled call."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamdet.detection import tuning, young
from streamdet.detection.bands import fill_bands
from streamdet.detection.findings import RARE, add_reason
from streamdet.detection.habit_scoring import judge_pace, judge_values, judge_within
from streamdet.detection.lessons import apply_to_vectors
from streamdet.detection.model import Partition, open_model, open_partition, open_work
from streamdet.detection.pipeline import BORROWED, OWN, SAMPLED, Context, Input, step
from streamdet.detection.plan import TYPE
from streamdet.detection.runtime import entities
from streamdet.detection.runtime.arrays import Doubles, Hashes, Integers, Record, copy_into
from streamdet.detection.runtime.entities import SHARED
from streamdet.detection.runtime.hashing import NO_TEXT, uniform
from streamdet.detection.runtime.jit import driver, inlined, routine
from streamdet.detection.runtime.prefetch import fetch_entry, fetch_model
from streamdet.detection.signals.clock import advance_clock
from streamdet.detection.signals.counters import RATE, Counters, take_rates
from streamdet.detection.vectors.distortion import (
    Wide,
    describe_vector,
    learn_vectors,
    score_vectors,
)
from streamdet.detection.visit import (
    FINDINGS,
    HELD_RECORDS,
    LAST_SLOT,
    NEWCOMERS,
    YOUNG_SLOT,
    Pool,
    visit,
)
from streamdet.detection.work import CATEGORY, Work


class Columns(NamedTuple):
    """A batch, as the walk takes it. All but `values` and `scores` may be empty."""

    values: Doubles
    times_s: Doubles
    local_s: Doubles
    keys: Hashes
    categories: Hashes
    components: Doubles
    sources: Integers
    own_rules: Doubles
    """For a pool of one field, in which each record has its own."""
    muted: NDArray[np.bool_]
    bands: Doubles
    scores: Doubles
    """The walk fills these two."""


@driver
def walk(pool: Pool, batch: Columns, start: int) -> int:
    """Score and learn records from `start` on, until they end, one brings events or a restart, or
    an output is full. Returns the row at which to go on."""
    plan, partition, counts = pool.plan[0], open_partition(pool.partition), pool.counts
    work, spare, keys = open_work(pool.work, 0), open_work(pool.work, 1), batch.keys
    context = Context(plan, pool.rules, work, spare, pool.events, pool.lessons.entries)
    half = len(pool.busy_lines) // 2  # asked for all at once, the lines would stall the processor
    counts[:] = pool.events.filled[0] = 0
    for i in range(start, len(batch.values)):
        slot = coming = counts[YOUNG_SLOT] = SHARED
        counts[HELD_RECORDS] = 0
        time_s, local_s = (
            (batch.times_s[i], batch.local_s[i]) if len(batch.times_s) else (math.nan, math.nan)
        )
        is_muted = len(batch.muted) > 0 and batch.muted[i]
        partition.records += 1
        if plan.keyed:
            advance_clock(partition, time_s)
            slot = visit(pool, keys[i] if len(keys) else np.uint64(NO_TEXT), i, time_s, is_muted)
            if i + 1 < len(keys) and keys[i + 1] != keys[i]:
                coming = entities.find(pool.directory, keys[i + 1])
                fetch_entry(pool.models, pool.directory, keys[i + 1 :])
        else:
            open_model(pool.models, SHARED).records += 1
        if coming != SHARED:
            fetch_model(pool.models, coming, pool.busy_lines[:half])
        counts[LAST_SLOT], pool.directory.changed[slot] = slot, True
        for rule in range(len(pool.rules) if len(batch.own_rules) else 0):
            pool.rules[rule, 0] = batch.own_rules[i, rule]

        categories, at = batch.categories[i if plan.categories else 0], i if plan.vectors else 0
        record = Input(batch.values[i], categories, time_s, local_s)
        wide = Wide(batch.components[at], pool.vector_bounds, batch.sources[at])
        finding = pool.findings[counts[FINDINGS]]
        model, held = open_model(pool.models, slot), counts[HELD_RECORDS]
        for turn in range(held + 1):  # a young entity's earlier records, and then this one
            met, is_passed = (
                young.held_record(pool.young, turn) if turn < held else (record, is_muted)
            )
            model.records = turn + 1 if held else model.records
            if is_passed:
                _pass_over(model, met, context, finding)
            else:
                _judge(pool, slot, met, wide, context, batch.bands[i : i + 1], turn < held)
        if counts[YOUNG_SLOT] != SHARED:
            young.put_back(pool.young, counts[YOUNG_SLOT], pool.models, slot, record, is_muted)
        if coming != SHARED:
            fetch_model(pool.models, coming, pool.busy_lines[half:])
        batch.scores[i] = finding.score
        if finding.score > 1:
            finding.row = i
            counts[FINDINGS] += 1
        is_full = counts[FINDINGS] == len(pool.findings) or counts[NEWCOMERS] == len(pool.newcomers)
        if is_full or pool.events.filled[0] or work.has_restarts:
            return i + 1
    return len(batch.values)


@inlined
def _pass_over(model: Counters, record: Input, context: Context, finding: Record) -> None:
    """Counters keep their place, or the first rate after a mute would span all of it."""
    finding.score = math.nan
    if context.plan.counters:
        copy_into(context.work.raw, record.values)
        take_rates(model, context.rules[TYPE], record.time_s, context.work)


@inlined
def _judge(
    pool: Pool, slot: int, record: Input, wide: Wide, context: Context, bands: Doubles, is_old: bool
) -> None:
    """Fill the next finding, and `bands` unless it is empty. An old record is only learned."""
    plan, work, partition = context.plan, context.work, open_partition(pool.partition)
    entity, shared = open_model(pool.models, slot), open_model(pool.models, SHARED)
    finding, is_entity, role = pool.findings[pool.counts[FINDINGS]], slot != SHARED, OWN
    work.entities = pool.directory.ledger[0].used + pool.young.directory.ledger[0].used - 1
    work.lesson, work.taught_category, work.taught_score = 0, 0, 0.0
    if plan.vectors and not is_old:
        score_vectors(partition, wide, work)
        if len(pool.lessons.components):
            apply_to_vectors(pool.lessons, entity.key, partition, wide, work)
    while True:  # the entity's model, and then perhaps the shared one
        model = open_model(pool.models, slot)
        pool.directory.changed[slot] = True
        judge = shared if plan.frozen else model
        score = step((model, judge, entity), slot, role, record, context, finding)
        if is_old:
            return
        if role != SAMPLED:
            finding.score = score
            copy_into(pool.found_rows[pool.counts[FINDINGS]], work.row[: plan.fields])
            if score <= 1:
                _keep_scores(finding, work, score)
            if len(bands):
                fill_bands(judge, work, bands[0])
        if slot == SHARED or plan.frozen or plan.is_series:
            break
        if math.isnan(score):
            role = BORROWED
        elif score <= 1 and uniform(~plan.seed, partition.records) < tuning.SHARED_SAMPLE:
            role = SAMPLED
        else:
            break
        slot = SHARED
        shared.records += 1

    if plan.vectors:
        if finding.score > 1:
            _explain_vectors(partition, plan, wide, work, finding)
        if not (plan.frozen or work.lesson):
            in_episode = entity.in_episode or (role == BORROWED and shared.in_episode)
            learn_vectors(partition, plan, wide, work, in_episode > 0)
    if plan.categories and is_entity and not plan.frozen:
        pool.directory.changed[SHARED] = True
        works = work, context.spare
        judge_values((entity, shared, partition), plan, record.categories, works, finding)
    if plan.categories and plan.has_sequence:
        judge_within((entity, partition), plan, pool.rules, record.categories, work, finding)
    if work.taught_category:
        finding.candidate.field = plan.fields + work.taught_category - 1
        finding.candidate.signal = RARE
        add_reason(finding, CATEGORY, tuning.TAUGHT_SCORE)
    if is_entity and plan.has_sequence and not plan.is_series:
        judge_pace(entity, partition, plan, record.time_s, finding)
    if finding.score > 1:
        finding.borrowed, finding.lesson = role == BORROWED, work.lesson
        _mark_rates(entity, finding)


@inlined
def _keep_scores(finding: Record, work: Work, score: float) -> None:
    """In case a habit flags the record after all."""
    for view in range(len(work.scores)):
        finding.scores[view] = min(work.scores[view], score)


@inlined
def _mark_rates(model: Counters, finding: Record) -> None:
    for rank in range(finding.count):
        reason = finding.reasons[rank]
        is_counted = reason.field < len(model.scored_as)
        reason.is_rate = is_counted and model.scored_as[reason.field] == RATE


@routine
def _explain_vectors(
    partition: Partition, plan: Record, wide: Wide, work: Work, finding: Record
) -> None:
    for reason in finding.reasons[: finding.count]:
        v = reason.field - plan.fields - plan.categories
        if v >= 0:
            describe_vector(partition, wide, work, v, reason)
