"""The codebook view: a record's whitened distortion from its nearest centre (Hu et al., 2008)."""

import numpy as np

from streamdet.detection import tuning
from streamdet.detection.centres.scaling import FARTHEST, LARGEST_VARIANCE
from streamdet.detection.runtime.arrays import Doubles, Singles, add_multiple, invert, single
from streamdet.detection.runtime.declarations import derived, learned
from streamdet.detection.runtime.jit import inlined, routine
from streamdet.detection.views.subspace import Subspaces
from streamdet.detection.work import Work


class Distortion(Subspaces):
    covariance: Singles = learned("columns", "run", low=-LARGEST_VARIANCE, high=LARGEST_VARIANCE)
    """Of each column's residuals with those of the columns in its run: the diagonal blocks."""
    precision: Singles = derived("columns", "run")
    """The inverse of each block."""
    inverse_deviation: Doubles = learned("columns", low=0, high=np.inf)
    """1 over the standard deviation of a trained codebook's rows; 0 without one."""


@inlined
def take_residual(model: Distortion, work: Work, cell: int) -> None:
    centre = model.centres[cell]
    for j in range(len(centre)):
        work.residual[j] = (work.scaled[j] - centre[j]) * work.present[j]


@routine
def plain_distortion(model: Distortion, work: Work) -> float:
    """The paper's distortion: the squared distance to the nearest codeword, standardised."""
    least = 1e12
    for c in range(model.centre_count):
        distortion = 0.0
        for j in range(len(work.row)):
            if work.present[j]:
                codeword = model.middle[j] + model.centres[c, j] / model.inverse_scale[j]
                unit = model.inverse_deviation[j] or model.inverse_scale[j]
                distortion += ((work.row[j] - codeword) * unit) ** 2
        least = min(least, distortion)
    return least


@inlined
def whitened_distortion(model: Distortion, work: Work, missing: int) -> float:
    """residual' * precision * residual. Missing residuals become what the others imply."""
    run = model.precision.shape[1]
    for first in range(0, len(work.residual), run):
        block = model.precision[first : first + run]
        residual, whitened = work.residual[first : first + run], work.whitened[first : first + run]
        _multiply(block, residual, whitened)
        if missing:
            _infer_missing(block, work.present[first : first + run], residual, whitened)
    distortion = single(0)
    for j in range(len(work.residual)):
        distortion += work.residual[j] * work.whitened[j]
    return max(float(distortion), 0.0) + missing


@inlined
def _multiply(block: Singles, vector: Singles, out: Singles) -> None:
    for j in range(len(out)):
        out[j] = 0
    whole = len(vector) - len(vector) % 4
    for i in range(0, whole, 4):
        p, q, r, s = vector[i], vector[i + 1], vector[i + 2], vector[i + 3]
        ps, qs, rs, ss = block[i], block[i + 1], block[i + 2], block[i + 3]
        for j in range(len(out)):
            out[j] += (p * ps[j] + q * qs[j]) + (r * rs[j] + s * ss[j])
    for i in range(whole, len(vector)):
        add_multiple(out, vector[i], block[i])


@routine
def _infer_missing(block: Singles, present: Singles, residual: Singles, whitened: Singles) -> None:
    """Minimise the distortion over the missing residuals, by eliminating them one at a time."""
    absent = np.empty(len(present), np.int64)
    count = 0
    for j in range(len(present)):
        if not present[j]:
            absent[count] = j
            count += 1
    inverse = np.empty((count, count))
    for a in range(count):
        for b in range(count):
            inverse[a, b] = block[absent[a], absent[b]]
    invert(inverse)
    for a in range(count):
        inferred = 0.0
        for b in range(count):
            inferred -= inverse[a, b] * whitened[absent[b]]
        residual[absent[a]] = inferred
    for a in range(count):
        add_multiple(whitened, residual[absent[a]], block[absent[a]])


@inlined
def add_covariance(model: Distortion, work: Work, weight: float) -> None:
    """Add `weight` times the residual's outer product; a missing value adds its uncertainty."""
    run = model.covariance.shape[1]
    for first in range(0, len(work.residual), run):
        residual, block = work.residual[first : first + run], model.covariance[first : first + run]
        for i in range(len(residual)):
            add_multiple(block[i][: len(residual)], single(weight) * residual[i], residual)
            if not work.present[first + i]:
                # This feeds on itself while the field stays missing, hence the limit.
                block[i, i] += weight / max(model.precision[first + i, i], FARTHEST**-2)


@inlined
def restate_covariance(model: Distortion, j: int, stretch: float) -> None:
    """Follow a change of a column's scale."""
    run = model.covariance.shape[1]
    first = j - j % run
    for other in range(min(run, len(model.covariance) - first)):
        model.covariance[j, other] *= stretch
        model.covariance[first + other, j - first] *= stretch


@routine
def fit_precision(model: Distortion, evidence: float) -> None:
    """Invert each block of the covariance, trusting its relations more as evidence grows."""
    run = model.covariance.shape[1]
    for first in range(0, len(model.covariance), run):
        size = min(run, len(model.covariance) - first)
        # Past a run's width, doubt must fade faster, or it would blunt every tight relation.
        unknowns = max(min(size, tuning.RUN) / evidence, (size / evidence) ** 2)
        doubt = tuning.RELATION_DOUBT * unknowns**2 + 1e-4
        block = np.empty((size, size))
        for i in range(size):
            j = first + i
            for other in range(size):
                block[i, other] = model.covariance[j, other] / (1 + doubt)
            variance = max(model.covariance[j, i], 0.25 * model.pooled_variance[j])
            block[i, i] = variance + model.least_variance[j]
        invert(block)
        for i in range(size):
            for other in range(size):
                model.precision[first + i, other] = block[i, other]
