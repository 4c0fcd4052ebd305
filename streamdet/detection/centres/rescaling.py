"""Moves the scales towards those of a window's sample."""

import math

import numpy as np

from streamdet.detection import tuning
from streamdet.detection.centres.traits import (
    Traits,
    presumed_step,
    set_reach,
    take_persistence,
    take_resolution,
)
from streamdet.detection.runtime.arrays import Doubles, Record, Singles, quantile
from streamdet.detection.runtime.jit import routine


@routine
def fit_scales(
    model: Traits, plan: Record, sample: Doubles, typical_rows: Singles, gain: float
) -> None:
    """Move each column's middle and scale towards the sample's.

    `typical_rows` is 1 for the rows that set the scale, and 0 for the more unusual ones.
    """
    values = np.empty(len(sample))
    persistence_sum, weight_sum = 0.0, 1e-9
    sliver = tuning.SLIVER_ROWS / model.evidence if sample.shape[1] == 1 else 0.0
    for j in range(sample.shape[1]):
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
        wandering = tuning.WANDERING_VARIANCE * (unseen / (1 + unseen)) ** 3
        model.least_variance[j] = tuning.LEAST_VARIANCE + rounding + wandering + sliver
        set_reach(model, plan, j, resolution)
    model.persistence = persistence_sum / weight_sum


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
    limit = tuning.CLIPPED_DEVIATIONS * quantile(values[:differing], 0.5)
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
        far += deviation > tuning.SECOND_MODE_SPREADS * spread
    if 4 * far > count:
        return quantile(values[:count], 0.75) / tuning.SECOND_MODE_SPREADS
    return spread
