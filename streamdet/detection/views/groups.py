"""Tells a small group of like faults from a mode of the stream, and from the tail of one.

Such a group has a centre, whose weight shows when it has become a mode. Until then the centre is
nobody's cell, and its records teach neither the variances nor the thresholds.
"""

import math

import numpy as np

from streamdet.detection import tuning
from streamdet.detection.centres.store import nearest_centre
from streamdet.detection.runtime.arrays import Singles, clamp, largest, total
from streamdet.detection.runtime.declarations import derived
from streamdet.detection.runtime.jit import routine
from streamdet.detection.views.codebook import Distortion
from streamdet.detection.views.tails import Tails, count_beyond
from streamdet.detection.work import Work


class Groups(Distortion, Tails):
    ungrouped: Singles = derived("cells")
    """0 for the centre of a small group, and otherwise infinity."""
    has_groups: int = derived()


@routine
def bar_small_groups(model: Groups) -> None:
    heaviest, model.has_groups = largest(model.weights), 0
    model.ungrouped[:] = np.inf
    if model.inverse_deviation[0]:  # trained on normal records, however small their groups
        return
    for c in range(model.centre_count):
        if c != heaviest and _is_small_group(model, c):
            model.has_groups = 1
            for other in range(model.centre_count):
                if other != heaviest and _along(model, c, other) > tuning.VALLEY[1]:
                    model.barred[other], model.ungrouped[other] = np.inf, 0


@routine
def _along(model: Groups, c: int, other: int) -> float:
    """How far the other centre lies on the way out to c, from 0 to 1. Only the columns in which c
    is far count, so that the rest cannot blur it; NaN if there are none."""
    along, far = 0.0, 0.0
    for j in range(model.centres.shape[1]):
        if abs(model.centres[c, j]) > tuning.GROUP_FROM:
            along, far = (
                along + clamp(model.centres[other, j] / model.centres[c, j], 0.0, 1.0),
                far + 1,
            )
    return along / far


@routine
def is_in_small_group(model: Groups, work: Work, cell: int) -> bool:
    """Whether the record, whose cell was just found, lies much nearer to a small group."""
    from_cell = work.distances[cell]
    group = nearest_centre(model, work, model.ungrouped, 1)
    return bool(work.distances[group] < tuning.GROUP_NEARNESS * from_cell)


@routine
def _is_small_group(model: Groups, c: int) -> bool:
    """Whether the centre lies far out, with little weight around it and less on the way there."""
    centre, rows = model.centres[c], total(model.weights)
    a_mode, youth = tuning.MODE_SHARE * rows, max(1 - rows / tuning.MEMORY_ROWS, 0.0)
    a_mode += tuning.MODE_DOUBT * youth * math.sqrt(a_mode)
    if model.weights[c] >= a_mode or math.isnan(_along(model, c, c)):
        return False
    (start, end), around, on_the_way = tuning.VALLEY, 0.0, 0.0
    for other in range(model.centre_count):
        along = _along(model, c, other)
        around += model.weights[other] * (along > end)
        on_the_way += model.weights[other] * (start < along <= end)
    is_small = tuning.LEAST_GROUP * rows <= around < a_mode
    if on_the_way >= tuning.VALLEY_DEPTH * around or not is_small:
        return False
    # A tail has few centres, so the records themselves must show the valley too.
    for j in range(len(centre)):
        if abs(centre[j]) > tuning.GROUP_FROM:
            beyond = count_beyond(model, j, end * centre[j])
            between = count_beyond(model, j, start * centre[j]) - beyond
            if between < tuning.VALLEY_DEPTH * min(around, beyond):
                return True
    return False
