"""How each field moves from record to record: in what steps, and how often not at all."""

import math

import numpy as np

from streamdet.detection import tuning
from streamdet.detection.runtime.arrays import Doubles, Singles, single
from streamdet.detection.runtime.declarations import ANYTHING, stored
from streamdet.detection.runtime.jit import across_fields, inlined


class Repeats:
    last_values: Doubles = stored("fields", **ANYTHING)
    last_move_times_s: Doubles = stored("fields", **ANYTHING)
    least_moves: Doubles = stored("fields", low=0, high=math.inf)
    has_fractions: Singles = stored("fields", low=0, high=1)
    has_negatives: Singles = stored("fields", low=0, high=1)
    moves: Singles = stored("fields", low=0, high=tuning.MOVES_REMEMBERED)
    repeats: Singles = stored("fields", low=0)
    """How many records in a row have repeated the last value."""
    usual_repeats: Singles = stored("fields", low=0)
    """The mean length of such a run, where a value that moves on at once has 0."""
    longest_repeats: Singles = stored("fields", low=0)
    habitual_repeats: Singles = stored("fields", low=0)
    """The second longest. One fault says nothing, but a solar panel reads 0 every night."""


@inlined
def note_signs(model: Repeats, raw: Doubles) -> None:
    """For the shared model, whose records have no order but whose bands should stop at zero too."""
    for j in range(len(raw)):
        model.has_negatives[j] = max(model.has_negatives[j], single(raw[j] < 0))
        model.moves[j] = max(model.moves[j], single(1))


@across_fields
def note_repeats(model: Repeats, raw: Doubles, time_s: float) -> int:
    """Returns the count of fields that have stood still for long enough to be stuck."""
    stuck, kept = 0, single(1 - 1 / tuning.REPEAT_MEMORY)
    for j in range(len(raw)):
        value, last, run, moves = raw[j], model.last_values[j], model.repeats[j], model.moves[j]
        is_repeat = (value == last) & (moves > 0)
        has_moved = (value == value) & (not is_repeat)
        least, move = model.least_moves[j], abs(value - last)
        is_least = (moves > 0) & (move > 0) & ((move < least) | (least == 0))
        model.has_fractions[j] = max(model.has_fractions[j], single(value > np.floor(value)))
        model.least_moves[j] = move if is_least else least
        model.has_negatives[j] = max(model.has_negatives[j], single(value < 0))

        moves = model.moves[j] = min(moves + single(has_moved), single(tuning.MOVES_REMEMBERED))
        usual, longest, habitual = (
            model.usual_repeats[j],
            model.longest_repeats[j],
            model.habitual_repeats[j],
        )
        # Clipped, or one fault would make the field look like a switch.
        gain = single(has_moved) / max(moves, single(1))
        model.usual_repeats[j] = usual + gain * (min(run, single(tuning.STUCK_REPEATS)) - usual)
        move_time_s = model.last_move_times_s[j]
        model.last_values[j] = value if has_moved else last
        model.last_move_times_s[j] = time_s if has_moved else move_time_s
        model.habitual_repeats[j] = (
            kept * max(habitual, min(run, longest)) if has_moved else habitual
        )
        model.longest_repeats[j] = kept * max(longest, run) if has_moved else longest
        model.repeats[j] = single(0) if has_moved else run + single(is_repeat)
        stuck += model.repeats[j] >= single(tuning.STUCK_REPEATS)
    return stuck


@inlined
def is_stuck(model: Repeats, j: int) -> bool:
    longest = max(tuning.STUCK_REPEATS, tuning.STUCK_MARGIN * model.habitual_repeats[j])
    return bool(model.repeats[j] >= longest and always_moved(model, j))


@inlined
def always_moved(model: Repeats, j: int) -> bool:
    return bool(
        model.moves[j] >= tuning.STUCK_MOVES and model.usual_repeats[j] < tuning.MOVING_REPEATS
    )


@inlined
def step_of(model: Repeats, j: int, centre: float) -> float:
    """The least move that means anything: the least so far, 1 for whole numbers, and 1% of a
    constant. A constant's only move may have been a fault, hence the limit.

    A whole number that rests above zero is a state, such as `up`; at zero it may be a rare count.
    """
    if not model.has_fractions[j]:
        rest = max(model.longest_repeats[j], model.repeats[j]) / max(model.moves[j], 1)
        is_state = rest > tuning.STATE_REPEATS and abs(centre) >= 0.5
        return tuning.CONSTANT_STEP * abs(centre) if is_state else 1.0
    repeats = model.usual_repeats[j] + model.repeats[j] / max(model.moves[j], 1)
    least = min(model.least_moves[j], 1.0)
    return float(
        max(tuning.CONSTANT_STEP * abs(centre) * (repeats > tuning.CONSTANT_REPEATS), least)
    )
