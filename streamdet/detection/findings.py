"""The record in which kernels hand over an outlier's explanation, in the user's units."""

import numpy as np

from streamdet.detection import tuning
from streamdet.detection.centres.scaling import unsquash
from streamdet.detection.centres.traits import is_discrete
from streamdet.detection.model import Model
from streamdet.detection.runtime.arrays import Record, largest, total
from streamdet.detection.runtime.jit import routine
from streamdet.detection.work import ABOVE, HOURLY, SCORE_NAMES, WEEKLY, Work

NO_SEASON = -1
_REASONS = 5
_REASON = np.dtype(
    [
        ("field", "i8"),  # the numeric fields count first, then the categories
        ("share", "f8"),
        ("signal", "i8"),
        ("season", "i8"),  # the longest that the field follows
        ("value", "f8"),
        ("recent", "f8"),  # the value, or for a shift the mean of the latest ones
        ("expected", "f8"),
        ("low", "f8"),
        ("high", "f8"),
    ]
)
FINDING = np.dtype(
    [
        ("row", "i8"),
        ("borrowed", "i8"),
        ("scores", "f8", (len(SCORE_NAMES),)),
        ("count", "i8"),
        ("reasons", _REASON, (_REASONS,)),
    ]
)


@routine
def list_reasons(work: Work, finding: Record) -> None:
    """The fields with the largest of `work.shares`."""
    left = work.shares.copy()
    least, finding.count = left[largest(left)] / 8, 0
    for reason in finding.reasons:
        field = largest(left)
        if left[field] < least:
            return
        reason.field, reason.share, left[field] = field, left[field], 0
        finding.count += 1


@routine
def set_band(
    model: Model, work: Work, reason: Record, expected: float, low: float, high: float
) -> None:
    """Put the seasons back into what was expected of a field."""
    j = reason.field
    origin, width = work.origin[j], work.width[j]
    reason.value = reason.recent = work.raw[j]
    reason.expected = origin + width * expected
    reason.low, reason.high = origin + width * low, origin + width * high
    if not model.has_negatives[j] and model.moves[j] and reason.expected >= 0:
        reason.low = max(reason.low, 0.0)
    reason.signal, reason.season = ABOVE, NO_SEASON
    for cycle in range(HOURLY, WEEKLY + 1):
        reason.season = cycle if model.is_seasonal[cycle, j] else reason.season


@routine
def usual_range(model: Model, j: int) -> tuple[float, float]:
    """Where nearly all of a column's learned values lie."""
    low, high = _end_of_range(model, j, -1), _end_of_range(model, j, 1)
    if is_discrete(model, j):  # a bin's edge is no level of such a column
        step = model.step[j]
        low, high = (
            (step * np.rint(low / step), step * np.rint(high / step)) if step else (0.0, 0.0)
        )
    return model.middle[j] + low, model.middle[j] + high


@routine
def _end_of_range(model: Model, j: int, side: int) -> float:
    """From the middle."""
    counts = model.tail_counts[j][::-side]
    wanted, b = tuning.BAND_TAIL * total(counts), 0
    while b < len(counts) - 1 and counts[b] < wanted:
        wanted -= counts[b]
        b += 1
    inwards = b + wanted / max(counts[b], 1e-9)
    scaled = unsquash((len(counts) / 2 - inwards) / tuning.TAIL_BINS_A_UNIT)
    for c in range(model.centre_count if b == 0 else 0):  # the last bin has no end
        scaled = max(scaled, side * model.centres[c, j]) if model.barred[c] == 0 else scaled
    return float(side * scaled / model.inverse_scale[j])
