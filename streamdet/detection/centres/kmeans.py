"""k-means: k-means++ seeding, then Lloyd's iterations."""

import numpy as np

from streamdet.detection.centres.distance import distances
from streamdet.detection.runtime.arrays import Integers, Reals, copy_into, total
from streamdet.detection.runtime.hashing import uniform
from streamdet.detection.runtime.jit import kernel, routine


@kernel
def kmeans(points: Reals, k: int, seed: int, iterations: int) -> tuple[Reals, Integers]:
    """Centres (at most k, d) and each point's centre. Duplicates may leave fewer than k."""
    centres = _spread_seeds(points, k, seed)
    return centres, lloyd(points, centres, iterations)


@kernel
def lloyd(points: Reals, centres: Reals, iterations: int) -> Integers:
    """Move `centres` in place to the means of their points, and return each point's centre.

    Stops early when no point changes sides. A centre with no points stays where it is.
    """
    columns = transposed(points)
    labels = np.full(len(points), -1, np.int64)
    for _ in range(iterations):
        if _assign(columns, centres, labels) == 0:
            break
        _move_to_means(points, labels, centres)
    return labels


@routine
def transposed(rows: Reals) -> Reals:
    columns = np.empty((rows.shape[1], rows.shape[0]), rows.dtype)
    for i in range(rows.shape[0]):
        for j in range(rows.shape[1]):
            columns[j, i] = rows[i, j]
    return columns


@routine
def _spread_seeds(points: Reals, k: int, seed: int) -> Reals:
    """Each seed is a point, drawn in proportion to its squared distance from the earlier ones."""
    columns = transposed(points)
    centres = np.empty((k, points.shape[1]), points.dtype)
    odds = np.ones(len(points), points.dtype)
    latest = np.empty(len(points), points.dtype)
    for c in range(k):
        remaining = total(odds) * (1 - uniform(seed, c))
        if remaining == 0:
            return centres[:c]
        chosen = 0
        for i in range(len(points)):
            if remaining > 0 and odds[i] > 0:
                chosen = i
            remaining -= odds[i]
        copy_into(centres[c], points[chosen])
        distances(centres[c], columns, latest)
        for i in range(len(points)):
            odds[i] = latest[i] if c == 0 or latest[i] < odds[i] else odds[i]
    return centres


@routine
def _assign(columns: Reals, centres: Reals, labels: Integers) -> int:
    """Label each point with its nearest centre, and count the changes."""
    closest = np.full(len(labels), np.inf, columns.dtype)
    latest = np.empty(len(labels), columns.dtype)
    fresh = np.zeros(len(labels), np.int32)
    for c in range(len(centres)):
        distances(centres[c], columns, latest)
        for i in range(len(labels)):
            nearer = latest[i] < closest[i]
            fresh[i] = c if nearer else fresh[i]
            closest[i] = latest[i] if nearer else closest[i]
    changes = 0
    for i in range(len(labels)):
        changes += labels[i] != fresh[i]
        labels[i] = fresh[i]
    return changes


@routine
def _move_to_means(points: Reals, labels: Integers, centres: Reals) -> None:
    sums = np.zeros(centres.shape, centres.dtype)
    counts = np.zeros(len(centres), np.int64)
    for i in range(len(points)):
        counts[labels[i]] += 1
        point, cell_sum = points[i], sums[labels[i]]
        for j in range(len(point)):
            cell_sum[j] += point[j]
    for c in range(len(centres)):
        if counts[c]:
            for j in range(centres.shape[1]):
                centres[c, j] = sums[c, j] / counts[c]
