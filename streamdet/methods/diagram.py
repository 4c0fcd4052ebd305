"""Which points' Voronoi cells share a face."""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.spatial import ConvexHull, KDTree, QhullError

from streamdet.core.records import Bools, Floats, Ints
from streamdet.detection.centres.distance import distances
from streamdet.detection.runtime.jit import kernel
from streamdet.detection.views.voronoi import share_a_face
from streamdet.methods.neighbours import local_sets

EXACT_DIMENSIONS = 4
"""The exact diagram's size grows exponentially with the dimension."""
ALL_PAIRS_POINTS = 2_048
"""Gabriel's test on all pairs takes cubic time, so larger sets try only near ones."""
NEAR_CANDIDATES = 64
_ROUNDING = float(np.finfo(np.float64).eps)


def neighbour_pairs(points: Floats, offset: float = 0.0) -> Ints:
    """(pairs, 2), each pair once, for two or more distinct points.

    `offset` is the size of whatever was subtracted from them, which says how they were rounded.
    """
    flat = _in_own_dimensions(points, offset)
    if flat is None:
        pairs = _gabriel_pairs(points)
    elif flat.shape[1] == 1:
        order = np.argsort(flat[:, 0])
        pairs = np.column_stack([order[:-1], order[1:]])
    else:
        pairs = _delaunay_pairs(flat)
    return _pairs_from(np.unique(_pair_codes(pairs, len(points))), len(points))


def _pair_codes(pairs: NDArray[np.integer], count: int) -> Ints:
    first, second = pairs[..., 0].astype(np.int64), pairs[..., 1]
    return np.minimum(first, second) * count + np.maximum(first, second)  # type: ignore[no-any-return]


def _pairs_from(codes: Ints, count: int) -> Ints:
    return np.column_stack(np.divmod(codes, count))


def _in_own_dimensions(points: Floats, offset: float) -> Floats | None:
    """The points within the line, plane or space that they span, if it has few dimensions."""
    moved = points - points[np.linalg.norm(points, axis=1).argmin()]
    lengths = np.linalg.norm(moved, axis=1)
    typical = np.partition(lengths, len(lengths) // 2)[len(lengths) // 2]
    # A far outlier is pulled in, or beside it the other points would seem to lie on a line.
    pulled_in = moved / np.maximum(lengths, typical)[:, None]
    noise = 8 * _ROUNDING * (1 + offset / typical)
    # A few rows that already span many dimensions spare the work on all of them.
    for rows in (pulled_in[: 4 * EXACT_DIMENSIONS], pulled_in):
        axes = _axes(rows, noise)
        if len(axes) > EXACT_DIMENSIONS:
            return None
    return (moved if len(axes) == points.shape[1] else moved @ axes.T) / typical  # type: ignore[no-any-return]


def _axes(vectors: Floats, noise: float) -> Floats:
    """The directions in which the vectors reach farther than their rounding."""
    _, sizes, axes = np.linalg.svd(vectors, full_matrices=False)
    return axes[: max(np.count_nonzero(sizes > noise * np.sqrt(vectors.size)), 1)]


def _delaunay_pairs(points: Floats) -> Ints:
    """Projected onto a sphere, neighbours are the edges of the hull; the pole is infinity.

    On the usual paraboloid, one far outlier leaves the other points no precision.
    """
    squares = np.einsum("ij,ij->i", points, points)[:, None]
    sphere = np.hstack([2 * points, squares - 1]) / (squares + 1)
    axes = _axes(sphere - sphere[0], 64 * _ROUNDING)
    if len(axes) == points.shape[1]:  # all on one circle or sphere, as unit vectors are
        sphere = sphere @ axes.T
    else:
        sphere = np.vstack([sphere, np.eye(sphere.shape[1])[-1]])
    try:
        pairs = _hull_edges(sphere)
    except QhullError:
        pairs = _hull_edges(sphere, "QJ")  # Qhull's own cure: shake the points until it can tell
    pairs = np.compress(pairs.max(axis=1) < len(points), pairs, axis=0)
    # Qhull leaves out points that it cannot tell from others.
    left_out = np.flatnonzero(np.bincount(pairs.ravel(), minlength=len(points)) == 0)
    if len(left_out) == 0:
        return pairs
    _, sets = KDTree(points).query(points[left_out], min(NEAR_CANDIDATES + 1, len(points)))
    return np.vstack([pairs, _near_gabriel_pairs(points, left_out, np.asarray(sets))])


def _hull_edges(points: Floats, options: str = "Q12") -> Ints:
    hull, (count, dimensions) = ConvexHull(points, qhull_options=options), points.shape
    corners = np.array(list(combinations(range(dimensions), 2)))
    codes = np.column_stack([_pair_codes(hull.simplices[:, pair], count) for pair in corners])
    edges = np.unique(codes)
    normals = hull.equations[:, :-1]
    # Qhull cuts a facet with many corners, as on a grid, into simplices of one normal. The cuts
    # join cells that only touch, and the normals around one span less than around a true edge.
    cut = np.zeros(len(normals), bool)
    for side in hull.neighbors.T:
        cut |= (normals[side] == normals).all(axis=1)
    if cut.any():
        doubtful = np.unique(codes[cut])
        simplex, corner = np.nonzero(np.isin(codes, doubtful))
        edge = np.searchsorted(doubtful, codes[simplex, corner])
        around = sparse.csr_array((np.ones(len(edge)), (edge, simplex)), (len(doubtful), len(cut)))
        products = (normals[:, :, None] * normals[:, None]).reshape(len(normals), -1)
        spans = np.asarray(around @ products).reshape(-1, dimensions, dimensions)
        ranks = np.linalg.matrix_rank(spans, hermitian=True, rtol=1e-14)
        edges = np.setdiff1d(edges, doubtful[ranks < dimensions - 1], assume_unique=True)
    return _pairs_from(edges, count)


def _gabriel_pairs(points: Floats) -> Ints:
    if len(points) <= ALL_PAIRS_POINTS:
        return np.argwhere(_gabriel(points, len(points)))
    sets = local_sets(points, NEAR_CANDIDATES + 1)
    return _near_gabriel_pairs(points, np.arange(len(points)), sets)


def _near_gabriel_pairs(points: Floats, owners: Ints, sets: Ints) -> Ints:
    """Whatever comes between a point and a near one is nearer still, so its set suffices."""
    found = []
    for owner, members in zip(owners, sets, strict=True):
        ordered = np.append(owner, members[members != owner])
        found.append(ordered[_gabriel(points[ordered], 1)[0]])
    return np.column_stack([np.repeat(owners, list(map(len, found))), np.concatenate(found)])


def _gabriel(points: Floats, owners: int) -> Bools:
    """(owners, n): the neighbours of the first points."""
    apart, touching = np.empty((len(points),) * 2), np.zeros((owners, len(points)), bool)
    _test_pairs(points, np.ascontiguousarray(points.T), apart, touching)
    # The nearest point is always a neighbour, though rounding may hide it from a far outlier.
    touching[np.arange(owners), apart[:owners].argmin(axis=1)] = True
    return touching


@kernel
def _test_pairs(points: Floats, columns: Floats, apart: Floats, touching: Bools) -> None:
    for i in range(len(points)):
        distances(points[i], columns, apart[i])
        apart[i, i] = np.inf
    for i in range(len(touching)):
        for other in range(i + 1, len(points)):
            # A third point on the ball's very surface, as on a grid, also parts the two.
            touching[i, other] = share_a_face(apart[i], apart[other], apart[i, other] * (1 + 1e-12))
