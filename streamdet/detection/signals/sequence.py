"""Judges a record by what came before it.

Each field has six signals: its distance above and below its centre, its jump from a short forecast,
a slow mean's shift, and a spread that has grown or collapsed. The *crowd* is a seventh, of many
fields that jump at once. A signal's *strength* is its size over its bar.
"""

from typing import Any

from streamdet.detection import tuning
from streamdet.detection.plan import DIRECTION, MIN_CHANGE
from streamdet.detection.runtime.arrays import LEARNABLE, Doubles, Record, clamp, largest
from streamdet.detection.runtime.declarations import stored
from streamdet.detection.runtime.jit import across_fields, inlined, routine
from streamdet.detection.signals import bars
from streamdet.detection.signals.bars import CAP, SENSE, weigh
from streamdet.detection.signals.clock import Clock
from streamdet.detection.signals.repeats import Repeats, always_moved
from streamdet.detection.work import (
    ABOVE,
    BELOW,
    CALMER,
    JUMP,
    NO_CELL,
    SHIFT,
    SIGNALS,
    SPREAD,
    Work,
)

MEAN_DEVIATION = 0.8
"""Of Gaussian noise, in sigmas."""
_SIGNED: dict[str, Any] = {"low": -1e60, "high": 1e60}
_SIZE: dict[str, Any] = {"low": 0, "high": 1e60}


class Sequence(Repeats, Clock):
    first_values: Doubles = stored(tuning.SEED_VALUES, "fields", **_SIGNED)
    field_age: Doubles = stored("fields", **_SIZE)
    """The decayed count of values behind the next five; 0 until the field has its first values."""
    centre: Doubles = stored("fields", **_SIGNED)
    usual_size: Doubles = stored("fields", **_SIZE)
    usual_jump: Doubles = stored("fields", **_SIZE)
    grain: Doubles = stored("fields", **_SIZE)
    """Added to every sigma, so that a count near zero or a constant is not easily startled."""
    near: Doubles = stored("fields", **_SIZE)
    """A departure enters the next two as no more than this."""
    short_mean: Doubles = stored("fields", **_SIGNED)
    slow_mean: Doubles = stored("fields", **_SIGNED)
    slow_jump: Doubles = stored("fields", **_SIZE)
    out_of_reach: Doubles = stored("fields", **_SIZE)
    """Rises while departures pass `near`."""
    block_values: Doubles = stored("fields", **_SIZE)
    block_departures: Doubles = stored("fields", **_SIGNED)
    block_sizes: Doubles = stored("fields", **_SIZE)
    block_jumps: Doubles = stored("fields", **_SIZE)
    field_bars: Doubles = stored(bars.ROWS, SIGNALS, "fields", low=0)
    crowd_bars: Doubles = stored(bars.ROWS, 1, 1, low=0)
    usual_vote: float = stored(**_SIGNED)
    block_votes: float = stored(**_SIGNED)
    block_voters: float = stored(**_SIZE)
    crowd_age: float = stored(**_SIZE)
    block_records: int = stored()
    block_start_s: float = stored()
    sequence_age: int = stored()
    warm_fields: int = stored()


@inlined
def observe(model: Sequence, plan: Record, rules: Doubles, work: Work, taught: float) -> float:
    """The record's strength, or 0 if that is too low to matter. `taught` is 1 or 0."""
    _measure(model, work, taught)
    strong = _weigh_fields(model, work, taught)
    if plan.has_rules:
        _excuse(model, rules, work)
    strength = _weigh_crowd(model, work, taught) if plan.fields > 1 else 0.0
    if work.cell == NO_CELL or work.places[largest(work.places)] < tuning.CROWD_PLACE:
        strength = min(strength, 1.0)
    work.crowd_strength = strength
    if strong:
        strength = max(strength, _strongest(model, work))
    return strength


@routine
def slow_strength(model: Sequence, work: Work) -> float:
    """That of the strongest slow signal, whichever way the record has pushed it."""
    strongest = 0.0
    for k in range(SHIFT, SIGNALS):
        for j in range(len(work.raw)):
            strongest = max(strongest, work.sizes[k, j] * model.field_bars[SENSE, k, j])
    return strongest


@inlined
def _taught(model: Sequence, j: int, taught: float) -> float:
    return 1.0 if model.field_age[j] < tuning.YOUNG_VALUES else taught


@across_fields
def _measure(model: Sequence, work: Work, taught: float) -> None:
    """Set `work.sizes`, and in `work.strengths` 1 for each signal that counts now, else 0. A slow
    signal counts only while records push it outwards, so that a recovery shows at once."""
    for j in range(len(work.raw)):
        is_there = (work.row[j] == work.row[j]) & (model.field_age[j] > 0)
        there, is_warm = 1.0 if is_there else 0.0, model.field_age[j] >= tuning.WARM_VALUES
        departure = clamp(work.row[j], -LEARNABLE, LEARNABLE) - model.centre[j]
        departure = work.departures[j] = departure if is_there else 0.0
        near = clamp(departure, -model.near[j], model.near[j])
        work.forecasts[j] = model.short_mean[j]
        jump, usual_jump = there * abs(departure - model.short_mean[j]), model.usual_jump[j]
        clip = tuning.SIGMA_CLIP if is_warm else tuning.RMS_CLIP
        limit = clip * (model.usual_size[j] / MEAN_DEVIATION + model.grain[j])
        clipped_jump = min(jump, clip * (usual_jump / MEAN_DEVIATION + model.grain[j]))

        push = there * (near - model.slow_mean[j])
        is_noise = jump * model.field_bars[SENSE, JUMP, j] <= 1
        jump_push = there * (clipped_jump - model.slow_jump[j]) if is_noise else 0.0
        model.short_mean[j] += there * tuning.SHORT_GAIN * (near - model.short_mean[j])
        slow_mean = model.slow_mean[j] = model.slow_mean[j] + tuning.SLOW_GAIN * push
        slow_jump = model.slow_jump[j] = model.slow_jump[j] + tuning.SLOW_GAIN * jump_push
        calmer = usual_jump / (slow_jump + model.grain[j] + usual_jump / 20) - 1

        work.sizes[ABOVE, j], work.sizes[BELOW, j] = max(departure, 0.0), max(-departure, 0.0)
        work.sizes[JUMP, j], work.sizes[SHIFT, j] = jump, there * abs(slow_mean)
        work.sizes[SPREAD, j] = there * max(slow_jump - usual_jump, 0.0)
        work.sizes[CALMER, j] = calmer if is_there & (calmer > 0) else 0.0
        work.strengths[ABOVE, j] = work.strengths[BELOW, j] = work.strengths[JUMP, j] = 1.0
        work.strengths[SHIFT, j] = push * slow_mean >= 0
        work.strengths[SPREAD, j], work.strengths[CALMER, j] = jump_push > 0, jump_push < 0
        vote = tuning.RMS_CLIP * min(jump / model.field_bars[CAP, JUMP, j], 1.0)
        work.votes[j] = vote if is_there & is_warm else MEAN_DEVIATION

        weight = there * _taught(model, j, taught)
        model.block_values[j] += weight
        model.block_departures[j] += weight * clamp(departure, -limit, limit)
        model.block_sizes[j] += weight * min(abs(departure), limit)
        model.block_jumps[j] += weight * clipped_jump
        reach = model.out_of_reach[j] + (1.0 if departure != near else -0.25 * there)
        model.out_of_reach[j] = clamp(reach, 0.0, tuning.WARM_VALUES)


@across_fields
def _weigh_fields(model: Sequence, work: Work, taught: float) -> int:
    """Returns the count of signals that are strong enough to matter."""
    strong = 0
    for k in range(SIGNALS):
        for j in range(len(work.raw)):
            work.strengths[k, j] *= weigh(
                model.field_bars, k, j, work.sizes[k, j], _taught(model, j, taught)
            )
            strong += work.strengths[k, j] > tuning.HOLD
    return strong


@routine
def _strongest(model: Sequence, work: Work) -> float:
    strongest = 0.0
    for j in range(len(work.raw)):
        if model.repeats[j] > 1 and always_moved(model, j):  # that is a stuck field's incident
            work.strengths[CALMER, j] = 0
        for k in range(SIGNALS):
            strongest = max(strongest, work.strengths[k, j])
    return strongest


@routine
def _excuse(model: Sequence, rules: Doubles, work: Work) -> None:
    """Silence the signals of departures that the rules ignore."""
    for j in range(len(work.raw)):
        for k in range(SIGNALS):
            departure = model.slow_mean[j] if k == SHIFT else work.departures[j]
            move = departure - work.forecasts[j] if k == JUMP else departure
            is_wrong_way = min(rules[DIRECTION, j] * departure, rules[DIRECTION, j] * move) < 0
            if (
                is_wrong_way
                or min(abs(departure), abs(move)) * work.width[j] < rules[MIN_CHANGE, j]
            ):
                work.strengths[k, j] = 0
                work.votes[j] = MEAN_DEVIATION if k == JUMP else work.votes[j]


@inlined
def _weigh_crowd(model: Sequence, work: Work, taught: float) -> float:
    votes = most = 0.0
    taught = 1.0 if model.crowd_age < tuning.YOUNG_VALUES else taught
    for j in range(len(work.votes)):
        votes, most = votes + work.votes[j], max(most, work.votes[j])
    votes -= max(most - tuning.FLOOR, 0.0)  # one field is no crowd
    excess = votes / len(work.votes) - MEAN_DEVIATION - model.usual_vote
    model.block_voters += taught
    model.block_votes += taught * min(excess, model.crowd_bars[CAP, 0, 0])
    return weigh(model.crowd_bars, 0, 0, max(excess, 0.0), taught)
