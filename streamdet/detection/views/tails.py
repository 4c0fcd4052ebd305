"""How far into its own tail each column's value lies, whatever the other columns hold."""

import math

from streamdet.detection import tuning
from streamdet.detection.centres.scaling import squash
from streamdet.detection.runtime.arrays import Singles, clamp, multiply, single, total
from streamdet.detection.runtime.declarations import derived, learned
from streamdet.detection.runtime.jit import inlined, routine
from streamdet.detection.work import Work


class Tails:
    tail_counts: Singles = learned("columns", tuning.TAIL_BINS, low=0, high=1e9)
    tail_surprise: Singles = derived("columns", tuning.TAIL_BINS)


@inlined
def _bin(squashed: float) -> int:
    place = single(squashed) * single(tuning.TAIL_BINS_A_UNIT) + single(tuning.TAIL_BINS / 2)
    return int(clamp(place, single(0), single(tuning.TAIL_BINS - 1)))


@inlined
def tail_surprise(model: Tails, work: Work, missing: int) -> float:
    """The sum over columns of -log(the share of values at least as far out on that side)."""
    surprise = single(0)
    for j in range(len(work.squashed)):
        surprise += model.tail_surprise[j, _bin(work.squashed[j])] * work.present[j]
    return float(surprise) + tuning.USUAL_SURPRISE * missing


@inlined
def tail_share(model: Tails, work: Work, j: int) -> float:
    """The share of a column's values that lie at least as far out as the record's, on its side."""
    rows = total(model.tail_counts[j])
    beyond = (rows + 1) * math.exp(-model.tail_surprise[j, _bin(work.squashed[j])]) - 1
    return beyond / max(rows, 1.0)


@routine
def count_beyond(model: Tails, j: int, scaled: float) -> float:
    """The values that lie farther out on that side. The last bin has no end, and counts whole."""
    counts = model.tail_counts[j][:: 1 if scaled > 0 else -1]
    place = abs(squash(scaled)) * tuning.TAIL_BINS_A_UNIT + tuning.TAIL_BINS / 2
    place = min(place, tuning.TAIL_BINS - 1.0)
    return float(total(counts[int(place) :]) - (place - int(place)) * counts[int(place)])


@routine
def count_tails(model: Tails, squashed: Singles, present: Singles, keep: float) -> None:
    for j in range(len(model.tail_counts)):
        counts = model.tail_counts[j]
        multiply(counts, single(keep))
        for i in range(len(squashed)):
            counts[_bin(squashed[i, j])] += present[i, j]


@routine
def derive_surprise(model: Tails) -> None:
    for j in range(len(model.tail_counts)):
        counts = model.tail_counts[j]
        everything = total(counts)
        below = 0.0
        for b in range(tuning.TAIL_BINS):
            tail = min(below + counts[b], everything - below)
            model.tail_surprise[j, b] = math.log(single((everything + 1) / (max(tail, 0.0) + 1)))
            below += counts[b]
