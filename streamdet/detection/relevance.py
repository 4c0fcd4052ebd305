"""The subspace view: how sparse a record's cell becomes in its relevant columns (Fan and Zhang).

A record's local set is its cell. Its sparseness in a column is its squared residual over the
cell's variance there, and a mixture per column says from where that counts as sparse.
"""

import math

from streamdet.detection.arrays import Doubles, clamp, single, total
from streamdet.detection.layout import Model
from streamdet.detection.mixture import fit_mixture, sparse_from
from streamdet.detection.work import Work
from streamdet.jit import inlined, routine

_ALWAYS_SPARSE = 2.0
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
    for j in range(len(work.residual)):
        work.sparseness[j] = work.residual[j] * work.residual[j] / work.variance[j]
    squares = 0.0
    for j in range(len(work.residual)):
        sparseness = work.sparseness[j]
        squares += float(sparseness) ** 2 * (sparseness > model.sparse_from[j])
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
def fit_relevance(model: Model, sparseness: Doubles) -> None:
    """Fit each column's mixture to a window's sparseness, (columns, rows)."""
    for j in range(len(sparseness)):
        # Unclipped, a few outliers would take the sparse component for themselves.
        column = sparseness[j]
        for i in range(len(column)):
            column[i] = min(column[i], 9.0)
        model.sparse_from[j] = min(sparse_from(fit_mixture(column, 3)), _ALWAYS_SPARSE)
