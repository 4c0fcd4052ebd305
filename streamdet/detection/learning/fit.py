"""Learns a window as it closes."""

import numpy as np

from streamdet.detection.centres.scaling import fit_scales, scale_row, squash_into
from streamdet.detection.centres.store import add_window, index_centres, nearest_cell
from streamdet.detection.centres.traits import update_novelty
from streamdet.detection.learning import calibration
from streamdet.detection.runtime.arrays import (
    Record,
    Singles,
    copy_into,
    multiply,
    quantile,
    single,
)
from streamdet.detection.runtime.hashing import mix
from streamdet.detection.runtime.jit import routine
from streamdet.detection.runtime.layout import (
    CALIBRATING,
    READY,
    SAMPLE_ROWS,
    STREAMING,
    VIEWS,
    VORONOI,
    Model,
)
from streamdet.detection.views.codebook import (
    add_covariance,
    fit_precision,
    take_residual,
    whitened_distortion,
)
from streamdet.detection.views.subspace import (
    add_member,
    fit_relevance,
    fit_tameness,
    local_variance,
    pool_variances,
)
from streamdet.detection.views.tails import fit_tails
from streamdet.detection.views.voronoi import map_regions
from streamdet.detection.work import Work

_MEMORY_ROWS = 2_048
"""The sampled rows that a model remembers; older ones decay."""
_SCALING_SHARE = 0.7
_SETTLING_WINDOWS = 2


@routine
def forget_most(model: Model) -> None:
    """Make room for a new normal: the old one keeps the weight of half a window."""
    status = model.status[0]
    keep = min(1.0, SAMPLE_ROWS / 2 / status.evidence)
    status.evidence = 0.0
    model.members[:] = 0
    _decay(model, keep)
    for j in range(len(model.tail_counts)):
        multiply(model.tail_counts[j], keep)
    calibration.limit_counts(model, 32.0)
    status.age, status.in_window, status.settling = SAMPLE_ROWS, 0, _SETTLING_WINDOWS


@routine
def _decay(model: Model, keep: float) -> None:
    multiply(model.weights, keep)
    multiply(model.members, keep)


@routine
def learn_window(model: Model, plan: Record, work: Work) -> None:
    """Update the scales, the store, the views and the thresholds. Overwrites `work`."""
    status = model.status[0]
    rows = min(status.in_window, SAMPLE_ROWS)
    keep = min(1.0, (_MEMORY_ROWS - rows) / max(status.evidence, 1.0))
    status.evidence = status.evidence * keep + rows
    gain = rows / status.evidence

    _calibrate(model, plan, model.sample_measures[:rows], gain)
    update_novelty(status, gain)
    if plan.stage != CALIBRATING:
        _learn_sample(model, plan, work, rows, keep, gain)
    status.windows += 1
    status.settling = max(status.settling - 1, 0)
    status.in_window, status.window_start_s = 0, status.elapsed_s


@routine
def _learn_sample(
    model: Model, plan: Record, work: Work, rows: int, keep: float, gain: float
) -> None:
    if plan.stage == STREAMING:
        _decay(model, keep)
        fit_scales(model, plan, model.sample[:rows], _typical_rows(model, rows), gain)
    scaled, squashed, present = _scale_sample(model, work, rows)
    fit_tails(model, squashed, present, keep)
    if plan.stage == STREAMING:
        seed = int(np.int64(mix(plan.seed, model.status[0].windows)))
        add_window(model, scaled, squashed, max(plan.k * rows // SAMPLE_ROWS, 1), seed)
    index_centres(model)
    _fit_residuals(model, work, scaled, squashed, present, gain)
    map_regions(model)


@routine
def _calibrate(model: Model, plan: Record, measures: Singles, gain: float) -> None:
    status = model.status[0]
    if status.windows == 0 or status.settling > 1:
        return
    first = status.windows < READY or status.settling == 1
    calibration.fit_typical(status, measures, 1.0 if first else gain)
    if first:
        for i in range(len(measures)):
            for view in range(VIEWS):
                place = calibration.place(status, plan, measures[i], view)
                calibration.count_place(model, place, view)
    remembered = max(calibration.remembered_records(plan), 8.0 * status.in_window)
    if plan.stage == STREAMING:  # the scores of a younger, rougher model must fade fast
        remembered = min(remembered, max(0.4 * status.age, 64.0))
    calibration.limit_counts(model, remembered)
    calibration.fit_thresholds(model, plan)


@routine
def _typical_rows(model: Model, rows: int) -> Singles:
    """1 for the rows nearest the mass. Scales from these alone hold under many outliers."""
    measures = np.empty(rows)
    for i in range(rows):
        measures[i] = model.sample_measures[i, VORONOI]
    limit = quantile(measures, _SCALING_SHARE)
    typical = np.empty(rows, np.float32)
    for i in range(rows):
        typical[i] = model.sample_measures[i, VORONOI] <= limit
    return typical


@routine
def _scale_sample(model: Model, work: Work, rows: int) -> tuple[Singles, Singles, Singles]:
    """The sample in the new scales. A missing value takes its nearest centre's."""
    shape = (rows, len(work.row))
    scaled, squashed = np.empty(shape, np.float32), np.empty(shape, np.float32)
    present = np.empty(shape, np.float32)
    for i in range(rows):
        copy_into(work.row, model.sample[i])
        missing = scale_row(model, work)
        if missing and model.status[0].centres:
            centre = model.centres[nearest_cell(model, work, missing)]
            for j in range(len(centre)):
                work.scaled[j] = work.scaled[j] if work.present[j] else centre[j]
            squash_into(work.squashed, work.scaled)
        copy_into(scaled[i], work.scaled)
        copy_into(squashed[i], work.squashed)
        copy_into(present[i], work.present)
    return scaled, squashed, present


@routine
def _fit_residuals(
    model: Model, work: Work, scaled: Singles, squashed: Singles, present: Singles, gain: float
) -> None:
    """Learn how records scatter around their centres: by cell and column, and jointly."""
    rows, columns = scaled.shape
    if gain == 1:  # nothing is known yet, so start from the scales
        model.pooled_variance[:] = 1
        model.radius[:] = 1
        model.tameness[:] = 1
        model.covariance[:] = 0
        fit_precision(model, float(rows))
    for j in range(columns):
        multiply(model.covariance[j], single(1 - gain))
    sparseness = np.empty((columns, rows))
    for i in range(rows):
        missing = 0
        for j in range(columns):
            missing += not present[i, j]
        copy_into(work.scaled, scaled[i])
        copy_into(work.squashed, squashed[i])
        copy_into(work.present, present[i])
        cell = nearest_cell(model, work, 0)
        take_residual(model, work, cell)
        local_variance(model, work, cell)
        for j in range(columns):
            sparseness[j, i] = work.residual[j] ** 2 / work.variance[j]
        add_member(model, work, cell)
        # Shrinking an outlier's whole residual, not each column's, keeps the relations.
        distortion = whitened_distortion(model, work, missing)
        weight = min(1 / model.radius[cell], (2 * columns + 12) / (distortion + 1e-6))
        add_covariance(model, work, weight * gain / rows)
    fit_tameness(model, sparseness, gain)
    pool_variances(model)
    fit_precision(model, model.status[0].evidence)
    windows = model.status[0].windows
    if windows == 0 or windows % 16 == 3:  # EM is costly, and its result moves little
        fit_relevance(model, sparseness)
