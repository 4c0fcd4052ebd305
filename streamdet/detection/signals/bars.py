"""The size from which a signal is news, set from the peaks of its own past blocks of records.

    bar = max(what noise could do, min(a new record, max(gross, more than a habit)))

An episode gives one peak however long it is, so autocorrelation needs no special case.
"""

from streamdet.detection import tuning
from streamdet.detection.runtime.arrays import Doubles, clamp
from streamdet.detection.runtime.jit import inlined

SENSE, CAP, PEAK, SQUARES, MEAN_SQUARE, HIGHEST, FIRST, SECOND, THIRD, PENDING = range(10)
"""What is kept of a signal. SENSE is 1 / bar, or 0 while the signal is too young to count. Sizes
add to the block's PEAK, and up to CAP to its SQUARES. FIRST to THIRD are the top recent peaks."""
TYPICAL = PENDING
"""A slow signal keeps its last peak there until it counts, and a fast one its typical peak."""
ROWS = 10


@inlined
def weigh(bars: Doubles, k: int, j: int, size: float, taught: float) -> float:
    """Note a size of signal k in field j, and return its strength. `taught` is 1 or 0."""
    peak, capped = max(bars[PEAK, k, j], size), min(size, bars[CAP, k, j])
    bars[SQUARES, k, j] += taught * capped * capped
    bars[PEAK, k, j] = peak  # straight after its load this would become a slow masked store
    return size * bars[SENSE, k, j]  # type: ignore[no-any-return]


@inlined
def set_bar(
    bars: Doubles,
    unit: float,
    floor: float,
    gross: float,
    record: float,
    fade: float,
    same: float,
    part: float,
) -> None:
    """End a block of one signal's `bars`. `unit` is its usual size, and `part` the block's length
    as a share of a full one."""
    peak = min(bars[PEAK], tuning.PEAK_CLIP * (1 / bars[SENSE] if bars[SENSE] else floor))
    first, second, third, kept = bars[FIRST], bars[SECOND], bars[THIRD], 1 - fade * part
    if abs(peak - bars[HIGHEST]) < same * peak:
        first = second = max(first, peak)
    bars[FIRST] = kept * max(first, peak)
    bars[SECOND] = kept * clamp(peak, second, first)
    bars[THIRD] = kept * clamp(peak, third, second)
    bars[HIGHEST] = max((1 - tuning.RECORD_FADE * part) * bars[HIGHEST], peak)
    unusual = max(gross * unit, tuning.HABIT * bars[THIRD])
    bars[SENSE] = 1 / max(floor, min(unusual, record * bars[HIGHEST]))
    bars[PEAK], bars[CAP] = 0.0, tuning.RMS_CLIP * unit
