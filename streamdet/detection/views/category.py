"""Scores category values by rarity, in bounded memory.

A count-min sketch counts each value. A record's probability is the share of records whose value
was at most as common as its own, so a field in which new values are usual raises nothing.
"""

import math

import numpy as np

from streamdet.detection.learning.calibration import remembered_records
from streamdet.detection.runtime.arrays import Hashes, Record, Singles, multiply, total
from streamdet.detection.runtime.hashing import NO_TEXT, mix
from streamdet.detection.runtime.jit import inlined, routine
from streamdet.detection.runtime.layout import COUNT_CLASSES, SKETCH_ROWS, SKETCH_WIDTH, Model
from streamdet.detection.work import Work

_CELLS = SKETCH_ROWS * SKETCH_WIDTH
_OPENING_RECORDS = 128
"""Until then every value is new, which says nothing of how often new values come."""
_LOW_CLASSES = 4
_RATE_SHARE = 0.5


@routine
def score_categories(model: Model, plan: Record, values: Hashes, work: Work) -> float:
    """Fill `work.rarity`, and return its highest score."""
    rate = _RATE_SHARE * plan.alert_rate / len(values)
    highest = 0.0
    for field in range(len(values)):
        work.rarity[field] = 0
        if values[field] != NO_TEXT:
            sketch = model.sketch[field]
            by_count = sketch[_CELLS:]
            as_rare = total(by_count[: _count_class(_count(sketch, values[field])) + 1])
            probability = (as_rare + 0.5) / (total(by_count) + 1)
            work.rarity[field] = math.log(probability) / math.log(rate)
            highest = max(highest, work.rarity[field])
    return highest


@routine
def count_categories(model: Model, plan: Record, values: Hashes, work: Work) -> None:
    # Counting each flag of a quick run would make the value common before a burst could be shown.
    in_a_run = model.status[0].suspicion > 0 and model.status[0].flags > 1
    for field in range(len(values)):
        if values[field] == NO_TEXT or (in_a_run and work.rarity[field] > 1):
            continue
        sketch = model.sketch[field]
        count = _count(sketch, values[field])
        for row in range(SKETCH_ROWS):  # raising only the lowest cells limits collisions' harm
            cell = _cell(values[field], row)
            sketch[cell] = max(sketch[cell], count + 1)
        if model.status[0].records > _OPENING_RECORDS:
            sketch[_CELLS + _count_class(count)] += 1
        records = model.status[0].records
        if records & (records - 1) == 0:  # early on every count is low, so those records fade fast
            multiply(sketch[_CELLS : _CELLS + _LOW_CLASSES], 0.5)
        if total(sketch[_CELLS:]) > remembered_records(plan):
            multiply(sketch, 0.5)


@inlined
def _cell(value: np.uint64, row: int) -> int:
    return row * SKETCH_WIDTH + int(np.int64(mix(value, row) % np.uint64(SKETCH_WIDTH)))


@inlined
def _count(sketch: Singles, value: np.uint64) -> float:
    count = math.inf
    for row in range(SKETCH_ROWS):
        count = min(count, sketch[_cell(value, row)])
    return count


@inlined
def _count_class(count: float) -> int:
    return min(int(math.log2(count + 1)), COUNT_CLASSES - 1)
