"""Voronoi neighbour density over k-means centres (Sun and He, 2016)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from streamdet.core.records import Floats, Ints
from streamdet.detection.centres.kmeans import kmeans
from streamdet.methods.diagram import neighbour_pairs
from streamdet.methods.neighbours import distinct_rows
from streamdet.methods.tables import prepare, whole_number

_LLOYD_ITERATIONS = 100
_BLOCK_VALUES = 2**20


def voronoi_density(points: ArrayLike) -> Floats:
    """Vd (n,): each point's mean distance to its Voronoi neighbours. Outliers have the largest.

    The diagram is exact for points that span up to four dimensions, and the Gabriel graph above.
    Copies of a point share its cell, and a lone point has 0. A missing value counts as its
    field's median; a point with an infinity has an infinite Vd and is nobody's neighbour.

    >>> voronoi_density([[0], [1], [3], [10]])
    array([1. , 1.5, 4.5, 7. ])
    """
    table = prepare(points)
    first, which = distinct_rows(table.points)
    sites, means = table.points[first], np.zeros(len(first))
    if len(sites) > 1:
        offset = np.abs(table.middle[np.ptp(sites, axis=0) > 0]).max() / table.unit
        means = _mean_lengths(sites, neighbour_pairs(sites, offset))
    density = np.full(len(table.usable), np.inf)
    with np.errstate(over="ignore"):
        density[table.usable] = means[which] * table.unit
    return density


def _mean_lengths(sites: Floats, pairs: Ints) -> Floats:
    blocks = np.array_split(pairs, 1 + len(pairs) * sites.shape[1] // _BLOCK_VALUES)
    lengths = [np.linalg.norm(sites[ends[:, 0]] - sites[ends[:, 1]], axis=1) for ends in blocks]
    ends = pairs.ravel()
    return np.bincount(ends, np.repeat(np.concatenate(lengths), 2)) / np.bincount(ends)


@dataclass(frozen=True, slots=True)
class VoronoiOutliers:
    rows: Ints
    """The member rows of the outlying centres, most outlying first."""
    outlying: Ints
    """Those centres, by falling Vd."""
    centres: Floats
    """(centres, d): all that were kept, window after window."""
    members: Ints
    """(centres,): the rows that each stands for."""
    density: Floats
    """(centres,): Vd."""
    centre_of: Ints
    """(n,): each row's centre."""


def voronoi_outliers(
    rows: ArrayLike, k: int = 100, *, window: int = 1_000, top: int = 10, seed: int = 0
) -> VoronoiOutliers:
    """The paper's procedure: k-means on each `window` of rows, then Vd over all the centres.

    A centre with more members than the average of its window is ruled out, and the `top` of the
    others are outlying. A short last window gets fewer centres, in proportion. A row with an
    infinity is a centre of its own.
    """
    k, window = whole_number("k", k), whole_number("window", window)
    top, seed = whole_number("top", top), whole_number("seed", seed, 0)
    table = prepare(rows)
    extremes = np.asarray(rows, np.float64)[~table.usable]
    centre_of, usable = np.empty(len(table.usable), np.int64), np.flatnonzero(table.usable)
    centre_of[~table.usable] = np.arange(len(extremes))
    centres, crowded, kept = [extremes], [np.zeros(len(extremes), bool)], len(extremes)
    window = min(window, len(usable)) or 1
    for start in range(0, len(usable), window):
        points = table.points[start : start + window]
        share = min(-(-k * len(points) // window), len(points))
        found, labels = kmeans(points, share, seed ^ start, _LLOYD_ITERATIONS)
        used, labels, counts = np.unique(labels, return_inverse=True, return_counts=True)
        centres.append(table.middle + found[used] * table.unit)
        crowded.append(counts > counts.mean())
        centre_of[usable[start : start + window]] = kept + labels
        kept += len(used)

    all_centres = np.vstack(centres)
    density = voronoi_density(all_centres)
    ranked = np.argsort(-density, kind="stable")
    outlying = ranked[~np.concatenate(crowded)[ranked]][:top]
    rank = np.full(kept, kept)
    rank[outlying] = np.arange(len(outlying))
    members = np.bincount(centre_of, minlength=kept)
    reported = np.argsort(rank[centre_of], kind="stable")[: members[outlying].sum()]
    return VoronoiOutliers(reported, outlying, all_centres, members, density, centre_of)
