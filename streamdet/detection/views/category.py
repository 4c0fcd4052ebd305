"""Scores category values by rarity, in bounded memory.

A count-min sketch counts each value. A record's probability is the share of records whose value
was at most as common as its own, so a field in which new values are usual raises nothing.
"""

import math

import numpy as np

from streamdet.detection import tuning
from streamdet.detection.runtime.arrays import Hashes, Record, Singles, multiply, total
from streamdet.detection.runtime.declarations import stored
from streamdet.detection.runtime.entities import Entity
from streamdet.detection.runtime.hashing import NO_TEXT, mix
from streamdet.detection.runtime.jit import inlined, routine
from streamdet.detection.work import Work

_CELLS = tuning.SKETCH_ROWS * tuning.SKETCH_WIDTH
_COUNT_CLASSES, _LOW_CLASSES = 32, 4


class Categories(Entity):
    sketch: Singles = stored("categories", _CELLS + _COUNT_CLASSES, low=0, high=1e18)
    """Counts of values, then of records by the power of two that their value's count had."""


@routine
def score_categories(model: Categories, plan: Record, values: Hashes, work: Work) -> float:
    """Fill `work.rarity`, and return its highest score."""
    rate = tuning.CATEGORY_RATE_SHARE * plan.alert_rate / len(values)
    highest = 0.0
    work.rarity[:], work.value_counts[:] = 0, -1
    for field in range(len(values)):
        if values[field] != NO_TEXT:
            sketch = model.sketch[field]
            by_count = sketch[_CELLS:]
            count = work.value_counts[field] = _count(sketch, values[field])
            as_rare = total(by_count[: _count_class(count) + 1])
            probability = (as_rare + 0.5) / (total(by_count) + 1)
            work.rarity[field] = math.log(probability) / math.log(rate)
            highest = max(highest, work.rarity[field])
    return highest


@routine
def count_categories(
    model: Categories, plan: Record, values: Hashes, work: Work, with_rare: bool, records: int
) -> None:
    for field in range(len(values)):
        if values[field] == NO_TEXT or (work.rarity[field] > 1 and not with_rare):
            continue
        sketch = model.sketch[field]
        count = _count(sketch, values[field])
        # Raising only the lowest cells limits the harm of collisions.
        for row in range(tuning.SKETCH_ROWS):
            cell = _cell(values[field], row)
            sketch[cell] = max(sketch[cell], count + 1)
        if records > tuning.CATEGORY_OPENING:
            sketch[_CELLS + _count_class(count)] += 1
        if records & (records - 1) == 0:  # early on every count is low, so those records fade fast
            multiply(sketch[_CELLS : _CELLS + _LOW_CLASSES], 0.5)
        if total(sketch[_CELLS:]) > plan.remembered_records:
            multiply(sketch, 0.5)


@inlined
def _cell(value: np.uint64, row: int) -> int:
    width = tuning.SKETCH_WIDTH
    return row * width + int(np.int64(mix(value, row) % np.uint64(width)))


@inlined
def _count(sketch: Singles, value: np.uint64) -> float:
    count = math.inf
    for row in range(tuning.SKETCH_ROWS):
        count = min(count, sketch[_cell(value, row)])
    return count


@inlined
def _count_class(count: float) -> int:
    return min(int(math.log2(count + 1)), _COUNT_CLASSES - 1)
