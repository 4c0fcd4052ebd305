"""Puts every column on one scale that outliers cannot stretch."""

import math

import numpy as np

from streamdet.detection.arrays import Doubles, Singles, clamp, quantile, single
from streamdet.detection.layout import Model
from streamdet.detection.work import Work
from streamdet.jit import inlined, routine

FARTHEST = 1e6
"""Scaled values stop here, so that their fourth powers fit in single precision."""
_LEARNABLE = 1e30
"""Larger values are scored, but are taken for error codes and never learned."""
_LEAST_VARIANCE = 1e-4


@inlined
def squash(scaled: float) -> float:
    """Close to 2 asinh(x / 2), but made of square roots, which vectorise."""
    half = abs(single(scaled)) * single(0.5)
    root = np.sqrt(np.sqrt(np.sqrt(half + np.sqrt(single(1) + half * half))))
    size = single(8) * (root - single(1) / root)
    return size if scaled > 0 else -size  # type: ignore[no-any-return]


@inlined
def unsquash(squashed: float) -> float:
    half = squashed / 16
    power = (half + math.sqrt(1 + half * half)) ** 8
    return power - 1 / power


@inlined
def squash_into(squashed: Singles, scaled: Singles) -> None:
    for j in range(len(scaled)):
        squashed[j] = squash(scaled[j])


@inlined
def scale_row(model: Model, work: Work) -> int:
    """Fill `scaled`, `squashed` and `present` from `work.row`; count the missing values."""
    missing = 0
    for j in range(len(work.row)):
        scaled = clamp(
            (work.row[j] - model.middle[j]) * model.inverse_scale[j], -FARTHEST, FARTHEST
        )
        absent = scaled != scaled
        work.scaled[j] = 0.0 if absent else scaled
        work.present[j] = not absent
        missing += absent
    squash_into(work.squashed, work.scaled)
    return missing


@inlined
def learnable(value: float) -> float:
    return value if abs(value) < _LEARNABLE else math.nan


@inlined
def track_motion(model: Model, work: Work) -> None:
    """Sum each column's squared steps and squared values; their ratio says how slowly it moves."""
    for j in range(len(work.squashed)):
        value, present = clamp(work.squashed[j], single(-4), single(4)), work.present[j]
        step = (value - model.previous[j]) * present
        model.previous[j] += step
        model.motion[j] += step * step
        model.energy[j] += value * value


@routine
def fit_scales(model: Model, sample: Doubles, typical_rows: Singles, gain: float) -> None:
    """Move each column's middle and scale towards the sample's, and restate the model in them.

    `typical_rows` is 1 for the rows that set the scale, and 0 for the more unusual ones.
    """
    status = model.status[0]
    values = np.empty(len(sample))
    status.persistence = 0.0
    for j in range(sample.shape[1]):
        old_middle, old_inverse = model.middle[j], model.inverse_scale[j]
        if status.windows == 0:
            old_inverse = model.inverse_scale[j] = math.nan
        count = 0
        for i in range(len(sample)):
            values[count] = sample[i, j]
            count += typical_rows[i] > 0 and not math.isnan(sample[i, j])
        if count == 0:
            continue
        column_gain = 1.0 if math.isnan(old_inverse) else gain
        median = quantile(values[:count], 0.5)
        spread = _clipped_deviation(values[:count], median)
        resolution = _resolution(model, j, sample, median, column_gain)
        scale = model.scale[j] + column_gain * (spread - model.scale[j])
        # A blend would take many lifetimes to follow a change of orders of magnitude.
        model.scale[j] = min(scale, 1000 * spread) if spread > 0 else scale
        moved_away = abs(median - old_middle) > 8 * max(model.scale[j], resolution)
        model.middle[j] = median + (
            0.0 if moved_away else (1 - column_gain) * (old_middle - median)
        )

        persistence = 4 * model.energy[j] / (model.motion[j] + 1e-6)
        status.persistence += max(persistence, 1.0) / sample.shape[1]
        # A column that moves slowly has shown few independent values, and so little of its range.
        lifetime = min(status.age, 20_000) + 1
        unseen = 30.0 * clamp(persistence - 4, 0.0, lifetime) / lifetime
        least = max(resolution, 1e-12 * abs(model.middle[j]), 1e-150)
        model.inverse_scale[j] = 1 / max(model.scale[j] * math.sqrt(1 + unseen), least)
        rounding = (resolution * model.inverse_scale[j]) ** 2 * 0.33
        model.least_variance[j] = _LEAST_VARIANCE + rounding + 0.5 * unseen / (1 + unseen)
        model.motion[j] *= 1 - gain
        model.energy[j] *= 1 - gain
        if not math.isnan(old_inverse):
            _restate(model, j, old_middle, old_inverse)


@routine
def _clipped_deviation(values: Doubles, median: float) -> float:
    """The mean absolute deviation, scaled to match a Gaussian's sigma. Overwrites `values`."""
    differing = 0
    for i in range(len(values)):
        deviation = abs(values[i] - median)
        values[differing] = deviation
        differing += deviation > 0
    if differing < 3:
        return 0.0
    limit = 3.0 * quantile(values[:differing], 0.5)
    clipped = 0.0
    for i in range(differing):
        clipped += min(values[i], limit)
    return 1.25 * clipped / len(values)


@routine
def _resolution(model: Model, j: int, sample: Doubles, median: float, gain: float) -> float:
    """Half a discrete column's step. A constant column that moved only once has none."""
    step = math.inf
    for i in range(len(sample)):
        deviation = abs(sample[i, j] - median)
        step = deviation if 0 < deviation < step else step
    model.varied[j] += gain * ((step < math.inf) - model.varied[j])
    if step < math.inf:
        model.step[j] = min(step, 2 * model.step[j]) if model.step[j] else step
    once = min(gain, 0.05)
    return float(0.5 * model.step[j] * clamp((model.varied[j] - once) / 0.15, 0.0, 1.0))


@routine
def _restate(model: Model, j: int, old_middle: float, old_inverse: float) -> None:
    ratio = model.inverse_scale[j] / old_inverse
    shift = (old_middle - model.middle[j]) * model.inverse_scale[j]
    stretch = clamp(ratio, 0.25, 4.0)
    for c in range(model.status[0].centres):
        model.centres[c, j] = clamp(model.centres[c, j] * ratio + shift, -FARTHEST, FARTHEST)
        model.variances[c, j] *= stretch * stretch
    run = model.covariance.shape[1]
    first = j - j % run
    for other in range(min(run, len(model.covariance) - first)):
        model.covariance[j, other] *= stretch
        model.covariance[first + other, j - first] *= stretch
