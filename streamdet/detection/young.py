"""An entity with under eight records is *young*, and has no model yet.

Most keys of a topic of users come only a few times. Such a key keeps its records as they came. At
each visit they are learned again by a scratch model, and at the eighth by the entity's own, so
the verdicts are those that a model of its own would have given.
"""

from typing import NamedTuple

import numpy as np

from streamdet.detection import tuning
from streamdet.detection.habits.novelty import Variety
from streamdet.detection.habits.pace import Pace
from streamdet.detection.model import MODEL, open_model
from streamdet.detection.pipeline import Input
from streamdet.detection.runtime import entities
from streamdet.detection.runtime.arrays import Doubles, Hashes, Reals, copy_into
from streamdet.detection.runtime.declarations import ANYTHING, members_of, stored
from streamdet.detection.runtime.entities import Directory
from streamdet.detection.runtime.intrinsics import row_opener
from streamdet.detection.runtime.jit import inlined, routine
from streamdet.detection.runtime.layout import Rows

HELD = tuning.ESTABLISHED_RECORDS - 1


class Young(Pace, Variety):
    """Its bases depend on the other entities too, so its records alone would not give them."""

    held_values: Doubles = stored(HELD, "fields", fill=np.nan, **ANYTHING)
    held_categories: Hashes = stored(HELD, "categories")
    held_times_s: Doubles = stored(HELD, **ANYTHING)
    local_offset_s: float = stored(**ANYTHING)
    muted_bits: int = stored(high=2**HELD)


YOUNG = members_of(Young)
_young = row_opener("Young", YOUNG)
_SHARED_WORDS = np.array(
    [
        (number, list(MODEL).index(name))
        for number, (name, member) in enumerate(YOUNG.items())
        if name in MODEL and not member.axes
    ]
)
"""The places of the scalars that both kinds of row have."""


class YoungEntities(NamedTuple):
    rows: Rows
    """Slot 1 is the last row. They share their memory with the models, which start at the first."""
    directory: Directory
    in_hand: Rows
    """A copy of the row of the record's entity, whose place a new model may have taken."""


@inlined
def in_hand(young: YoungEntities) -> Young:
    return _young(young.in_hand.data[0], young.in_hand.places)  # type: ignore[no-any-return]


@routine
def row_of(young: YoungEntities, slot: int) -> Reals:
    return young.rows.data[len(young.rows.data) - slot]  # type: ignore[no-any-return]


@routine
def drop(young: YoungEntities, slot: int) -> None:
    """The last slot takes its place, so that the memory between models and rows stays free."""
    directory = young.directory
    last = directory.ledger[0].used = directory.ledger[0].used - 1
    entities.remove(directory, slot)
    if slot != last:
        entities.move(directory, last, slot)
        copy_into(row_of(young, slot), row_of(young, last))
    row_of(young, last)[:] = 0
    directory.changed[slot] = directory.changed[last] = True


@routine
def lend_to_model(young: YoungEntities, models: Rows, slot: int) -> None:
    """Give a blank model what the records of the entity in hand would not."""
    for word in range(len(_SHARED_WORDS)):
        own, other = 8 * _SHARED_WORDS[word, 0], 8 * _SHARED_WORDS[word, 1]
        _copy_word(models.data[slot], other, young.in_hand.data[0], own)
    copy_into(open_model(models, slot).distinct_values, in_hand(young).distinct_values)


@routine
def put_back(
    young: YoungEntities, slot: int, models: Rows, scratch: int, record: Input, is_muted: bool
) -> None:
    """Store the entity in hand, with the record that the scratch model has just met."""
    entity = in_hand(young)
    held = entity.records
    for word in range(len(_SHARED_WORDS)):
        own, other = 8 * _SHARED_WORDS[word, 0], 8 * _SHARED_WORDS[word, 1]
        _copy_word(young.in_hand.data[0], own, models.data[scratch], other)
    copy_into(entity.distinct_values, open_model(models, scratch).distinct_values)
    copy_into(entity.held_values[held], record.values)
    copy_into(entity.held_categories[held], record.categories)
    entity.held_times_s[held] = record.time_s
    if np.isfinite(record.local_s - record.time_s):
        entity.local_offset_s = record.local_s - record.time_s
    entity.muted_bits |= is_muted << held
    copy_into(row_of(young, slot), young.in_hand.data[0])
    young.directory.changed[slot] = True


@inlined
def held_record(young: YoungEntities, number: int) -> tuple[Input, bool]:
    """One of the entity in hand, and whether it was muted."""
    entity = in_hand(young)
    time_s = entity.held_times_s[number]
    values, categories = entity.held_values[number], entity.held_categories[number]
    record = Input(values, categories, time_s, time_s + entity.local_offset_s)
    return record, entity.muted_bits >> number & 1 > 0


@inlined
def _copy_word(target: Reals, to: int, source: Reals, start: int) -> None:
    for byte in range(8):
        target[np.uint64(to + byte)] = source[np.uint64(start + byte)]
