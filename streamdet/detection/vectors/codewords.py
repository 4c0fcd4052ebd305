"""A vector's codebook, which all of a partition's entities share, and how it is learned.

Coordinates are scaled: from the mean vector, and in each component's standard deviations.
"""

import math
from typing import Any

import numpy as np

from streamdet.detection import tuning
from streamdet.detection.runtime.arrays import (
    Doubles,
    Integers,
    Singles,
    add_multiple,
    clamp,
    copy_into,
    invert,
    quantile,
    single,
    smallest,
    total,
)
from streamdet.detection.runtime.declarations import stored
from streamdet.detection.runtime.jit import routine

CODEWORDS = tuning.CODEWORDS
REACH = 1e15
_SIGNED: dict[str, Any] = {"low": -1e30, "high": 1e30}
_SIZE: dict[str, Any] = {"low": 0, "high": 1e36}


class Codewords:
    vector_records: Integers = stored("vectors")
    """Those that were learned."""
    mean_vector: Doubles = stored("components")
    inverse_unit: Doubles = stored("components", low=0)
    deviation: Doubles = stored("components", low=0)
    codewords: Singles = stored("components", CODEWORDS, **_SIGNED)
    codeword_weights: Singles = stored("vectors", CODEWORDS, **_SIZE)
    codeword_squares: Singles = stored("vectors", CODEWORDS, **_SIZE)
    inverse_gram: Singles = stored("vectors", CODEWORDS, CODEWORDS, **_SIGNED)
    """Of the products of the codewords that count, for projecting onto their span."""
    pulls: Singles = stored(CODEWORDS, "components", **_SIGNED)
    pull_counts: Singles = stored("vectors", CODEWORDS, **_SIZE)
    window_squares: Singles = stored("components", **_SIZE)
    """These three sum the window's records, by codeword and by component."""
    typical_sources: Integers = stored("vectors", CODEWORDS, 2)
    typical_distances: Singles = stored("vectors", CODEWORDS, **_SIZE)
    """Where the record nearest to each codeword came from, and how near it was; 0 for none."""


@routine
def counts_from(book: Codewords, v: int) -> float:
    """The least weight of a codeword that counts. Outliers may have made a lighter one."""
    return min(tuning.LEAST_CODEWORD, total(book.codeword_weights[v]) / CODEWORDS / 2)


@routine
def seed_codeword(book: Codewords, v: int, first: int, values: Doubles) -> None:
    """The first records are the first codewords, in the user's units for now."""
    c = book.vector_records[v]
    for j in range(len(values)):
        if book.inverse_unit[first + j] == 0 and abs(values[j]) < REACH:
            book.mean_vector[first + j], book.inverse_unit[first + j] = values[j], 1.0
        offset = values[j] - book.mean_vector[first + j]
        book.codewords[first + j, c] = offset if abs(offset) < REACH else 0.0
    book.codeword_weights[v, c] = 1


@routine
def add_to_codeword(book: Codewords, v: int, c: int, first: int, scaled: Singles) -> None:
    pulls, squares = book.pulls[c, first:], book.window_squares[first:]
    limit = single(tuning.COMPONENT_CLIP)
    for j in range(len(scaled)):
        value = clamp(scaled[j], -limit, limit)
        pulls[j] += value
        squares[j] += value * value
    book.pull_counts[v, c] += 1


@routine
def start_codebook(book: Codewords, v: int, first: int, end: int) -> None:
    """Take the mean and the deviations from medians, as a first record may hold an error code."""
    values = np.empty(CODEWORDS)
    for j in range(first, end):
        for c in range(CODEWORDS):
            values[c] = book.codewords[j, c]
        median = quantile(values, 0.5)
        for c in range(CODEWORDS):
            book.codewords[j, c] -= median
            values[c] = abs(book.codewords[j, c])
        book.mean_vector[j] += median
        book.deviation[j], book.inverse_unit[j] = quantile(values, 0.75) / 1.15, 1.0
    _rescale(book, first, end)
    _index(book, v, first, end)


@routine
def has_lost_scale(book: Codewords, v: int, first: int, end: int) -> bool:
    """Whether the window's records are far wider or narrower than the units, as when the first
    ones were error codes. Too few codewords would be left among them to be of use."""
    variance = total(book.window_squares[first:end]) / total(book.pull_counts[v]) / (end - first)
    return 0 < variance < 1 / tuning.LOST_SCALE or variance > tuning.LOST_SCALE


@routine
def forget_codebook(book: Codewords, v: int, first: int, end: int) -> None:
    book.vector_records[v] = 0
    book.inverse_unit[first:end] = 0
    book.window_squares[first:end] = 0
    for c in range(CODEWORDS):
        book.pulls[c, first:end] = 0
        book.pull_counts[v, c] = book.typical_distances[v, c] = 0


@routine
def learn_codewords(book: Codewords, v: int, first: int, latest: Singles, cell: int) -> None:
    """End a window: a step of k-means. The `latest` record, of `cell`, revives a dead codeword."""
    weights, counts, end = book.codeword_weights[v], book.pull_counts[v], first + len(latest)
    rows = max(total(counts), 1.0)
    gain = rows / clamp(
        tuning.YOUNG_MEMORY_SHARE * book.vector_records[v], 2 * rows, tuning.VECTOR_MEMORY
    )
    gains = np.empty(CODEWORDS, np.float32)
    for c in range(CODEWORDS):
        weights[c] = weights[c] * (1 - rows / tuning.VECTOR_MEMORY) + counts[c]
        gains[c] = 1 / max(min(weights[c], tuning.CODEWORD_MEMORY), counts[c], 1.0)
        book.typical_distances[v, c] = min(book.typical_distances[v, c] * (1 + gain / 8), 1e36)
    dead, everything = smallest(weights), total(weights)
    is_dead = weights[dead] < tuning.DEAD_CODEWORD * everything / CODEWORDS and dead != cell
    if is_dead:
        weights[dead] = weights[cell] = weights[cell] / 2
        book.typical_distances[v, dead] = book.typical_distances[v, cell] * 4
        for part in range(2):
            book.typical_sources[v, dead, part] = book.typical_sources[v, cell, part]
    for j in range(first, end):
        words, shift = book.codewords[j], 0.0
        for c in range(CODEWORDS):
            words[c] += gains[c] * (book.pulls[c, j] - counts[c] * words[c])
            book.pulls[c, j] = 0
        if is_dead:
            towards = clamp(latest[j - first], -tuning.COMPONENT_CLIP, tuning.COMPONENT_CLIP)
            words[dead] = words[cell] + (towards - words[cell]) / 4
        for c in range(CODEWORDS):
            shift += weights[c] * words[c] / everything
        for c in range(CODEWORDS):
            words[c] -= shift
        unit = 1 / max(book.inverse_unit[j], 1e-100)
        book.mean_vector[j] += shift * unit
        variance = book.window_squares[j] / rows * unit * unit
        blend = math.sqrt((1 - gain) * book.deviation[j] ** 2 + gain * variance)
        book.deviation[j] = min(blend, 2 * math.sqrt(variance))  # error codes must not linger
        if book.window_squares[j] > rows * tuning.COMPONENT_CLIP**2 / 2:  # it has left its scale
            book.deviation[j] = max(book.deviation[j], abs(latest[j - first]) * unit)
        book.window_squares[j] = 0
    counts[:] = 0
    _rescale(book, first, end)
    _index(book, v, first, end)


@routine
def _rescale(book: Codewords, first: int, end: int) -> None:
    """No unit is far below the others', as embeddings have components that all but never move."""
    moving, count = np.empty(end - first), 0
    for j in range(first, end):
        moving[count] = book.deviation[j]
        count += book.deviation[j] > 0
    small, large = quantile(moving[: max(count, 1)], 0.25), quantile(moving[: max(count, 1)], 0.9)
    least = min(large, tuning.ALIKE_DEVIATIONS * small)
    for j in range(first, end):
        unit = max(book.deviation[j], least, 1e-9 * abs(book.mean_vector[j]), 1e-30)
        ratio = 1 / max(unit * book.inverse_unit[j], 1e-30)
        book.inverse_unit[j] = 1 / min(unit, REACH)
        for c in range(CODEWORDS):
            word = book.codewords[j, c] * ratio
            book.codewords[j, c] = clamp(word, -tuning.COMPONENT_CLIP, tuning.COMPONENT_CLIP)


@routine
def _index(book: Codewords, v: int, first: int, end: int) -> None:
    gram, least = np.empty((CODEWORDS, CODEWORDS)), counts_from(book, v)
    products = np.zeros((CODEWORDS, CODEWORDS), np.float32)
    for j in range(first, end):
        for c in range(CODEWORDS):
            add_multiple(products[c], book.codewords[j, c], book.codewords[j])
    for c in range(CODEWORDS):
        book.codeword_squares[v, c] = products[c, c]
        for other in range(CODEWORDS):
            both = min(book.codeword_weights[v, c], book.codeword_weights[v, other]) >= least
            gram[c, other] = products[c, other] * both
        # The codewords average to zero, so without this the matrix would be singular.
        gram[c, c] = 1.001 * products[c, c] + 1e-3 if book.codeword_weights[v, c] >= least else 1e30
    invert(gram)
    for c in range(CODEWORDS):
        copy_into(book.inverse_gram[v, c], gram[c])
