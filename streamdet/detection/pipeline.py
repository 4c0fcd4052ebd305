"""One record's step through one model: prepare, score, explain, learn."""

import math
from typing import NamedTuple

from streamdet.detection import tuning
from streamdet.detection.centres.traits import track_traits
from streamdet.detection.centres.window import add_to_window, is_full
from streamdet.detection.explain import examine, examine_sequence
from streamdet.detection.fit import learn_window
from streamdet.detection.habits.newcomers import allowed_flags, own_score
from streamdet.detection.incidents.events import (
    ADOPTED,
    NOTHING,
    OPENED,
    RECOVERED,
    WORSENED,
    Events,
)
from streamdet.detection.incidents.outliers import add_outlier, report_outliers
from streamdet.detection.incidents.stuck import watch_repeats
from streamdet.detection.learning import admission, calibration, episodes
from streamdet.detection.lessons import apply_to_fields
from streamdet.detection.model import Model
from streamdet.detection.plan import TYPE
from streamdet.detection.runtime.arrays import Doubles, Hashes, Record, copy_into
from streamdet.detection.runtime.jit import inlined, routine
from streamdet.detection.runtime.layout import Rows
from streamdet.detection.scoring import assess
from streamdet.detection.signals import blocks, counters, lags, seasons
from streamdet.detection.signals.clock import advance_clock
from streamdet.detection.signals.repeats import note_repeats, note_signs
from streamdet.detection.signals.sequence import observe, slow_strength
from streamdet.detection.views.category import count_categories, score_categories
from streamdet.detection.work import CATEGORY, NO_CELL, SEQUENCE, Work, beside_store

OWN, BORROWED, SAMPLED = range(3)
"""Why a model meets a record. The shared one also judges the records of an entity that is
warming up, and learns a sample of the others."""


class Input(NamedTuple):
    values: Doubles
    categories: Hashes
    time_s: float
    local_s: float


class Context(NamedTuple):
    plan: Record
    rules: Doubles
    work: Work
    spare: Work
    events: Events
    lessons: Rows


@inlined
def step(
    models: tuple[Model, Model, Model],
    slot: int,
    role: int,
    record: Input,
    context: Context,
    finding: Record,
) -> float:
    """The record's score. An outlier is explained in `finding`.

    `models` are the one that learns, the one that judges (which differs only when frozen), and
    the entity's.
    """
    (model, judge, entity), (plan, rules, work, spare, events, _) = models, context
    _prepare(model, slot, role, record, context)

    score = assess(judge, plan, work)
    categories = record.categories if role == OWN else record.categories[:0]
    if plan.categories and role == OWN:
        work.scores[CATEGORY] = score_categories(judge, plan, categories, work)
    margin = 1.0 if role == OWN else tuning.BORROWED_MARGIN
    if role == SAMPLED:
        score = 0.0
    elif not math.isnan(score):
        score /= margin
        if role == BORROWED and score > 1:
            score = _excuse_newcomer(entity, model, work, score)
        score = max(score, work.taught_score if work.cell != NO_CELL else 0.0)
        if max(score, beside_store(work)) > 1:
            score = examine(judge, plan, rules, (work, spare), score, margin, finding)
        score = max(score, beside_store(work))

    has_sequence, strength = role == OWN and plan.has_sequence, 0.0
    if has_sequence:
        is_taught = not model.in_episode or model.episode_records < tuning.TAUGHT_RECORDS
        strength = observe(model, plan, rules, work, 1.0 if is_taught else 0.0)
        strength = 0.0 if math.isnan(score) else strength
    # One newcomer's extreme record is no incident of the whole partition.
    verdict = score if role == OWN else min(score, 2.0) if score > 1 else 0.0
    alone = plan.hold or not (has_sequence and model.warm_fields)
    burst = episodes.burst_strength(model, plan, work, verdict, alone)
    change = episodes.follow(model, plan, strength, burst)
    if score > 1 and work.is_grouped:  # a fault that is seen so often must not outrank a new one
        score = min(score, 1 + math.log(score) / tuning.GROUP_DISCOUNT)
    if score > 1 or change == OPENED:
        if not score > 1:
            examine_sequence(model, work, finding)
        finding.scores[SEQUENCE] = 1 + math.log(strength) / 2 if strength > 1 else strength
        score = max(score, finding.scores[SEQUENCE])
    elif has_sequence and episodes.is_lasting(model):
        square = max(strength, slow_strength(model, work)) ** 2
        score = max(score, square / (square + tuning.HALF_RANK))  # high, but no further alert

    if model.in_episode and model.calm_records == 0:
        model.end_time_s = record.time_s
    if score > 1 and (model.in_episode or change == ADOPTED):
        is_worst = add_outlier(model, change, score, work.shares, record.time_s)
        change = WORSENED if is_worst and change == NOTHING else change
    if change != NOTHING:
        report_outliers(model, slot, change, events)

    if change in (RECOVERED, ADOPTED):
        end_episode(model, change)
    if has_sequence:
        blocks.count_in_block(model, work, model.in_episode > 0, change in (RECOVERED, ADOPTED))
    _learn(model, categories, context, admission.admit(model, plan, work, verdict))
    return score


@inlined
def _prepare(model: Model, slot: int, role: int, record: Input, context: Context) -> None:
    plan, work = context.plan, context.work
    advance_clock(model, record.time_s)
    if role == OWN:
        copy_into(work.raw, record.values)
        if plan.counters:
            counters.take_rates(model, context.rules[TYPE], record.time_s, work)
        # A rate that has dropped to 0 also repeats itself, but it is one fault.
        is_reported = plan.is_series and model.in_episode
        if (note_repeats(model, work.raw, record.time_s) and not is_reported) or model.is_stuck:
            watch_repeats(model, record.time_s, slot, context.events)
    else:
        note_signs(model, work.raw)
    seasons.keep_seasons_in(work)
    if role == OWN and not plan.frozen:
        seasons.take_seasons_out(model, record.local_s, work)
        if work.has_switched:
            _follow_switches(model, work)
    if role == OWN and len(context.lessons.data):
        apply_to_fields(context.lessons, model.key, record.categories, work)
        if work.lesson:
            model.held_until = model.records + tuning.HELD_RECORDS
    if role == OWN and plan.lags:
        lags.add_changes(model, work.row)


@routine
def _follow_switches(model: Model, work: Work) -> None:
    """What was learned of a field with its season in does not hold with the season out."""
    for j in range(len(work.raw)):
        left = work.swing_left[j]
        if left:
            blocks.follow_switch(model, j, work.switched_level[j], left, work.row[j])
            if left < tuning.OUTDATED_SWING:
                episodes.start_afresh(model)
        work.swing_left[j] = 0
    work.has_switched = 0


@inlined
def _excuse_newcomer(entity: Model, shared: Model, work: Work, score: float) -> float:
    """An entity that is flagged again and again for being like itself merely differs."""
    entity.borrowed_flags += 1
    if entity.borrowed_flags <= allowed_flags(entity, work.entities):
        return score
    return min(score, own_score(entity, shared, work))


@routine
def end_episode(model: Model, change: int) -> None:
    if change == RECOVERED:
        blocks.forget_episode(model)
    else:
        blocks.adopt_sequence(model)
        episodes.start_afresh(model)


@inlined
def _learn(model: Model, categories: Hashes, context: Context, admitted: int) -> None:
    if admitted == admission.IGNORED:
        return
    plan, work = context.plan, context.work
    if plan.categories:
        with_rare = admission.admits_rare_values(model)
        count_categories(model, plan, categories, work, with_rare, model.records)
    if work.cell != NO_CELL:
        track_traits(model, work)
    if admission.is_calibrated(model, work) and not work.is_grouped:
        calibration.count_record(model, work)
    if admitted == admission.LEARNED:
        measures = model.typical if work.cell == NO_CELL else work.measures
        add_to_window(model, plan, work, measures, model.burst_records > 0)
        if is_full(model, plan):
            learn_window(model, plan, context.spare)
