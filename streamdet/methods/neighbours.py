"""Exact nearest neighbours, in memory that is linear in the points."""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from streamdet.core.records import Floats, Ints
from streamdet.detection.centres.distance import distances
from streamdet.detection.runtime.arrays import Singles
from streamdet.detection.runtime.jit import driver, inlined

_TREE_DIMENSIONS = 5
"""Above this, a k-d tree visits so many points that trying all pairs is faster."""
_BLOCK = 512
_RUN = 32
_SINGLE_ROUNDING, _UNDERFLOW = 2.0**-23, 1e-37


def distinct_rows(points: Floats) -> tuple[Ints, Ints]:
    """Where each distinct row first occurs, and which of those each row is."""
    plain = np.ascontiguousarray(points + 0.0)  # -0.0 and 0.0 differ as bytes
    as_bytes = plain.view(np.dtype((np.void, plain.itemsize * plain.shape[1]))).ravel()
    _, first, which = np.unique(as_bytes, return_index=True, return_inverse=True)
    return first, which


def local_sets(points: Floats, size: int) -> Ints:
    """(n, size): the points nearest to each, in no order. Itself, or a copy of it, is one."""
    first, which = distinct_rows(points)
    order = np.argsort(which, kind="stable")
    copies_before = np.arange(len(order)) - np.searchsorted(which[order], which[order])
    # More copies than fill a set change no answer, but would make a tree's search quadratic.
    kept = np.sort(order[copies_before < size])
    if points.shape[1] <= _TREE_DIMENSIONS:
        found = KDTree(points[kept]).query(points[first], size)[1]
        return kept[np.reshape(found, (len(first), size))[which]]
    # Central points are near to many. Meeting them first leaves fewer to be displaced later.
    kept = kept[np.argsort(np.einsum("ij,ij->i", points, points)[kept], kind="stable")]
    place = np.empty(len(points), np.int64)
    place[kept] = np.arange(len(kept))
    return np.take(kept, _all_pairs(points[kept], size)[place[first[which]]])


class _Search(NamedTuple):
    points: Floats
    rounding: Floats
    """How far single precision may move each point from a near one."""
    nearest: Ints
    apart: Floats
    """For each point, a heap of the squared distances to `nearest`."""
    reach: Singles
    """A point that seems farther than this in single precision cannot enter the heap."""


def _all_pairs(points: Floats, size: int) -> Ints:
    """Sift the pairs in single precision, which is twice as fast, and measure the few left."""
    count, rough = len(points), points.astype(np.float32)
    search = _Search(
        points,
        np.linalg.norm(points, axis=1) * _SINGLE_ROUNDING,
        np.zeros((count, size), np.int64),
        np.full((count, size), np.inf),
        np.full(count, np.inf, np.float32),
    )
    for start in range(0, count, _BLOCK):
        columns = np.ascontiguousarray(rough[start : start + _BLOCK].T)
        _meet_block(search, rough, columns, start, np.empty(columns.shape[1], np.float32))
    return search.nearest


@driver
def _meet_block(
    search: _Search, rough: Singles, columns: Singles, start: int, line: Singles
) -> None:
    """Measure a block against itself and all later points. Each distance serves both its ends."""
    end = start + len(line)
    for i in range(start, len(rough)):
        distances(rough[i], columns, line)
        for first in range(0, len(line), _RUN):
            run, theirs = line[first : first + _RUN], search.reach[start + first : end]
            own, closer = search.reach[i], False
            for c in range(len(run)):
                closer |= (run[c] <= own) | (run[c] <= theirs[c])
            for c in range(len(run) if closer else 0):
                if (run[c] <= own) | (run[c] <= theirs[c]):
                    other = start + first + c
                    distance = _squared_distance(search.points[i], search.points[other])
                    _offer(search, i, other, distance)
                    if i >= end:
                        _offer(search, other, i, distance)


@inlined
def _squared_distance(point: Floats, other: Floats) -> float:
    squared = 0.0
    for j in range(len(point)):
        squared += (point[j] - other[j]) ** 2
    return squared


@inlined
def _offer(search: _Search, point: int, newcomer: int, distance: float) -> None:
    """Put the newcomer in place of the point's farthest neighbour, if it is nearer."""
    nearest, apart = search.nearest[point], search.apart[point]
    if distance >= apart[0]:
        return
    at = 0
    while 2 * at + 1 < len(apart):
        child = 2 * at + 1
        child += apart[min(child + 1, len(apart) - 1)] > apart[child]
        if apart[child] <= distance:
            break
        apart[at], nearest[at] = apart[child], nearest[child]
        at = child
    apart[at], nearest[at] = distance, newcomer
    slack = 1 + (search.points.shape[1] + 8) * _SINGLE_ROUNDING
    search.reach[point] = (math.sqrt(apart[0]) + search.rounding[point]) ** 2 * slack + _UNDERFLOW
