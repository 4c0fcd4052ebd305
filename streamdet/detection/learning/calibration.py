"""Turns each view's measure into a score that passes 1 as rarely as `alert_rate` allows.

A measure is standardised by its running median and spread, and placed on a logarithmic axis
whose histogram holds only records that were scored before they were learned.
"""

import math

import numpy as np

from streamdet.detection import tuning
from streamdet.detection.centres.traits import Traits
from streamdet.detection.runtime.arrays import (
    Record,
    Singles,
    clamp,
    multiply,
    quantile,
    total,
)
from streamdet.detection.runtime.declarations import learned
from streamdet.detection.runtime.jit import inlined, routine
from streamdet.detection.work import CODEBOOK, MEASURES, SUBSPACE, TAILS, VIEWS, VORONOI, Work

_BINS = 128


class Calibration(Traits):
    typical: Singles = learned(MEASURES, low=0, high=1e18)
    spread: Singles = learned(MEASURES, low=0, high=1e18)
    threshold: Singles = learned(VIEWS, low=0, high=1e6)
    tail_width: Singles = learned(VIEWS, low=0, high=1e6)
    score_counts: Singles = learned(VIEWS, _BINS, low=0, high=1e18)


@inlined
def place(model: Calibration, plan: Record, measures: Singles, view: int) -> float:
    spreads = (measures[view] - model.typical[view]) / model.spread[view]
    if view == VORONOI:
        tails = (measures[TAILS] - model.typical[TAILS]) / model.spread[TAILS]
        spreads = (spreads + plan.tail_weight * tails) / (1 + plan.tail_weight)
    return _place(spreads)


@inlined
def _place(spreads: float) -> float:
    if spreads <= 0:
        return float(tuning.MEDIAN_PLACE / (1 - spreads / 2))
    return tuning.MEDIAN_PLACE + 24 * math.log(1 + spreads / 4)


@inlined
def score(model: Calibration, place: float, view: int) -> float:
    """Above 1, a score of s is about as rare as the view's alert rate to the power s."""
    threshold = float(model.threshold[view])
    if place > threshold:
        return 1 + (place - threshold) / float(model.tail_width[view])
    knee = min(tuning.KNEE_PLACE, 0.85 * threshold)
    if place > knee:
        return 0.5 + 0.5 * (place - knee) / (threshold - knee)
    return 0.5 * place / knee


@inlined
def count_place(model: Calibration, place: float, view: int) -> None:
    model.score_counts[view, int(place) if place < _BINS else _BINS - 1] += 1


@inlined
def count_record(model: Calibration, work: Work) -> None:
    count_place(model, work.places[CODEBOOK], CODEBOOK)
    count_place(model, work.places[SUBSPACE], SUBSPACE)
    # The Voronoi view cannot tell gross outliers from a small mode, but the other two can.
    if max(work.scores[CODEBOOK], work.scores[SUBSPACE]) < tuning.GROSS_SCORE:
        count_place(model, work.places[VORONOI], VORONOI)


@routine
def fit_typical(model: Calibration, measures: Singles, gain: float) -> None:
    values = np.empty(len(measures))
    for m in range(MEASURES):
        for i in range(len(measures)):
            values[i] = measures[i, m]
        median = quantile(values, 0.5)
        # A young model's measures still shift from window to window, which shows in wide rows.
        spread = max(quantile(values, 0.85) - median, 0.1, 0.25 * median * min(gain, 0.5))
        # One wild window must not numb the model for long.
        most = math.inf if gain == 1 else 2 * model.spread[m]
        model.typical[m] += gain * min(median - model.typical[m], most)
        model.spread[m] += gain * min(spread - model.spread[m], most)


@routine
def presume_thresholds(model: Calibration) -> None:
    """Flag only clear outliers until a new normal is calibrated, as its measures are unknown."""
    for m in range(MEASURES):
        model.typical[m] = max(model.typical[m], math.sqrt(len(model.middle)))
        model.spread[m] = max(model.spread[m], 1.0)
    for view in range(VIEWS):
        model.threshold[view] = max(model.threshold[view], _place(tuning.PRESUMED_SPREADS))
        model.tail_width[view] = model.tail_width[view] or model.threshold[view]


@routine
def limit_counts(model: Calibration, records: float) -> None:
    """Decay the histograms to this many records."""
    for view in range(VIEWS):
        counts = model.score_counts[view]
        multiply(counts, min(1.0, records / max(total(counts), 1.0)))


@routine
def fit_thresholds(model: Calibration, plan: Record) -> None:
    alike = max(model.persistence / tuning.PERSISTENCE_A_RECORD, 1.0)
    for view in range(VIEWS):
        rate = plan.alert_rate * (plan.view_shares[view] or tuning.UNUSED_VIEW_SHARE)
        counts = model.score_counts[view]
        if view == VORONOI:  # a small but regular mode is far from the mass, and must count
            threshold, width = _fit_tail(counts, rate, alike)
        else:
            threshold, width = _fit_tail(counts[: _first_beyond_gap(counts, rate)], rate, alike)
            # These measures are in sigmas. However alike the records, a few sigmas are no outlier.
            sigmas = math.sqrt(-2 * math.log(rate)) - 0.7
            threshold = max(threshold, _place((sigmas - model.typical[view]) / model.spread[view]))
        model.threshold[view] = threshold
        model.tail_width[view] = width * max(-math.log(rate), 6.0)


@routine
def _first_beyond_gap(counts: Singles, rate: float) -> int:
    """The lowest bin above a stretch that is nearly empty beside what lies beyond it.

    That is where outliers start. Left in, they would set the threshold and hide one another.
    """
    records = total(counts)
    first, beyond = len(counts), 0.0
    for b in range(len(counts) - 1, 0, -1):
        beyond += counts[b]
        if beyond > 0.2 * records:
            break
        if counts[b] == 0:
            continue
        # The more records it would flag, and the heavier the tail below, the wider a gap must be.
        stretch = int(5 + 4 * math.log(max(beyond / max(13 * records * rate, 1.0), 1.0)))
        if _is_gap(counts[:b], stretch, beyond):
            width = _top(counts[:b], records / 20)[1] / (records / 20)
            if _is_gap(counts[:b], int(stretch * max(width / tuning.GAUSSIAN_WIDTH, 1.0)), beyond):
                first = b
    return first


@inlined
def _is_gap(below: Singles, stretch: int, beyond: float) -> bool:
    return total(below[max(len(below) - stretch, 0) :]) < beyond / 10


@routine
def _fit_tail(counts: Singles, rate: float, alike: float) -> tuple[float, float]:
    """The place that a share `rate` passes, and the places over which the tail thins by e.

    While too few records lie beyond it to count, an exponential tail is fitted to the highest
    ones, with a margin for its error.
    """
    records = max(total(counts), 1.0)
    allowed = records * rate
    highest = max(min(tuning.TAIL_RECORDS * alike, records / 4), allowed)
    anchor, excess = _top(counts, highest)
    width = max((excess + 12) / (highest + 4), 1.0)  # as if four more had passed it by 3 places
    # A fit that reaches into the bulk overstates the far tail.
    slope = min(width, 2 * tuning.GAUSSIAN_WIDTH) if highest > records / 20 else width
    threshold = anchor + (1 + 0.5 / math.sqrt(highest)) * slope * math.log(highest / allowed)
    if allowed >= 4:
        counted, _ = _top(counts, allowed)
        b = min(int(counted), len(counts) - 1)
        # A crowded bin may be one repeated value, all of which would be flagged.
        threshold = max(threshold, b + 1.0 if counts[b] > 3 * allowed else counted)
    return clamp(threshold, tuning.MEDIAN_PLACE + 1, math.inf), width


@routine
def _top(counts: Singles, records: float) -> tuple[float, float]:
    """The place that this many records pass, and their summed excess over it."""
    passed, excess = 0.0, 0.0
    for b in range(len(counts) - 1, -1, -1):
        if passed + counts[b] >= records:
            depth = (records - passed) / counts[b]
            return b + 1 - depth, excess + depth * (passed + records) / 2
        excess += passed + counts[b] / 2
        passed += counts[b]
    return 0.0, excess
