"""Moves an entity from the shared model's judgement to its own, as its records accrue."""

import math

import numpy as np

from streamdet.detection import tuning
from streamdet.detection.centres.scaling import Scales
from streamdet.detection.runtime.arrays import quantile
from streamdet.detection.runtime.entities import Entity
from streamdet.detection.runtime.jit import inlined, routine
from streamdet.detection.work import Work


@inlined
def allowed_flags(entity: Entity, entities: int) -> int:
    """How often an entity is flagged for being unlike the others, before that is its way.

    Among many keys a few more alerts are no flood, and may be one offender's.
    """
    among_many = min(entities // tuning.ENTITIES_A_FLAG, tuning.MOST_BORROWED_FLAGS)
    return max(min(entity.records // 4, 3), among_many, 1)


@routine
def own_score(entity: Scales, shared: Scales, work: Work) -> float:
    """Up to 1 if the record is like the entity's earlier ones, however few they are."""
    values, farthest = np.empty(tuning.SAMPLE_ROWS), 0.0
    for j in range(len(work.raw)):
        middle, scale = entity.middle[j], entity.scale[j]
        if entity.windows == 0:
            count = 0
            for i in range(min(entity.in_window, tuning.SAMPLE_ROWS) - 1):  # the last is this one
                values[count] = entity.sample[i, j]
                count += not math.isnan(values[count])
            if count == 0:
                continue
            middle = quantile(values[:count], 0.5)
            for i in range(count):
                values[i] = abs(values[i] - middle)
            scale = 1.5 * quantile(values[:count], 0.5)
        reach = tuning.OWN_REACH * max(scale, 1 / shared.inverse_scale[j])
        distance = abs(work.raw[j] - middle) / max(reach, abs(middle - shared.middle[j]) / 2)
        farthest = distance if distance > farthest else farthest
    return farthest
