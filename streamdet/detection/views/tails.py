"""How far into its own tail each column's value lies, whatever the other columns hold."""

import math

from streamdet.detection.runtime.arrays import Singles, clamp, multiply, single, total
from streamdet.detection.runtime.jit import inlined, routine
from streamdet.detection.runtime.layout import TAIL_BINS, Model
from streamdet.detection.work import Work

_USUAL_SURPRISE = 1.5
_BINS_A_UNIT = 3.0


@inlined
def _bin(squashed: float) -> int:
    place = single(squashed) * single(_BINS_A_UNIT) + single(TAIL_BINS / 2)
    return int(clamp(place, single(0), single(TAIL_BINS - 1)))


@inlined
def tail_surprise(model: Model, work: Work, missing: int) -> float:
    """The sum over columns of -log(the share of values at least as far out on that side)."""
    surprise = single(0)
    for j in range(len(work.squashed)):
        surprise += model.tail_surprise[j, _bin(work.squashed[j])] * work.present[j]
    return float(surprise) + _USUAL_SURPRISE * missing


@routine
def fit_tails(model: Model, squashed: Singles, present: Singles, keep: float) -> None:
    for j in range(len(model.tail_counts)):
        counts = model.tail_counts[j]
        multiply(counts, single(keep))
        for i in range(len(squashed)):
            counts[_bin(squashed[i, j])] += present[i, j]
        everything = total(counts)
        below = 0.0
        for b in range(TAIL_BINS):
            tail = min(below + counts[b], everything - below)
            model.tail_surprise[j, b] = math.log(single((everything + 1) / (max(tail, 0.0) + 1)))
            below += counts[b]
