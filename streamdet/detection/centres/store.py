"""The bounded store of weighted centres: windows' centres join it, merge and decay."""

import numpy as np

from streamdet.detection import tuning
from streamdet.detection.centres.distance import add_distances, add_field_distances, distances
from streamdet.detection.centres.kmeans import kmeans, transposed
from streamdet.detection.centres.scaling import (
    FARTHEST,
    LARGEST_VARIANCE,
    Scales,
    squash,
    squash_into,
    unsquash,
)
from streamdet.detection.runtime.arrays import (
    Integers,
    Singles,
    clamp,
    copy_into,
    single,
    smallest,
    total,
)
from streamdet.detection.runtime.declarations import derived, learned
from streamdet.detection.runtime.jit import inlined, routine
from streamdet.detection.work import Work


class Store(Scales):
    centre_count: int = learned(high="cells")
    centres: Singles = learned("cells", "columns", low=-4 * FARTHEST, high=4 * FARTHEST)
    """In scaled units."""
    weights: Singles = learned("cells", low=0, high=1e9)
    variances: Singles = learned("cells", "columns", low=0, high=LARGEST_VARIANCE, fill=1)
    members: Singles = learned("cells", low=0, high=1e9)
    """The decayed count of records behind `variances`."""
    barred: Singles = derived("cells")
    """Infinity for a centre that is too light to be a record's cell, and otherwise 0."""
    squashed: Singles = derived("columns", "cells")
    """The centres again, laid out for searching."""


@inlined
def nearest_cell(model: Store, work: Work, missing: int) -> int:
    """The nearest centre that is not barred, by the values that the record has."""
    return nearest_centre(model, work, model.barred, missing)


@inlined
def nearest_centre(model: Store, work: Work, barred: Singles, missing: int) -> int:
    copy_into(work.distances, barred)
    if missing == 0:
        add_distances(work.squashed, model.squashed, work.distances)
    else:
        for j in range(len(work.squashed)):
            if work.present[j]:
                add_field_distances(work.squashed[j], model.squashed[j], work.distances)
    return smallest(work.distances)


@routine
def add_window(model: Store, scaled: Singles, squashed: Singles, k: int, seed: int) -> None:
    """Run k-means on a window's sample, add its centres, and merge until the store fits."""
    found, labels = kmeans(squashed, k, seed, tuning.LLOYD_ITERATIONS)
    kept, columns = model.centre_count, scaled.shape[1]
    count = kept + len(found)
    centres = np.zeros((count, columns), np.float32)
    variances = np.zeros((count, columns), np.float32)
    weights, members = np.zeros(count, np.float32), np.zeros(count, np.float32)
    for c in range(kept):
        copy_into(centres[c], model.centres[c])
        copy_into(variances[c], model.variances[c])
        weights[c], members[c] = model.weights[c], model.members[c]
    _scaled_means(found, labels, scaled, centres[kept:], weights[kept:])
    _merge(centres, variances, weights, members, len(model.weights))

    kept = 0
    for c in range(count):
        if weights[c] > 0:
            copy_into(model.centres[kept], centres[c])
            copy_into(model.variances[kept], variances[c])
            model.weights[kept], model.members[kept] = weights[c], members[c]
            kept += 1
    model.centre_count = kept
    for c in range(kept, len(model.weights)):
        model.weights[c] = model.members[c] = 0


@inlined
def restate_centres(model: Store, j: int, ratio: float, shift: float, stretch: float) -> None:
    """Follow a change of a column's scale."""
    for c in range(model.centre_count):
        model.centres[c, j] = clamp(model.centres[c, j] * ratio + shift, -FARTHEST, FARTHEST)
        model.variances[c, j] *= stretch * stretch


@routine
def index_centres(model: Store) -> None:
    """Lay the centres out for searching, and bar those that outliers alone could have made."""
    heaviest = single(0)
    for c in range(len(model.weights)):
        heaviest = max(heaviest, model.weights[c])
        for j in range(len(model.squashed)):
            model.squashed[j, c] = squash(model.centres[c, j])
    share = min(tuning.COUNTED_SHARE, 0.2 / len(model.weights))
    least = max(share * total(model.weights), tuning.COUNTED_ROWS)
    for c in range(len(model.weights)):
        model.barred[c] = 0 if model.weights[c] >= min(least, heaviest) else np.inf


@inlined
def _pull(value: float, centre: float) -> float:
    """A value's pull on a centre. Near values give the true mean, which keeps linear relations."""
    reach = single(tuning.PULL_REACH) + abs(centre)
    return clamp(value - centre, -reach, reach)  # type: ignore[no-any-return]


@routine
def _scaled_means(
    found: Singles, labels: Integers, scaled: Singles, centres: Singles, weights: Singles
) -> None:
    for c in range(len(found)):
        for j in range(found.shape[1]):
            found[c, j] = unsquash(found[c, j])
    for i in range(len(labels)):
        weights[labels[i]] += 1
        row, rough, pulls = scaled[i], found[labels[i]], centres[labels[i]]
        for j in range(len(row)):
            pulls[j] += _pull(row[j], rough[j])
    for c in range(len(found)):
        for j in range(found.shape[1]):
            centres[c, j] = found[c, j] + centres[c, j] / max(weights[c], single(1))


@routine
def _merge(
    centres: Singles, variances: Singles, weights: Singles, members: Singles, limit: int
) -> None:
    """Merge the pair that adds least distortion (Ward's cost) until `limit` have weight."""
    count = len(centres)
    squashed = np.empty_like(centres)
    alive = 0
    for c in range(count):
        squash_into(squashed[c], centres[c])
        alive += weights[c] > 0
    columns = transposed(squashed)
    costs = np.empty(count, np.float32)
    cheapest, partner = np.empty(count, np.float32), np.full(count, -1, np.int64)
    for _ in range(alive - limit):
        for c in range(count):
            if weights[c] == 0:
                cheapest[c] = np.inf
            elif partner[c] < 0:
                distances(squashed[c], columns, costs)
                for other in range(count):
                    cost = (
                        costs[other] * weights[c] * weights[other] / (weights[c] + weights[other])
                    )
                    costs[other] = cost if weights[other] > 0 else single(np.inf)
                costs[c] = np.inf
                partner[c] = smallest(costs)
                cheapest[c] = costs[partner[c]]
        light = smallest(cheapest)
        heavy = partner[light]
        if weights[light] > weights[heavy]:
            light, heavy = heavy, light
        weights[heavy] += weights[light]
        members[heavy] += members[light]
        moved = weights[light] / weights[heavy]
        stayed = members[light] / max(members[heavy], single(1e-6))
        for j in range(centres.shape[1]):
            centres[heavy, j] += moved * _pull(centres[light, j], centres[heavy, j])
            variances[heavy, j] += stayed * (variances[light, j] - variances[heavy, j])
            columns[j, heavy] = squashed[heavy, j] = squash(centres[heavy, j])
        weights[light] = 0
        # Under Ward's cost a merge brings no third centre nearer, so other partners stand.
        for c in range(count):
            if partner[c] == light or partner[c] == heavy or c == heavy:
                partner[c] = -1
