"""What is usual for a column, in the user's units."""

import numpy as np

from streamdet.detection import tuning
from streamdet.detection.centres.scaling import unsquash
from streamdet.detection.centres.traits import is_discrete
from streamdet.detection.findings import NO_SEASON
from streamdet.detection.model import Model
from streamdet.detection.runtime.arrays import Record, total
from streamdet.detection.runtime.jit import routine
from streamdet.detection.work import ABOVE, HOURLY, WEEKLY, Work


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
    return _quantile(model, j, -1, tuning.BAND_TAIL), _quantile(model, j, 1, tuning.BAND_TAIL)


@routine
def median_of(model: Model, j: int) -> float:
    """The middle is that of the densest records, which a skewed column has well to one side."""
    return _quantile(model, j, 1, 0.5)


@routine
def _quantile(model: Model, j: int, side: int, share: float) -> float:
    """The value that this share of the column passes, on this side."""
    counts = model.tail_counts[j][::-side]
    wanted, b = share * total(counts), 0
    while b < len(counts) - 1 and counts[b] < wanted:
        wanted -= counts[b]
        b += 1
    inwards = b + wanted / max(counts[b], 1e-9)
    scaled = unsquash((len(counts) / 2 - inwards) / tuning.TAIL_BINS_A_UNIT)
    for c in range(model.centre_count if b == 0 else 0):  # the last bin has no end
        scaled = max(scaled, side * model.centres[c, j]) if model.barred[c] == 0 else scaled
    offset, step = side * scaled / model.inverse_scale[j], model.step[j]
    if is_discrete(model, j):  # a bin's edge is no level of such a column
        offset = step * np.rint(offset / step) if step else 0.0
    return float(model.middle[j] + offset)
