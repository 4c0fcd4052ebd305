"""Scores one record against one model, and changes nothing in the model."""

import math

from streamdet.detection import tuning
from streamdet.detection.centres.scaling import scale_row
from streamdet.detection.centres.store import nearest_cell
from streamdet.detection.centres.window import READY
from streamdet.detection.learning import calibration
from streamdet.detection.model import Model
from streamdet.detection.runtime.arrays import Record
from streamdet.detection.runtime.jit import inlined
from streamdet.detection.views.codebook import plain_distortion, take_residual, whitened_distortion
from streamdet.detection.views.groups import is_in_small_group
from streamdet.detection.views.subspace import local_variance, relevant_sparseness
from streamdet.detection.views.tails import tail_surprise
from streamdet.detection.views.voronoi import region_distance
from streamdet.detection.work import CODEBOOK, NO_CELL, SUBSPACE, TAILS, VIEWS, VORONOI, Work


@inlined
def assess(model: Model, plan: Record, work: Work) -> float:
    """The score of `work.row`, NaN while warming up. Sets `work.cell`.

    A row with no value that the model knows has no cell, and scores 0.
    """
    work.cell, work.is_grouped = NO_CELL, 0
    if model.windows == 0:
        return math.nan
    missing = scale_row(model, work)
    if missing == len(work.row):
        for view in range(VIEWS):
            work.scores[view] = 0
        return 0.0 if model.windows >= READY else math.nan
    cell = work.cell = nearest_cell(model, work, missing)
    take_residual(model, work, cell)
    local_variance(model, work, cell)
    work.measures[VORONOI] = math.sqrt(region_distance(model, work, cell, missing))
    work.measures[TAILS] = math.sqrt(tail_surprise(model, work, missing))
    work.measures[SUBSPACE] = math.sqrt(relevant_sparseness(model, work))
    distortion = whitened_distortion(model, work, missing)
    work.measures[CODEBOOK] = math.sqrt(distortion / model.radius[cell])
    if model.windows < READY:
        return math.nan

    for view in range(VIEWS):
        work.places[view] = calibration.place(model, plan, work.measures, view)
        work.scores[view] = calibration.score(model, work.places[view], view)
    if model.has_groups and max(work.scores[CODEBOOK], work.scores[SUBSPACE]) > 0.5:
        work.is_grouped = is_in_small_group(model, work, cell)
    if plan.distortion_threshold > 0:
        work.scores[CODEBOOK] = plain_distortion(model, work) / plan.distortion_threshold
    return _fuse(plan, work)


@inlined
def _fuse(plan: Record, work: Work) -> float:
    """The highest score. Density ranks ordinary records best, so beside it the other views
    count only as they near their thresholds."""
    fused = 0.0
    for view in range(VIEWS):
        score = work.scores[view]
        if view != VORONOI and plan.view_shares[VORONOI] and score < 1:
            score = 1 - tuning.HANDICAP * (1 - score)
        if plan.view_shares[view]:
            fused = max(fused, score)
    return fused
