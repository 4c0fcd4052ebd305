"""Scores a category's value by how seldom entities with such a history show a new one.

A user with nine payments from one country is compared with all others who had about nine from one.
"""

import math

from streamdet.detection import tuning
from streamdet.detection.runtime.arrays import Record, Singles, multiply
from streamdet.detection.runtime.declarations import stored
from streamdet.detection.runtime.entities import Entity
from streamdet.detection.runtime.jit import inlined

_AGES, _VARIETIES = 16, 3
_RECORDS, _NOVEL = range(2)


class Variety(Entity):
    distinct_values: Singles = stored("categories", low=0, high=_VARIETIES)


class Novelties:
    novelty_counts: Singles = stored("categories", _AGES * _VARIETIES, 2, low=0, high=1e18)
    """By the power of two of the entity's records, and by the values that it had shown."""


@inlined
def score_novelty(
    entity: Variety, population: Novelties, plan: Record, field: int, is_new: bool
) -> float:
    """Score the record, then count it."""
    distinct, age = int(entity.distinct_values[field]), 0
    entity.distinct_values[field] = min(distinct + is_new, _VARIETIES)
    if distinct == 0 or entity.records <= tuning.FEWEST_FOR_A_HABIT:
        return 0.0
    while age < _AGES - 1 and entity.records >> age + 3:
        age += 1
    counts, score = population.novelty_counts[field, age * _VARIETIES + distinct - 1], 0.0
    if is_new:
        share = (counts[_NOVEL] + 0.5) / (counts[_RECORDS] + 1)
        score = math.log(share) / math.log(tuning.HABIT_RATE_SHARE * plan.alert_rate)
        counts[_NOVEL] += tuning.FLAGGED_WEIGHT if score > 1 else 1.0
    counts[_RECORDS] += 1
    if counts[_RECORDS] > plan.remembered_records:
        multiply(counts, 0.5)
    return score
