"""What a column is like apart from its scale: slow-moving, discrete, or all but constant."""

import math

from streamdet.detection import tuning
from streamdet.detection.centres.scaling import FARTHEST, Scales
from streamdet.detection.runtime.arrays import Doubles, Record, Singles, clamp, single
from streamdet.detection.runtime.declarations import learned
from streamdet.detection.runtime.jit import inlined, routine
from streamdet.detection.work import Work

_STILL_REACH = FARTHEST / 2
"""Marks a column that hardly ever moves."""


class Traits(Scales):
    step: Doubles = learned("columns", low=0, high=1e100)
    """The smallest departure from the median, which is the resolution of a discrete column."""
    varied: Singles = learned("columns", low=0, high=1)
    """The share of recent windows in which the column was not constant."""
    previous: Singles = learned("columns", low=-5, high=5)
    motion: Singles = learned("columns", low=0, high=1e18)
    """The decayed sum of squared steps from `previous`."""
    energy: Singles = learned("columns", low=0, high=1e18)
    """The decayed sum of squared values."""
    persistence: float = learned(low=0, high=1e30)
    novel_records: int = learned()
    novelty: float = learned(low=0)
    """The share of records in which a constant column moves."""


@inlined
def track_traits(model: Traits, work: Work) -> None:
    novel = 0
    for j in range(len(work.squashed)):
        value, present = clamp(work.squashed[j], single(-4), single(4)), work.present[j]
        step = (value - model.previous[j]) * present
        model.previous[j] += step
        model.motion[j] += step * step
        model.energy[j] += value * value
    for j in range(len(work.squashed)):
        moved = abs(work.scaled[j]) >= single(0.5)
        novel += moved & (model.reach[j] < single(FARTHEST))
    model.novel_records += novel > 0


@routine
def update_novelty(model: Traits, gain: float) -> None:
    share = 0.0 if model.settling else model.novel_records / model.in_window
    model.novelty += gain * (share - model.novelty)
    model.novel_records = 0


@routine
def take_persistence(model: Traits, j: int, gain: float) -> tuple[float, float]:
    """The records that count as one independent value, and the variance not yet seen.

    A column that moves slowly has shown few independent values, and so little of its range. The
    unseen variance is relative to the seen, and fades as the model ages.
    """
    persistence = 4 * model.energy[j] / (model.motion[j] + 1e-6)  # 2 for independent values
    model.motion[j] *= 1 - gain
    model.energy[j] *= 1 - gain
    lifetime = min(model.age, tuning.OLDEST_LIFETIME) + 1
    unseen = tuning.UNSEEN_VARIANCE * (clamp(persistence - 4, 0.0, lifetime) / lifetime)
    return max(persistence, 1.0), unseen


@routine
def restart_persistence(model: Traits, sample: Doubles) -> None:
    """Measure it on a new normal's own records. In the old scales they would look motionless."""
    for j in range(sample.shape[1]):
        count, first, last, summed, squares, steps = 0, 0.0, 0.0, 0.0, 0.0, 0.0
        for i in range(len(sample)):
            if not math.isnan(sample[i, j]):
                first = first if count else sample[i, j]
                value, count = sample[i, j] - first, count + 1
                summed, squares = summed + value, squares + value * value
                steps, last = steps + (value - last) ** 2, value
        scatter = squares - summed * summed / max(count, 1)
        model.energy[j] = scatter > 0
        model.motion[j] = min(steps / scatter, 4.0) if scatter > 0 else 0.0


@routine
def take_resolution(
    model: Traits, plan: Record, j: int, sample: Doubles, median: float, gain: float
) -> tuple[float, float]:
    """A discrete column's step, and the variance in steps that rounding may account for.

    A constant column that moved only once has no step. Where most records share one level, a
    step away is ordinary in any cell; where they do not, the cells tell which level belongs.
    """
    step, differing = math.inf, 0
    for i in range(len(sample)):
        deviation = abs(sample[i, j] - median)
        differing += deviation > 0
        step = deviation if 0 < deviation < step else step
    model.varied[j] += gain * ((step < math.inf) - model.varied[j])
    if step < math.inf:
        model.step[j] = min(step, 2 * model.step[j]) if model.step[j] else step
    once = min(gain, 0.05)
    resolution = model.step[j] * clamp((model.varied[j] - once) / 0.15, 0.0, 1.0)
    least, most = tuning.ROUNDING_VARIANCE
    if is_full_of_rare_moves(model, plan):  # then so are rare combinations of levels
        return resolution, most
    return resolution, clamp(3 * (0.25 - differing / len(sample)), least, most)


@routine
def presumed_step(model: Traits, plan: Record, j: int) -> float:
    """For a column that has not moved yet: 1 for a count or a flag, else 1% of its value.

    That shrinks away as the column stays still for longer than `alert_rate` can explain.
    """
    middle = model.middle[j]
    step = 1.0 if middle == math.floor(middle) else abs(middle) / 100
    return float(step / max(3 * plan.alert_rate * model.age, 1.0) ** 2)


@routine
def set_reach(model: Traits, plan: Record, j: int, resolution: float) -> None:
    """A move in a constant column is extreme, unless the stream is full of such columns, as
    one-hot data is, and their moves outnumber the alerts allowed."""
    model.reach[j] = FARTHEST
    if model.scale[j] <= resolution and model.varied[j] < tuning.STILL_SHARE:
        model.reach[j] = _STILL_REACH
        if is_full_of_rare_moves(model, plan):
            model.reach[j] = tuning.TAMED_REACH
            model.least_variance[j] = max(model.least_variance[j], 1.0)


@inlined
def is_full_of_rare_moves(model: Traits, plan: Record) -> bool:
    return bool(model.novelty > max(plan.alert_rate, 2.5 / min(model.age, 10_000)))


@inlined
def is_discrete(model: Traits, j: int) -> bool:
    # Few samples of a continuous column leave steps between them too.
    least_step = max(tuning.DISCRETE_STEP, 16 / model.evidence)
    return bool(model.step[j] * model.inverse_scale[j] > least_step or model.reach[j] < FARTHEST)


@inlined
def is_nearby_level(model: Traits, work: Work, j: int) -> bool:
    """Whether the record's value is a level of a discrete column, a few steps from its cell's."""
    reach = tuning.NEARBY_STEPS * model.step[j] * model.inverse_scale[j]
    return is_discrete(model, j) and bool(abs(work.residual[j]) <= reach)


@inlined
def is_sparse(model: Traits, j: int) -> bool:
    """Whether the column mostly holds one level, as a count of rare events does."""
    return is_discrete(model, j) and bool(
        2 * model.scale[j] <= model.step[j] or model.reach[j] < FARTHEST
    )
