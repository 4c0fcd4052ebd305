"""The Voronoi view: a record's distance to the mass in and around its cell (Sun and He, 2016)."""

import numpy as np

from streamdet.detection import tuning
from streamdet.detection.centres.distance import distances
from streamdet.detection.centres.kmeans import transposed
from streamdet.detection.centres.store import Store
from streamdet.detection.runtime.arrays import Reals, Singles, single, smallest, total
from streamdet.detection.runtime.declarations import derived
from streamdet.detection.runtime.jit import inlined, routine
from streamdet.detection.work import Work


class Regions(Store):
    regions: Singles = derived("cells", "columns")
    """The mean of the mass around each cell, squashed."""
    region_variance: Singles = derived("cells")


@inlined
def share_a_face(from_first: Reals, from_second: Reals, between: float) -> bool:
    """Gabriel's test: no third centre lies in the ball whose diameter joins the two.

    The arrays hold squared distances to the centres. A pair that passes are Voronoi neighbours
    in any dimension, and the pairs that pass connect all centres.
    """
    inside = 0
    for other in range(len(from_first)):
        inside += from_first[other] + from_second[other] < between
    return inside == 0


@inlined
def region_distance(model: Regions, work: Work, cell: int, missing: int) -> float:
    """The mean squared distance from the record to the mass of its cell's region."""
    region = model.regions[cell]
    squared = single(0)
    for j in range(len(region)):
        difference = (work.squashed[j] - region[j]) * work.present[j]
        squared += difference * difference
    return float(squared + model.region_variance[cell] * (1 + missing / len(region)))


@routine
def map_regions(model: Regions) -> None:
    """Walk out from each cell through its Voronoi neighbours until they hold REGION_MASS.

    That region's mean and variance give the mean squared distance from any point to its mass.
    """
    count = model.centre_count
    centres = transposed(model.squashed)
    apart = np.empty((count, count), np.float32)
    for c in range(count):
        distances(centres[c], model.squashed, apart[c])
    closed = np.empty((count, count), np.float32)  # 0 between neighbours, else infinity
    for c in range(count):
        for other in range(c + 1):
            touching = share_a_face(apart[c], apart[other], apart[c, other])
            closed[c, other] = closed[other, c] = 0 if touching else np.inf

    mass = tuning.REGION_MASS * total(model.weights)
    taken = np.empty(count, np.float32)
    for cell in range(count):
        if model.barred[cell] == 0:
            _walk(cell, apart[cell], closed, model.weights, mass, taken)
            region = model.regions[cell]
            region[:] = 0
            variance = 0.0
            for c in range(count):
                if taken[c] > 0:
                    variance += taken[c] * apart[cell, c]
                    for j in range(len(region)):
                        region[j] += taken[c] * centres[c, j]
            for j in range(len(region)):
                variance -= (region[j] - centres[cell, j]) ** 2
            model.region_variance[cell] = max(variance, 0.0)


@routine
def _walk(
    cell: int, apart: Singles, closed: Singles, weights: Singles, mass: float, taken: Singles
) -> None:
    """Set `taken` to each centre's share of the region of `cell`."""
    frontier = np.full(len(apart), np.inf, np.float32)
    unvisited = apart.copy()
    taken[:] = 0
    wanted, reached = mass, cell
    for _ in range(len(apart)):
        taken[reached] = min(weights[reached], wanted) / mass
        wanted -= weights[reached]
        if wanted <= 0:
            return
        frontier[reached] = unvisited[reached] = np.inf
        borders = closed[reached]
        for c in range(len(frontier)):
            distance = unvisited[c] + borders[c]
            frontier[c] = distance if distance < frontier[c] else frontier[c]
        reached = smallest(frontier)
        if frontier[reached] == np.inf:
            return
