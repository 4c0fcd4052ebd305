"""Decides whether a record is learned."""

from streamdet.detection import tuning
from streamdet.detection.centres.traits import is_discrete
from streamdet.detection.centres.window import READY
from streamdet.detection.learning.change import Change
from streamdet.detection.runtime.arrays import Record, largest
from streamdet.detection.runtime.hashing import uniform
from streamdet.detection.runtime.jit import inlined
from streamdet.detection.work import CODEBOOK, NO_CELL, SUBSPACE, VORONOI, Work

IGNORED, WAITING, COUNTED, LEARNED = range(4)
"""All but an IGNORED record count towards thresholds, traits and categories. Only a LEARNED one
enters the window, and so moves the scales and the centres."""


@inlined
def admit(model: Change, plan: Record, work: Work, in_burst: bool) -> int:
    if in_burst or plan.frozen:
        return IGNORED
    if not is_calibrated(model, work):
        return LEARNED
    # A young model's windows weigh so much that one mild fault would redefine normal. So it
    # learns nothing for a while when record after record scores high, flagged or not.
    model.level += (min(work.scores[VORONOI], 0.7) - model.level) / 16
    model.odd_records = model.odd_records + 1 if model.level > tuning.ODD_LEVEL else 0
    if 0 < model.odd_records <= tuning.YOUNG_PATIENCE and 256 < model.age < tuning.YOUNG_RECORDS:
        return WAITING
    if not max(work.scores[CODEBOOK], work.scores[SUBSPACE]) > tuning.CLEAR_OUTLIER:
        return LEARNED
    # Few outliers are learned, apart from drift, an adopted mode and a discrete field's rare level.
    if model.gradual or model.adoption_windows_left or is_discrete(model, largest(work.sparseness)):
        return LEARNED
    are_common = model.background >= tuning.MODE_SHARE
    share = tuning.COMMON_OUTLIERS_LEARNED if are_common else tuning.OUTLIERS_LEARNED
    return COUNTED if uniform(~plan.seed, model.records) > share else LEARNED


@inlined
def admits_rare_values(model: Change) -> bool:
    """Counting each flag of a quick run would make a category common before a burst could show."""
    return not (model.burst_cusum > 0 and model.flags > 1)


@inlined
def is_calibrated(model: Change, work: Work) -> bool:
    """Whether the record's scores mean something."""
    return work.cell != NO_CELL and model.windows >= READY and not model.settling
