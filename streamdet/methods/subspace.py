"""Outliers in relevant subspaces, by Gaussian mixtures (RSGMM; Fan and Zhang)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from streamdet.core.records import Bools, Floats, Ints
from streamdet.detection.runtime.jit import kernel
from streamdet.detection.views.mixture import fit_mixture, sparse_from
from streamdet.methods.neighbours import local_sets
from streamdet.methods.tables import prepare, whole_number

EM_ITERATIONS = 20


@dataclass(frozen=True, slots=True)
class SubspaceScores:
    score: Floats
    """(n,). The highest are the outliers."""
    relevant: Bools
    """(n, d): each row's relevant subspace."""
    sparseness: Floats
    """(n, d): each field's variance over the row's local set, relative to the field's mean one."""


def subspace_scores(rows: ArrayLike, neighbours: int = 40) -> SubspaceScores:
    """Sum each row's sparseness over the fields in which its surroundings are unusually sparse.

    A row's local set is itself and its `neighbours` nearest rows, in the units given. A missing
    value counts as its field's median and is never relevant; a row with an infinity scores
    infinity and is nobody's neighbour. Time is quadratic in rows, and memory linear.

    >>> rows = np.random.default_rng(0).normal(size=(500, 10))
    >>> rows[7, 3] = 30
    >>> result = subspace_scores(rows)
    >>> int(result.score.argmax()), bool(result.relevant[7, 3])
    (7, True)
    """
    size = whole_number("neighbours", neighbours) + 1
    table = prepare(rows)
    sparseness = np.where(table.extreme, np.inf, 0.0)
    least_sparse = np.full(sparseness.shape[1], np.inf)
    if count := len(table.points):
        variances = np.zeros_like(table.points)
        sets = local_sets(table.points, min(size, count))
        _local_variances(table.points, sets, np.empty(variances.shape[1]), variances)
        usual = variances.mean(axis=0)
        variances /= np.where(usual > 0, usual, 1)
        least_sparse[:] = [_least_sparse(np.ascontiguousarray(field)) for field in variances.T]
        sparseness[table.usable] = variances
    relevant = (sparseness >= least_sparse) & ~table.missing
    return SubspaceScores(sparseness.sum(axis=1, where=relevant), relevant, sparseness)


def _least_sparse(sparseness: Floats) -> float:
    if np.ptp(sparseness) < 1e-9:  # equal but for rounding, as when all local sets are the same
        return np.inf
    return sparse_from(fit_mixture(sparseness, EM_ITERATIONS))


@kernel
def _local_variances(points: Floats, sets: Ints, mean: Floats, variances: Floats) -> None:
    size = sets.shape[1]
    for i in range(len(points)):
        own, variance = points[i], variances[i]
        for j in range(len(own)):
            mean[j] = 0
        # Offsets from the point itself are small, so the sums below cancel little.
        for member in range(size):
            other = points[sets[i, member]]
            for j in range(len(own)):
                offset = other[j] - own[j]
                mean[j] += offset
                variance[j] += offset * offset
        for j in range(len(own)):
            variance[j] = variance[j] / size - (mean[j] / size) ** 2
