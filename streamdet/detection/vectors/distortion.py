"""Scores a vector by its distortion: how far it lies from its nearest codeword, and from anything
that a blend of codewords could express. A second measure is its farthest single component."""

import math
from typing import NamedTuple

import numpy as np

from streamdet.detection import tuning
from streamdet.detection.findings import COMPONENT, DISTORTION
from streamdet.detection.runtime.arrays import (
    Doubles,
    Integers,
    Record,
    Singles,
    add_multiple,
    clamp,
    quantile,
    single,
)
from streamdet.detection.runtime.declarations import stored
from streamdet.detection.runtime.jit import inlined, routine
from streamdet.detection.vectors import codewords
from streamdet.detection.vectors.codewords import CODEWORDS, Codewords
from streamdet.detection.work import VECTOR, Work

_MEASURES = 2
_LOW, _MEDIAN, _HIGH, _THRESHOLD, _STRETCH = range(5)
_SHARES, _SIGMAS = (0.01, 0.5, 0.85, 0.97), (1.036, 1.881)
"""The quantiles that are taken, and where a Gaussian has the last two."""


class Vectors(Codewords):
    recent_measures: Singles = stored("vectors", _MEASURES, tuning.RECENT_VECTORS, low=0, high=1e18)
    """A ring, of the records that were learned."""
    landmarks: Doubles = stored("vectors", _MEASURES, 5, low=0, high=1e30)
    vector_flag_share: Doubles = stored("vectors", low=0, high=1)


class Wide(NamedTuple):
    """A record's vectors."""

    components: Doubles
    bounds: Integers
    """Where each vector starts among the components, and where the last ends."""
    source: Integers


@routine
def score_vectors(book: Vectors, wide: Wide, work: Work) -> None:
    work.scores[VECTOR] = work.has_strange_vector = 0
    for v in range(len(wide.bounds) - 1):
        work.vector_scores[v] = 0
        work.vector_cells[v, 0] = -1
        if book.vector_records[v] >= CODEWORDS and _measure(book, wide, work, v):
            for m in range(_MEASURES):
                median, threshold = book.landmarks[v, m, _MEDIAN], book.landmarks[v, m, _THRESHOLD]
                reach = (work.vector_measures[v, m] - median) / (threshold - median + 1e-30)
                score = 1 + 2 * math.log(reach) if reach > 1 else max(reach, 0.0) ** 2
                if threshold and (m == 0 or score > 1):  # the peak ranks ordinary records poorly
                    work.vector_scores[v] = max(work.vector_scores[v], score)
        work.scores[VECTOR] = max(work.scores[VECTOR], work.vector_scores[v])
        is_mode = book.vector_flag_share[v] >= tuning.MODE_SHARE
        work.has_strange_vector |= work.vector_scores[v] > 1 and not is_mode


@inlined
def _measure(book: Vectors, wide: Wide, work: Work, v: int) -> bool:
    """False if most of the vector is missing. A few missing components count as their means."""
    first, end = wide.bounds[v], wide.bounds[v + 1]
    values, scaled = wide.components[first:end], work.scaled_components[first:end]
    means, inverse_units = book.mean_vector[first:end], book.inverse_unit[first:end]
    missing, square, peak, products = 0, 0.0, single(0), work.products[0]
    mixture = work.products[1]
    for j in range(len(values)):
        value = clamp((values[j] - means[j]) * inverse_units[j], -1e6, 1e6)
        scaled[j] = value if value == value else 0.0
        missing += value != value
    work.products[:] = 0
    words = book.codewords[first:end]
    for j in range(len(scaled)):
        add_multiple(products, scaled[j], words[j])
        square, peak = square + scaled[j] * scaled[j], max(peak, abs(scaled[j]))

    nearest = fairest = math.inf
    least, within = codewords.counts_from(book, v), 0.0
    for c in range(CODEWORDS):
        distortion = max(square - 2 * products[c] + book.codeword_squares[v, c], 0.0)
        weight = book.codeword_weights[v, c]
        if weight >= least and distortion < nearest:
            nearest, work.vector_cells[v, 0] = distortion, c
        # A codeword of few records holds their noise. Without allowing for it, one would win all.
        if distortion * weight / (weight + 1) < fairest:
            fairest, work.vector_cells[v, 1] = distortion * weight / (weight + 1), c
        add_multiple(mixture, products[c], book.inverse_gram[v, c])
    for c in range(CODEWORDS):
        within += products[c] * mixture[c]
    outside = clamp(square - within, 0.0, square)
    blend = tuning.NEAREST_SHARE * nearest + (1 - tuning.NEAREST_SHARE) * outside
    work.vector_measures[v, 0] = math.sqrt(blend / len(values))
    work.vector_measures[v, 1], work.vector_measures[v, 2] = peak, nearest
    if 2 * missing > len(values):
        work.vector_cells[v, 0] = -1
    return bool(work.vector_cells[v, 0] >= 0)


@routine
def learn_vectors(book: Vectors, plan: Record, wide: Wide, work: Work, in_episode: bool) -> None:
    """Outliers are learned only once they are common enough to be a mode."""
    for v in range(len(wide.bounds) - 1):
        first, end, records = wide.bounds[v], wide.bounds[v + 1], book.vector_records[v]
        if records < CODEWORDS:
            present = 0
            for j in range(first, end):
                present += not math.isnan(wide.components[j])
            if 2 * present >= end - first:
                codewords.seed_codeword(book, v, first, wide.components[first:end])
                book.vector_records[v] += 1
            if book.vector_records[v] == CODEWORDS:
                codewords.start_codebook(book, v, first, end)
            continue
        is_flagged, (cell, learner) = work.vector_scores[v] > 1, work.vector_cells[v]
        if cell < 0 or (is_flagged and in_episode and work.has_strange_vector):
            continue
        memory = min(records, tuning.FLAG_RECORDS)
        book.vector_flag_share[v] += (is_flagged - book.vector_flag_share[v]) / memory
        if is_flagged and book.vector_flag_share[v] < tuning.MODE_SHARE:
            continue
        distance = work.vector_measures[v, 2] + 1e-9
        if not 0 < book.typical_distances[v, cell] <= distance:
            book.typical_distances[v, cell] = distance
            for part in range(2):
                book.typical_sources[v, cell, part] = wide.source[part]
        seen, scaled = records - CODEWORDS, work.scaled_components[first:end]
        for m in range(_MEASURES):
            book.recent_measures[v, m, seen % tuning.RECENT_VECTORS] = work.vector_measures[v, m]
        codewords.add_to_codeword(book, v, learner, first, scaled)
        book.vector_records[v], seen = records + 1, seen + 1
        shortest, longest = tuning.VECTOR_WINDOWS
        if seen % (shortest if seen < tuning.RECENT_VECTORS else longest):
            continue
        if codewords.has_lost_scale(book, v, first, end):
            codewords.forget_codebook(book, v, first, end)
            book.landmarks[v] = book.vector_flag_share[v] = 0
        else:
            codewords.learn_codewords(book, v, first, scaled, learner)
            _calibrate(book, plan, v, seen)


@routine
def _calibrate(book: Vectors, plan: Record, v: int, seen: int) -> None:
    """Extend the quantiles of the bulk to the alert rate, in Gaussian sigmas.

    Faults in a percent of records hardly move those, as they would the highest values. A parabola
    through them is noisy, so it is averaged, and counts only where it shows a longer tail.
    """
    count = min(max(seen // 2, min(seen, 64)), tuning.RECENT_VECTORS)  # early ones were rougher
    values, (near, far) = np.empty(count), _SIGMAS
    for m in range(_MEASURES):
        for i in range(count):
            values[i] = book.recent_measures[v, m, (seen - 1 - i) % tuning.RECENT_VECTORS]
        low, median = quantile(values, _SHARES[0]), quantile(values, _SHARES[1])
        kept = 1 - min(2 * plan.alert_rate, 0.01)  # the ring lacks the records that were flagged
        upper, top = quantile(values, _SHARES[2] / kept), quantile(values, _SHARES[3] / kept)
        slope, sigmas = (top - upper) / (far - near), plan.alert_sigmas
        bend = (slope - (upper - median) / near) / far
        parabola = top - median + (sigmas - far) * (slope + bend * (sigmas - near))
        marks, bounded = book.landmarks[v, m], (sigmas / far) ** tuning.BOUNDED_TAIL
        stretch = clamp(parabola / (top - median + 1e-9), 0.0, 100.0)
        earlier = marks[_STRETCH] or bounded
        marks[_STRETCH] = earlier + tuning.PARABOLA_GAIN * (stretch - earlier)
        trusted = marks[_STRETCH] * (1 - tuning.PARABOLA_DOUBT / math.sqrt(seen))
        height = (top - median) * max(bounded, trusted)
        height = max(height * (1 + tuning.VECTOR_DOUBT / count), 0.01 * median, 0.01)
        marks[_LOW], marks[_MEDIAN], marks[_HIGH] = low, median, top
        marks[_THRESHOLD] = median + height
        if m:
            marks[_THRESHOLD] = max(median + 2 * height, tuning.COMPONENT_CLIP)


@routine
def describe_vector(book: Vectors, wide: Wide, work: Work, v: int, reason: Record) -> None:
    first, end, marks = wide.bounds[v], wide.bounds[v + 1], book.landmarks[v]
    if work.vector_measures[v, 1] > marks[1, _THRESHOLD]:
        peak, far = first, 0
        for j in range(first, end):
            far += abs(work.scaled_components[j]) > work.vector_measures[v, 1] / 2
            peak = j if abs(work.scaled_components[j]) == work.vector_measures[v, 1] else peak
        if far <= 2:
            mean, reach = book.mean_vector[peak], tuning.BAND_SIGMAS * book.deviation[peak]
            reason.signal, reason.detail = COMPONENT, peak
            reason.value = reason.recent = wide.components[peak]
            reason.expected, reason.low, reason.high = mean, mean - reach, mean + reach
            return
    # In units of the median distortion, which reads the same for every model and width.
    unit = max(marks[0, _MEDIAN], 0.01)
    reason.signal, reason.value = DISTORTION, work.vector_measures[v, 0] / unit
    reason.recent, reason.expected = reason.value, marks[0, _MEDIAN] / unit
    reason.low, reason.high = marks[0, _LOW] / unit, marks[0, _HIGH] / unit
    cell = work.vector_cells[v, 0]
    reason.detail = book.typical_sources[v, cell, 0] if book.typical_distances[v, cell] else -1
    reason.index = book.typical_sources[v, cell, 1]
