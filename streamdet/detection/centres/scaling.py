"""Puts every column on one scale that outliers cannot stretch."""

import math

import numpy as np

from streamdet.detection.centres.traits import (
    presumed_step,
    set_reach,
    take_persistence,
    take_resolution,
)
from streamdet.detection.runtime.arrays import Doubles, Record, Singles, clamp, quantile, single
from streamdet.detection.runtime.jit import inlined, routine
from streamdet.detection.runtime.layout import FARTHEST, Model
from streamdet.detection.work import Work

_LEARNABLE = 1e30
"""Larger values are scored, but are taken for error codes and never learned."""
_LEAST_VARIANCE = 1e-4
_SECOND_MODE_SPREADS = 8.0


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
            (work.row[j] - model.middle[j]) * model.inverse_scale[j],
            -model.reach[j],
            model.reach[j],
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


@routine
def fit_scales(
    model: Model, plan: Record, sample: Doubles, typical_rows: Singles, gain: float
) -> None:
    """Move each column's middle and scale towards the sample's, and restate the model in them.

    `typical_rows` is 1 for the rows that set the scale, and 0 for the more unusual ones.
    """
    values = np.empty(len(sample))
    persistence_sum, weight_sum = 0.0, 1e-9
    # On a line, cells are such slivers that a young model's every new extreme would stand out.
    sliver = 40 / model.status[0].evidence if sample.shape[1] == 1 else 0.0
    for j in range(sample.shape[1]):
        if model.status[0].windows == 0:
            model.inverse_scale[j] = math.nan
        count = 0
        for i in range(len(sample)):
            values[count] = sample[i, j]
            count += (typical_rows[i] > 0) & (not math.isnan(sample[i, j]))
        if count == 0:
            continue
        old_middle, old_inverse = model.middle[j], model.inverse_scale[j]
        column_gain = 1.0 if math.isnan(old_inverse) else gain
        median = quantile(values[:count], 0.5)
        spread = _clipped_deviation(values[:count], median)
        spread = _cover_second_mode(sample, j, median, spread, values)
        model.middle[j] = median + (1 - column_gain) * (old_middle - median)
        scale = spread + (1 - column_gain) * (model.scale[j] - spread)
        # A blend would take many lifetimes to get over an error code.
        model.scale[j] = min(scale, 1e6 * spread) if spread > 0 else scale

        resolution, rounding = take_resolution(model, plan, j, sample, median, column_gain)
        if model.scale[j] == 0 and resolution == 0:
            resolution = presumed_step(model, plan, j)
        persistence, unseen = take_persistence(model, j, gain)
        persistence_sum += persistence / (1 + unseen)
        weight_sum += 1 / (1 + unseen)
        least = max(resolution, 1e-12 * abs(model.middle[j]), 1e-150)
        model.inverse_scale[j] = 1 / max(model.scale[j] * math.sqrt(1 + unseen), least)
        rounding *= (resolution * model.inverse_scale[j]) ** 2
        wandering = 0.3 * (unseen / (1 + unseen)) ** 3
        model.least_variance[j] = _LEAST_VARIANCE + rounding + wandering + sliver
        set_reach(model, plan, j, resolution)
        if not math.isnan(old_inverse):
            _restate(model, j, old_middle, old_inverse)
    model.status[0].persistence = persistence_sum / weight_sum


@routine
def _clipped_deviation(values: Doubles, median: float) -> float:
    """The mean of the clipped absolute deviations, in about sigmas. Overwrites `values`."""
    differing = 0
    for i in range(len(values)):
        deviation = abs(values[i] - median)
        values[differing] = deviation
        differing += deviation > 0
    if differing < 3:
        return 0.0
    limit = 2.5 * quantile(values[:differing], 0.5)
    clipped = 0.0
    for i in range(differing):
        clipped += min(values[i], limit)
    return 1.25 * clipped / len(values)


@routine
def _cover_second_mode(
    sample: Doubles, j: int, median: float, spread: float, values: Doubles
) -> float:
    """Widen the spread if over a quarter of the values lie far outside it, as they do when a
    machine is idle half of the time."""
    count, far = 0, 0
    for i in range(len(sample)):
        deviation = abs(sample[i, j] - median)
        values[count] = deviation
        count += not math.isnan(deviation)
        far += deviation > _SECOND_MODE_SPREADS * spread
    return quantile(values[:count], 0.75) / _SECOND_MODE_SPREADS if 4 * far > count else spread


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
