"""Which scored records enter the current window, and when it is full."""

from streamdet.detection.centres.scaling import learnable
from streamdet.detection.centres.traits import is_discrete, track_traits
from streamdet.detection.learning import calibration
from streamdet.detection.runtime.arrays import Record, clamp, largest
from streamdet.detection.runtime.hashing import uniform
from streamdet.detection.runtime.jit import inlined, routine
from streamdet.detection.runtime.layout import (
    CODEBOOK,
    READY,
    SAMPLE_ROWS,
    SUBSPACE,
    VORONOI,
    Model,
)
from streamdet.detection.scoring import NO_CELL
from streamdet.detection.work import Work

FIRST_WINDOW = 32
WINDOW_S = 10.0
"""On a fast stream a window stretches to this much event time, and memory stretches with it."""
YOUNG_RECORDS = 2_048
YOUNG_PATIENCE = 600
_LONGEST_WINDOW = 2**20
_ODD_LEVEL = 0.42
"""The running mean of the Voronoi score is about 0.27 on normal records."""
_CLEAR_OUTLIER = 1.1
_OUTLIERS_LEARNED, _COMMON_OUTLIERS_LEARNED = 0.05, 0.35
_MODE_SHARE = 0.03
"""From this share on, enough outliers are learned for a tight group, but not for scattered ones,
to earn a centre."""


@inlined
def absorb(model: Model, plan: Record, work: Work, cell: int) -> bool:
    """Add an assessed record to the calibration and the window. Says if the window is full."""
    status = model.status[0]
    if cell != NO_CELL:
        track_traits(model, work)
        if status.windows >= READY and not status.settling:
            calibration.count_record(model, work)
            if _waits_out_odd_stretch(model, plan, work):
                return False
            clear = max(work.scores[CODEBOOK], work.scores[SUBSPACE]) > _CLEAR_OUTLIER
            if clear and _passes_over_outlier(model, plan, work):
                return False
    row = status.in_window
    status.in_window += 1
    status.age += 1
    if row >= SAMPLE_ROWS:  # a reservoir, as every n-th record would miss interleaved sources
        row = int(uniform(plan.seed, status.records) * status.in_window)
    if row < SAMPLE_ROWS:
        for j in range(len(work.row)):
            model.sample[row, j] = learnable(work.row[j])
        if status.windows:
            measures = model.sample_measures[row]
            for m in range(len(measures)):
                measures[m] = status.typical[m] if cell == NO_CELL else work.measures[m]
    return _is_full(status, plan)


@inlined
def _waits_out_odd_stretch(model: Model, plan: Record, work: Work) -> bool:
    """A young model's windows weigh so much that one mild fault would redefine normal. So it
    learns nothing for a while when record after record scores high, flagged or not."""
    status = model.status[0]
    status.level += (min(work.scores[VORONOI], 0.7) - status.level) / 16
    status.odd_records = status.odd_records + 1 if status.level > _ODD_LEVEL else 0
    if not (0 < status.odd_records <= YOUNG_PATIENCE and 256 < status.age < YOUNG_RECORDS):
        return False
    if status.odd_records % 128 == 0:  # no window closes to do this
        calibration.fit_thresholds(model, plan)
    return True


@routine
def _passes_over_outlier(model: Model, plan: Record, work: Work) -> bool:
    """Few outliers are learned, or a recurring fault would earn a centre that vouches for it.

    Drift is learned whole, as are an adopted state and a discrete field's rare level.
    """
    status = model.status[0]
    if status.gradual or status.welcome:
        return False
    if is_discrete(model, largest(work.sparseness)):
        return False
    return uniform(~plan.seed, status.records) > (
        _COMMON_OUTLIERS_LEARNED if status.background >= _MODE_SHARE else _OUTLIERS_LEARNED
    )


@inlined
def _is_full(status: Record, plan: Record) -> bool:
    """Windows grow with the model's age, so that scoring starts early."""
    before = status.age - status.in_window
    length = max(clamp(before, FIRST_WINDOW, SAMPLE_ROWS), before // 6)
    if status.in_window < min(length, plan.window):
        return False
    fast = status.elapsed_s != 0 and abs(status.elapsed_s - status.window_start_s) < WINDOW_S
    return bool(not fast or status.in_window >= min(length, _LONGEST_WINDOW))
