"""The subspace view: how sparse a record's cell becomes in its relevant columns (Fan and Zhang).

A record's local set is its cell. Its sparseness in a column is its squared residual over the
cell's variance there, and a mixture per column says from where that counts as sparse.
"""

import math

from streamdet.detection.runtime.arrays import Doubles, clamp, largest, single, total
from streamdet.detection.runtime.jit import inlined, routine
from streamdet.detection.runtime.layout import Model
from streamdet.detection.views.mixture import fit_mixture, sparse_from
from streamdet.detection.work import Work

_ALWAYS_SPARSE = 2.0
_TAME_PEAK = 16.0
"""The highest sparseness among a window's Gaussian residuals is usually about 7."""
_TIGHTEST, _LOOSEST = 1 / 16, 8.0


@inlined
def local_variance(model: Model, work: Work, cell: int) -> None:
    """The cell's own variances, drawn towards the pooled ones while it has few members."""
    own = single(0.3) * model.members[cell] / (model.members[cell] + single(32))
    pooled = (single(1) - own) * model.radius[cell]
    variances = model.variances[cell]
    for j in range(len(variances)):
        variance = own * variances[j] + pooled * model.pooled_variance[j]
        work.variance[j] = variance + model.least_variance[j]


@inlined
def relevant_sparseness(model: Model, work: Work) -> float:
    """The 2-norm of the sparseness over the relevant subspace, so that one column can lead."""
    lift = single(model.status[0].lift)
    for j in range(len(work.residual)):
        sparseness = work.residual[j] * work.residual[j] / work.variance[j]
        weight = min(lift * model.tameness[j], single(1)) * single(
            sparseness > model.sparse_from[j]
        )
        work.sparseness[j] = weight * sparseness
    squares = 0.0
    for j in range(len(work.residual)):
        squares += float(work.sparseness[j]) ** 2
    return math.sqrt(squares)


@inlined
def add_member(model: Model, work: Work, cell: int) -> None:
    """Move the cell's variances towards the record's residuals, clipped so outliers add little."""
    model.members[cell] += 1
    gain = single(1) / model.members[cell]
    variances = model.variances[cell]
    for j in range(len(variances)):
        limit = max(single(12) * work.variance[j], single(0.25))
        square = min(work.residual[j] * work.residual[j], limit)
        square = square if work.present[j] else work.variance[j]
        variances[j] += gain * (square - variances[j])


@routine
def pool_variances(model: Model) -> None:
    """Set each column's variance over all cells, and each cell's radius relative to those."""
    count, pooled = model.status[0].centres, model.pooled_variance
    members = total(model.members)
    pooled[:] = 0
    for c in range(count):
        share, variances = single(model.members[c] / members), model.variances[c]
        for j in range(len(pooled)):
            pooled[j] += share * variances[j]
    for c in range(count):
        ratio = 0.0
        for j in range(len(pooled)):
            least = model.least_variance[j]
            ratio += (model.variances[c, j] + least) / (pooled[j] + least) / len(pooled)
        own = model.members[c] / (model.members[c] + 8)
        model.radius[c] = clamp(own * ratio + 1 - own, _TIGHTEST, _LOOSEST)


@routine
def fit_tameness(model: Model, sparseness: Doubles, gain: float) -> None:
    """Weigh down the columns whose highest sparseness in a window, (columns, rows), is as a rule
    far above a Gaussian's. Their ordinary peaks would hide a fault in any other column."""
    for j in range(len(sparseness)):
        highest = clamp(sparseness[j, largest(sparseness[j])], 4.0, 1e4)
        # To the fourth, as tails differ far more at the alert rate than within one window.
        change = (_TAME_PEAK / highest) ** 4 / model.tameness[j]
        # A column is trusted again more slowly than it is doubted.
        model.tameness[j] *= change ** (min(gain, 0.08) * (0.3 if change > 1 else 1.0))
    model.status[0].lift = max(1 / model.tameness[largest(model.tameness)], 1.0)


@routine
def fit_relevance(model: Model, sparseness: Doubles) -> None:
    """Fit each column's mixture to a window's sparseness, (columns, rows)."""
    for j in range(len(sparseness)):
        # Unclipped, a few outliers would take the sparse component for themselves.
        column = sparseness[j]
        for i in range(len(column)):
            column[i] = min(column[i], 9.0)
        model.sparse_from[j] = min(sparse_from(fit_mixture(column, 3)), _ALWAYS_SPARSE)
