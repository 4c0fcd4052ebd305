"""Applies what users have taught. `engine/teaching.py` writes the table that this reads.

What is like a lesson in normal is taken out of the record, so the rest is judged as ever, and
nothing is learned that taking the lesson back could not undo. A record is like a fault if its
nearest labelled codeword is a fault's.
"""

import math
from typing import NamedTuple

import numpy as np

from streamdet.detection import tuning
from streamdet.detection.centres.scaling import FARTHEST, squash
from streamdet.detection.runtime.arrays import Doubles, Hashes, Singles, clamp
from streamdet.detection.runtime.declarations import derived, members_of
from streamdet.detection.runtime.hashing import NO_TEXT
from streamdet.detection.runtime.intrinsics import row_opener
from streamdet.detection.runtime.jit import inlined, routine
from streamdet.detection.runtime.layout import Rows
from streamdet.detection.vectors.distortion import Vectors, Wide
from streamdet.detection.work import VECTOR, Work

BOX, CATEGORY_VALUE, VECTOR_VALUE, SCALES, CODEWORD = range(5)
"""The roles of entries. A codebook is its scales, and then its codewords."""


class Entry:
    key: np.uint64 = derived()
    """The entity's hash, or NO_TEXT for all."""
    role: int = derived()
    fault: int = derived()
    """1 plus the lesson's place in the engine's list; 0 for what is normal."""
    place: int = derived()
    """That of the category or the vector; for scales, the count of codewords."""
    value: np.uint64 = derived()
    """The category's hash, or the vector's row among the components."""
    reach: float = derived()
    """The squared distance past which a record is not like the codeword."""
    first: Doubles = derived("fields")
    second: Doubles = derived("fields")
    """A box's ends, NaN where it has none; the middles and inverse scales; or a codeword."""


class Lessons(NamedTuple):
    entries: Rows
    components: Singles


ENTRY = members_of(Entry)
_entry = row_opener("Entry", ENTRY)


@inlined
def _open(entries: Rows, number: int) -> Entry:
    return _entry(entries.data[number], entries.places)  # type: ignore[no-any-return]


@routine
def apply_to_fields(entries: Rows, key: np.uint64, categories: Hashes, work: Work) -> None:
    """Boxes come first in the table, so a codebook sees the record without what they excuse."""
    for number in range(len(entries.data)):
        entry = _open(entries, number)
        if entry.key != key and entry.key != NO_TEXT:
            continue
        if entry.role == BOX:
            _excuse(entry, work)
        elif entry.role == SCALES:
            _classify(entries, number, work)
        elif entry.role == CATEGORY_VALUE and categories[entry.place] == entry.value:
            if entry.fault:
                work.lesson, work.taught_category = entry.fault, 1 + entry.place
            else:
                categories[entry.place] = NO_TEXT


@inlined
def _excuse(box: Entry, work: Work) -> None:
    for j in range(len(work.raw)):
        if box.first[j] == box.first[j] and not box.first[j] <= work.row[j] <= box.second[j]:
            return
    for j in range(len(work.raw)):
        if box.first[j] == box.first[j]:
            work.raw[j] = work.row[j] = math.nan


@inlined
def _classify(entries: Rows, number: int, work: Work) -> None:
    scales, point = _open(entries, number), work.departures
    for j in range(len(point)):
        scaled = (work.row[j] - scales.first[j]) * scales.second[j]
        point[j] = squash(clamp(scaled, -FARTHEST, FARTHEST)) if scaled == scaled else math.nan
    to_normal = to_fault = math.inf
    nearest = number
    for at in range(number + 1, number + 1 + scales.place):
        codeword, distance = _open(entries, at), 0.0
        for j in range(len(point)):
            gap = point[j] - codeword.first[j]
            distance += gap * gap if gap == gap else 0.0
        if not codeword.fault:
            to_normal = min(to_normal, distance)
        elif distance < to_fault:
            to_fault, nearest = distance, at
    codeword = _open(entries, nearest)
    if to_fault < min(tuning.TAUGHT_MARGIN * to_normal, codeword.reach):
        work.lesson, work.taught_score = codeword.fault, 2 - math.sqrt(to_fault / to_normal)


@routine
def apply_to_vectors(
    lessons: Lessons, key: np.uint64, book: Vectors, wide: Wide, work: Work
) -> None:
    """A lesson's vector is a labelled codeword beside those that were learned."""
    for number in range(len(lessons.entries.data)):
        entry = _open(lessons.entries, number)
        is_ours = entry.role == VECTOR_VALUE and (entry.key == key or entry.key == NO_TEXT)
        if not is_ours or work.vector_cells[entry.place, 0] < 0:
            continue
        v, taught, distance, size = (
            entry.place,
            lessons.components[int(np.int64(entry.value))],
            0.0,
            0.0,
        )
        for j in range(wide.bounds[v], wide.bounds[v + 1]):
            scaled = (taught[j] - book.mean_vector[j]) * book.inverse_unit[j]
            if scaled == scaled:
                distance, size = (
                    distance + (scaled - work.scaled_components[j]) ** 2,
                    size + scaled**2,
                )
        if distance >= min(work.vector_measures[v, 2], tuning.TAUGHT_REACH * size):
            continue
        if entry.fault:
            work.lesson = entry.fault
            work.vector_scores[v] = max(work.vector_scores[v], tuning.TAUGHT_SCORE)
        elif work.vector_scores[v] > 1:
            work.vector_scores[v], work.vector_cells[v, 0] = 0, -1
    work.scores[VECTOR] = 0
    for score in work.vector_scores:
        work.scores[VECTOR] = max(work.scores[VECTOR], score)
    work.has_strange_vector &= work.scores[VECTOR] > 1
