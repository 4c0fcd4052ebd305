"""What the sequence's signals learn: once a block of records, and when a change is adopted."""

import math

from streamdet.detection import tuning
from streamdet.detection.runtime.arrays import LEARNABLE, clamp, quantile
from streamdet.detection.runtime.jit import inlined, routine
from streamdet.detection.signals.bars import (
    HIGHEST,
    MEAN_SQUARE,
    PEAK,
    PENDING,
    ROWS,
    SENSE,
    SQUARES,
    TYPICAL,
    set_bar,
)
from streamdet.detection.signals.clock import is_running
from streamdet.detection.signals.repeats import step_of
from streamdet.detection.signals.sequence import MEAN_DEVIATION, Sequence
from streamdet.detection.work import ABOVE, BELOW, CALMER, JUMP, SHIFT, SIGNALS, SPREAD, Work

_SLOW_SIGMA = math.sqrt(tuning.SLOW_GAIN / (2 - tuning.SLOW_GAIN))
"""Of a slow mean of unit noise."""
_LEAST_GRAIN = 1e-150


@inlined
def count_in_block(model: Sequence, work: Work, in_episode: bool, has_ended: bool) -> None:
    """End the block when it is full, or with an episode. Through an episode the bars stand still,
    except young ones, which may well be its cause."""
    if model.warm_fields < len(work.raw) and not in_episode:
        _seed(model, work)
    model.block_records += 1
    model.sequence_age += 1
    length = model.sequence_age / tuning.BLOCK_GROWTH
    is_full = model.block_records >= clamp(length, tuning.SEED_VALUES, tuning.BLOCK)
    if is_running(model) and abs(model.elapsed_s - model.block_start_s) < tuning.BLOCK_S:
        is_full &= model.block_records >= length
    if has_ended or is_full:
        oldest = tuning.YOUNG_VALUES if in_episode else math.inf
        part = min(model.block_records / tuning.BLOCK, 1.0)
        _end_block(model, part, oldest)
        model.block_records, model.block_start_s = 0, model.elapsed_s


@routine
def _seed(model: Sequence, work: Work) -> None:
    """Start a field from the median of its first values, two of which may be error codes."""
    for j in range(len(work.raw)):
        if model.field_age[j] or math.isnan(work.row[j]):
            continue
        seen = int(min(model.block_values[j], tuning.SEED_VALUES - 1))
        model.first_values[seen, j] = clamp(work.row[j], -LEARNABLE, LEARNABLE)
        model.block_values[j] = seen + 1
        if seen + 1 < tuning.SEED_VALUES:
            continue
        values = model.first_values[:, j].copy()
        model.centre[j] = (quantile(values, 0.49) + quantile(values, 0.5)) / 2
        for i in range(len(values)):
            values[i], model.first_values[i, j] = abs(values[i] - model.centre[j]), 0
        size = quantile(values, 0.7)
        model.usual_size[j] = model.usual_jump[j] = model.slow_jump[j] = size
        model.field_age[j], model.block_values[j] = len(values), 0
        model.field_bars[MEAN_SQUARE, ABOVE, j] = model.field_bars[MEAN_SQUARE, JUMP, j] = size**2
        _set_bars(model, j, 0.0)


@routine
def _end_block(model: Sequence, part: float, oldest: float) -> None:
    bars, model.warm_fields = model.field_bars, 0
    for j in range(len(model.centre)):
        if 0 < model.field_age[j] < oldest and model.block_values[j]:
            _learn_sizes(model, j)
            for k in range(SHIFT, SIGNALS):
                if bars[SENSE, k, j] == 0:  # against so young a centre, slow signals mean nothing
                    model.slow_mean[j], model.slow_jump[j] = 0.0, model.usual_jump[j]
                    bars[PEAK:, k, j] = 0
                # A block late, or a change that is on its way would raise its own bar.
                if part == 1 and bars[PEAK, k, j] * bars[SENSE, k, j] < 1:
                    bars[PENDING, k, j], bars[PEAK, k, j] = bars[PEAK, k, j], bars[PENDING, k, j]
            _set_bars(model, j, part)
        model.warm_fields += model.field_age[j] >= tuning.WARM_VALUES
    if model.block_voters and model.crowd_age < oldest:
        crowd = model.crowd_bars[:, 0, 0]
        model.crowd_age = model.crowd_age * (1 - part / tuning.MEMORY_BLOCKS) + model.block_voters
        model.usual_vote += model.block_votes / model.crowd_age
        crowd[MEAN_SQUARE] += (
            crowd[SQUARES] - model.block_voters * crowd[MEAN_SQUARE]
        ) / model.crowd_age
        crowd[SQUARES] = model.block_votes = model.block_voters = 0.0
        noise = tuning.JUMP_SIZE_SIGMA / math.sqrt(len(model.centre))
        unit = math.sqrt(max(crowd[MEAN_SQUARE], noise * noise))
        floor = tuning.FLOOR * noise
        fade = min(tuning.CROWD_FADE_A_FIELD * len(model.centre), tuning.CROWD_FADE)
        set_bar(crowd, unit, floor, tuning.GROSS_CROWD, tuning.RECORD_CROWD, fade, 0.0, part)


@inlined
def _learn_sizes(model: Sequence, j: int) -> None:
    count, bars = model.block_values[j], model.field_bars
    fading = min(count / tuning.BLOCK, 1.0) / tuning.MEMORY_BLOCKS
    age = model.field_age[j] = model.field_age[j] * (1 - fading) + count
    kept = 1 - count / age
    _move_centre(model, j, model.block_departures[j] / age)
    model.usual_size[j] = kept * model.usual_size[j] + model.block_sizes[j] / age
    model.usual_jump[j] = kept * model.usual_jump[j] + model.block_jumps[j] / age
    for k in range(SIGNALS):
        bars[MEAN_SQUARE, k, j] = kept * bars[MEAN_SQUARE, k, j] + bars[SQUARES, k, j] / age
        bars[SQUARES, k, j] = 0
    # A long block peaks higher, whatever the tail.
    shrink = math.log(tuning.BLOCK) / math.log(max(model.block_records, tuning.BLOCK))
    for k in range(SHIFT):
        most = tuning.TAIL_CLIP * max(bars[TYPICAL, k, j], model.usual_jump[j] + model.grain[j])
        bars[TYPICAL, k, j] += (1 - kept) * (
            min(shrink * bars[PEAK, k, j], most) - bars[TYPICAL, k, j]
        )
    _empty_block(model, j)


@inlined
def _empty_block(model: Sequence, j: int) -> None:
    model.block_values[j] = model.block_departures[j] = 0
    model.block_sizes[j] = model.block_jumps[j] = 0


@inlined
def _move_centre(model: Sequence, j: int, move: float) -> None:
    model.centre[j] += move
    model.short_mean[j] -= move
    model.slow_mean[j] -= move


@routine
def _set_bars(model: Sequence, j: int, part: float) -> None:
    bars, age, log_fields = model.field_bars, model.field_age[j], math.log(len(model.centre))
    many = 1 + tuning.MANY_GROSS * log_fields
    stricter = (1 + tuning.MANY_RECORD * log_fields) * (1 + tuning.YOUNG_RECORD * log_fields / age)
    grain = tuning.GRAIN * step_of(model, j, model.centre[j])
    grain = model.grain[j] = grain + 1e-12 * abs(model.centre[j]) + _LEAST_GRAIN
    sigma = model.usual_size[j] / MEAN_DEVIATION + grain
    jump_sigma = model.usual_jump[j] / MEAN_DEVIATION + grain
    level_square = bars[MEAN_SQUARE, ABOVE, j] + bars[MEAN_SQUARE, BELOW, j]
    is_white = _SLOW_SIGMA**2 * level_square > tuning.WHITE_SHARE * bars[MEAN_SQUARE, SHIFT, j]
    for k in range(SIGNALS):
        square, noise = bars[MEAN_SQUARE, k, j], _SLOW_SIGMA * jump_sigma
        gross, record = tuning.GROSS_SLOW, tuning.RECORD_JUMP
        if k in (ABOVE, BELOW):
            square, noise, gross, record = level_square, sigma, tuning.GROSS, tuning.RECORD
        elif k == JUMP:
            noise, gross = jump_sigma, tuning.GROSS_JUMP
        elif k == SPREAD:
            noise *= tuning.JUMP_SIZE_SIGMA
        elif k == CALMER:  # a bursty field is often quiet
            burstiness = max(math.sqrt(bars[MEAN_SQUARE, JUMP, j]) / jump_sigma, 1.0)
            noise = tuning.COLLAPSE / tuning.FLOOR * burstiness
        unit, floor, gross = max(math.sqrt(square), noise), tuning.FLOOR * noise, many * gross
        if (
            k < SHIFT
        ):  # gross is farther in a heavy tail, and independent noise keeps setting records
            typical = bars[TYPICAL, k, j]
            gross = max(
                gross,
                tuning.TAIL_PEAKS * typical / unit * max(typical / noise / tuning.LIGHT_TAIL, 1.0),
            )
            reach = min(
                tuning.TAIL_SLOPE * (typical / noise - tuning.LIGHT_TAIL), tuning.LONGEST_TAIL
            )
            floor = max(floor, is_white * typical * reach)
        elif k == SHIFT:  # independent noise has jumps of 4/3 its variance; the rest is wandering
            wandering = math.sqrt(max(sigma**2 - 0.75 * jump_sigma**2, 0.0) / age)
            floor = tuning.FLOOR * (unit if is_white else noise) + tuning.WANDER * wandering
            record = tuning.RECORD_SHIFT
        set_bar(
            bars[:, k, j],
            unit,
            floor,
            gross,
            stricter * record,
            tuning.HABIT_FADE,
            tuning.SAME_PEAK,
            part,
        )
    model.near[j] = tuning.NEAR_BARS / min(bars[SENSE, ABOVE, j], bars[SENSE, BELOW, j])
    if age < tuning.WARM_VALUES:
        bars[SENSE, :, j] = 0


@routine
def forget_episode(model: Sequence) -> None:
    """Restart the slow signals, so that what is over does not linger in them."""
    for j in range(len(model.centre)):
        model.slow_mean[j], model.slow_jump[j] = 0.0, model.usual_jump[j]


@routine
def adopt_sequence(model: Sequence) -> None:
    """Take the present levels and spreads for normal. A field that is far away starts anew."""
    for j in range(len(model.centre)):
        if model.out_of_reach[j] > tuning.SEED_VALUES:
            model.field_age[j] = model.out_of_reach[j] = model.short_mean[j] = model.slow_mean[
                j
            ] = 0
            model.field_bars[:, :, j] = 0
            _empty_block(model, j)
        else:
            _move_centre(model, j, model.slow_mean[j])
            model.usual_jump[j] = model.slow_jump[j]
            model.field_age[j] = min(model.field_age[j], tuning.ADOPTED_AGE)


@routine
def follow_switch(model: Sequence, j: int, level: float, left: float, value: float) -> None:
    """A season has switched on or off. The field will now lie about `level`, with a share of its
    swing `left`, and its signals must shrink to match."""
    least = math.sqrt(left)
    left = clamp(model.usual_jump[j] / (model.usual_size[j] + _LEAST_GRAIN), least, 1.0)
    model.centre[j], model.slow_mean[j], model.block_departures[j] = level, 0.0, 0.0
    model.usual_size[j] *= left
    model.block_sizes[j] *= left
    for k in (ABOVE, BELOW, SHIFT):
        for row in range(PEAK, ROWS):
            model.field_bars[row, k, j] *= left * left if SQUARES <= row < HIGHEST else left
    model.short_mean[j] = (
        0.0 if math.isnan(value) else clamp(value - level, -model.near[j], model.near[j])
    )
