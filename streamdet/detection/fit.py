"""Learns a window as it closes."""

import math

import numpy as np

from streamdet.detection import tuning
from streamdet.detection.centres.rescaling import fit_scales
from streamdet.detection.centres.scaling import FARTHEST, scale_row, squash_into
from streamdet.detection.centres.store import (
    add_window,
    index_centres,
    nearest_cell,
    restate_centres,
)
from streamdet.detection.centres.traits import restart_persistence, update_novelty
from streamdet.detection.centres.window import READY
from streamdet.detection.learning import calibration
from streamdet.detection.model import Model
from streamdet.detection.plan import CALIBRATING, STREAMING
from streamdet.detection.runtime.arrays import (
    Record,
    Singles,
    clamp,
    copy_into,
    largest,
    multiply,
    quantile,
    single,
    total,
)
from streamdet.detection.runtime.hashing import mix
from streamdet.detection.runtime.jit import routine
from streamdet.detection.views.codebook import (
    add_covariance,
    fit_precision,
    restate_covariance,
    take_residual,
    whitened_distortion,
)
from streamdet.detection.views.groups import bar_small_groups, is_in_small_group
from streamdet.detection.views.subspace import (
    add_member,
    fit_column_weights,
    fit_relevance,
    local_variance,
    pool_variances,
)
from streamdet.detection.views.tails import count_tails, derive_surprise
from streamdet.detection.views.voronoi import map_regions
from streamdet.detection.work import VIEWS, VORONOI, Work


@routine
def learn_window(model: Model, plan: Record, work: Work) -> None:
    """Update the scales, the store, the views and the thresholds. Overwrites `work`."""
    rows = min(model.in_window, tuning.SAMPLE_ROWS)
    if model.is_outdated:
        _forget_most(model)
        restart_persistence(model, model.sample[:rows])
    keep = min(1.0, (tuning.MEMORY_ROWS - rows) / max(model.evidence, 1.0))
    model.evidence = model.evidence * keep + rows
    gain = rows / model.evidence

    _calibrate(model, plan, model.sample_measures[:rows], gain)
    update_novelty(model, gain)
    if plan.stage != CALIBRATING:
        _learn_sample(model, plan, work, rows, keep, gain)
    model.windows += 1
    model.settling = max(model.settling - 1, 0)
    model.in_window, model.window_start_s = 0, model.elapsed_s


@routine
def _learn_sample(
    model: Model, plan: Record, work: Work, rows: int, keep: float, gain: float
) -> None:
    if plan.stage == STREAMING:
        multiply(model.weights, keep)
        multiply(model.members, keep)
        _rescale(model, plan, rows, gain)
    scaled, squashed, present = _scale_sample(model, work, rows)
    count_tails(model, squashed, present, keep)
    if plan.stage == STREAMING:
        seed = int(np.int64(mix(plan.seed, model.windows)))
        add_window(model, scaled, squashed, max(plan.k * rows // tuning.SAMPLE_ROWS, 1), seed)
    index_centres(model)
    bar_small_groups(model)
    _fit_residuals(model, work, scaled, squashed, present, gain)
    derive(model)


@routine
def derive(model: Model) -> None:
    """Compute the derived members from the stored ones, after a window or a restore."""
    index_centres(model)
    bar_small_groups(model)
    map_regions(model)
    derive_surprise(model)
    fit_precision(model, model.evidence)


@routine
def _forget_most(model: Model) -> None:
    """Make room for a new normal: the old one stays a mode for a while, but leaves the bands."""
    keep = min(1.0, tuning.SAMPLE_ROWS / 2 / model.evidence)
    multiply(model.weights, min(1.0, tuning.OLD_NORMAL_ROWS / total(model.weights)))
    model.evidence, model.is_outdated = 0.0, 0
    for j in range(len(model.tail_counts)):
        multiply(model.tail_counts[j], keep)


@routine
def _rescale(model: Model, plan: Record, rows: int, gain: float) -> None:
    """Fit the scales, and restate in them what was learned in the old ones."""
    if model.windows == 0:
        model.inverse_scale[:] = math.nan
    old_middle, old_inverse = model.middle.copy(), model.inverse_scale.copy()
    fit_scales(model, plan, model.sample[:rows], _typical_rows(model, rows), gain)
    run = model.covariance.shape[1]
    for j in range(len(old_middle)):
        if not math.isnan(old_inverse[j]):
            ratio = model.inverse_scale[j] / old_inverse[j]
            shift = (old_middle[j] - model.middle[j]) * model.inverse_scale[j]
            # A field that decays to zero would stretch its variances until they overflowed.
            widest = max(
                model.variances[largest(model.variances[:, j]), j], model.covariance[j, j % run]
            )
            stretch = clamp(ratio, 0.25, 4.0 if widest < FARTHEST**2 else 1.0)
            restate_centres(model, j, ratio, shift, stretch)
            restate_covariance(model, j, stretch)


@routine
def _calibrate(model: Model, plan: Record, measures: Singles, gain: float) -> None:
    if model.windows and model.settling > 1:
        calibration.presume_thresholds(model)
    if model.windows == 0 or model.settling > 1:
        return
    first = model.windows < READY or model.settling == 1
    calibration.fit_typical(model, measures, 1.0 if first else gain)
    if first:
        for i in range(len(measures)):
            for view in range(VIEWS):
                place = calibration.place(model, plan, measures[i], view)
                calibration.count_place(model, place, view)
    remembered = max(plan.remembered_records, 8.0 * model.in_window)
    if plan.stage == STREAMING:  # the scores of a younger, rougher model must fade fast
        remembered = min(remembered, max(tuning.YOUNG_MEMORY_SHARE * model.age, 64.0))
    calibration.limit_counts(model, remembered)
    calibration.fit_thresholds(model, plan)


@routine
def _typical_rows(model: Model, rows: int) -> Singles:
    """1 for the rows nearest the mass. Scales from these alone hold under many outliers."""
    measures = np.empty(rows)
    for i in range(rows):
        measures[i] = model.sample_measures[i, VORONOI]
    limit = quantile(measures, tuning.SCALING_SHARE)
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
        if missing and model.centre_count:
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
        model.column_weights[:] = 1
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
        if model.has_groups and is_in_small_group(model, work, cell):
            sparseness[:, i] = 1
            continue
        take_residual(model, work, cell)
        local_variance(model, work, cell)
        for j in range(columns):
            sparseness[j, i] = work.residual[j] ** 2 / work.variance[j]
        add_member(model, work, cell)
        # Shrinking an outlier's whole residual, not each column's, keeps the relations.
        distortion = whitened_distortion(model, work, missing)
        weight = min(1 / model.radius[cell], (2 * columns + 12) / (distortion + 1e-6))
        add_covariance(model, work, weight * gain / rows)
    fit_column_weights(model, sparseness, gain)
    pool_variances(model)
    if model.windows == 0 or model.windows % 16 == 3:  # EM is costly, and its result moves little
        fit_relevance(model, sparseness)
