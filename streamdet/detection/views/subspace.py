"""The subspace view: how sparse a record's cell becomes in its relevant columns (Fan and Zhang).

A record's local set is its cell. Its sparseness in a column is its squared residual over the
cell's variance there, and a mixture per column says from where that counts as sparse.
"""

import math

from streamdet.detection import tuning
from streamdet.detection.centres.scaling import LARGEST_VARIANCE
from streamdet.detection.centres.store import Store
from streamdet.detection.runtime.arrays import Doubles, Singles, clamp, largest, single, total
from streamdet.detection.runtime.declarations import learned
from streamdet.detection.runtime.jit import inlined, routine
from streamdet.detection.views.mixture import fit_mixture, sparse_from
from streamdet.detection.work import Work


class Subspaces(Store):
    pooled_variance: Singles = learned("columns", low=0, high=LARGEST_VARIANCE, fill=1)
    radius: Singles = learned("cells", low=0, high=tuning.RADII[1])
    """A cell's variance relative to the pooled one."""
    column_weights: Singles = learned("columns", low=0, high=1e3, fill=1)
    """1 or more for a column with Gaussian residuals, and less the heavier their tail."""
    weight_lift: float = learned(low=0, high=1e18)
    """Gives the column with the lightest tail full weight."""
    sparse_from: Singles = learned("columns", fill=tuning.ALWAYS_SPARSE)
    """The sparseness from which a column belongs to a record's relevant subspace."""


@inlined
def local_variance(model: Subspaces, work: Work, cell: int) -> None:
    """The cell's own variances, drawn towards the pooled ones while it has few members."""
    members = model.members[cell]
    own = (
        single(tuning.OWN_VARIANCE_SHARE)
        * members
        / (members + single(tuning.OWN_VARIANCE_MEMBERS))
    )
    pooled = (single(1) - own) * model.radius[cell]
    variances = model.variances[cell]
    for j in range(len(variances)):
        variance = own * variances[j] + pooled * model.pooled_variance[j]
        work.variance[j] = variance + model.least_variance[j]


@inlined
def relevant_sparseness(model: Subspaces, work: Work) -> float:
    """The 2-norm of the sparseness over the relevant subspace, so that one column can lead."""
    lift = single(model.weight_lift)
    for j in range(len(work.residual)):
        sparseness = work.residual[j] * work.residual[j] / work.variance[j]
        weight = min(lift * model.column_weights[j], single(1)) * single(
            sparseness > model.sparse_from[j]
        )
        work.sparseness[j] = weight * sparseness
    squares = 0.0
    for j in range(len(work.residual)):
        squares += float(work.sparseness[j]) ** 2
    return math.sqrt(squares)


@inlined
def add_member(model: Subspaces, work: Work, cell: int) -> None:
    """Move the cell's variances towards the record's residuals, clipped so outliers add little."""
    model.members[cell] += 1
    gain = single(1) / model.members[cell]
    variances = model.variances[cell]
    for j in range(len(variances)):
        limit = max(single(tuning.CLIPPED_SPARSENESS) * work.variance[j], single(0.25))
        square = min(work.residual[j] * work.residual[j], limit)
        square = square if work.present[j] else work.variance[j]
        variances[j] += gain * (square - variances[j])


@routine
def pool_variances(model: Subspaces) -> None:
    """Set each column's variance over all cells, and each cell's radius relative to those."""
    count, pooled = model.centre_count, model.pooled_variance
    members = total(model.members)
    if members == 0:  # a new normal's first window may hold only a small group
        return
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
        model.radius[c] = clamp(own * ratio + 1 - own, tuning.RADII[0], tuning.RADII[1])


@routine
def fit_column_weights(model: Subspaces, sparseness: Doubles, gain: float) -> None:
    """Weigh down the columns whose highest sparseness in a window, (columns, rows), is as a rule
    far above a Gaussian's. Their ordinary peaks would hide a fault in any other column."""
    for j in range(len(sparseness)):
        highest = clamp(sparseness[j, largest(sparseness[j])], 4.0, 1e4)
        # To the fourth, as tails differ far more at the alert rate than within one window.
        change = (tuning.GAUSSIAN_PEAK / highest) ** 4 / model.column_weights[j]
        # A column is trusted again more slowly than it is doubted.
        model.column_weights[j] *= change ** (min(gain, 0.08) * (0.3 if change > 1 else 1.0))
    model.weight_lift = max(1 / model.column_weights[largest(model.column_weights)], 1.0)


@routine
def fit_relevance(model: Subspaces, sparseness: Doubles) -> None:
    """Fit each column's mixture to a window's sparseness, (columns, rows)."""
    for j in range(len(sparseness)):
        # Unclipped, a few outliers would take the sparse component for themselves.
        column = sparseness[j]
        for i in range(len(column)):
            column[i] = min(column[i], 9.0)
        model.sparse_from[j] = min(sparse_from(fit_mixture(column, 3)), tuning.ALWAYS_SPARSE)
