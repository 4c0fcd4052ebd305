from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog
from scipy.spatial import Delaunay
from scipy.spatial.distance import cdist

from streamdet.errors import UsageError
from streamdet.methods import diagram
from streamdet.methods.voronoi import voronoi_density, voronoi_outliers


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def mean_distance(points, touching):
    touching = touching | touching.T
    return (cdist(points, points) * touching).sum(axis=1) / touching.sum(axis=1)


def by_definition(points):
    """Cells share a face if some place is as near to both, and strictly farther from the rest."""
    count, width = points.shape
    squares, touching = (points**2).sum(axis=1), np.zeros((count, count), bool)
    for i, j in combinations(range(count), 2):
        rest = [k for k in range(count) if k not in (i, j)]
        margin = linprog(
            [0] * width + [-1],
            np.column_stack([2 * (points[rest] - points[i]), np.ones(len(rest))]),
            squares[rest] - squares[i],
            [[*2 * (points[j] - points[i]), 0]],
            [squares[j] - squares[i]],
            [(None, None)] * width + [(None, 1)],
        )
        touching[i, j] = -margin.fun > 1e-7
    return mean_distance(points, touching)


def gabriel(points):
    touching = np.zeros((len(points),) * 2, bool)
    for i, j in combinations(range(len(points)), 2):
        in_ball = ((points - points[i]) * (points - points[j])).sum(axis=1) <= 0
        touching[i, j] = in_ball.sum() == 2
    return touching | touching.T


@pytest.mark.parametrize("width", [1, 2, 3, 4])
@pytest.mark.parametrize("count", [3, 5, 12])
def test_matches_the_definition(count, width):
    points = normal(count, width)
    assert voronoi_density(points) == pytest.approx(by_definition(points))


@pytest.mark.parametrize("width", [2, 3, 4])
def test_ties_match_the_definition(width):
    lattice = np.unique(np.random.default_rng(width).integers(0, 3, (16, width)), axis=0) * 1.0
    assert voronoi_density(lattice) == pytest.approx(by_definition(lattice))
    on_sphere = normal(10, width)
    on_sphere /= np.linalg.norm(on_sphere, axis=1, keepdims=True)
    assert voronoi_density(on_sphere) == pytest.approx(by_definition(on_sphere))


@pytest.mark.parametrize("width", [2, 3, 4])
def test_matches_scipy(width):
    points = normal(400, width)
    touching = np.zeros((400, 400), bool)
    for corners in Delaunay(points).simplices:
        touching[np.ix_(corners, corners)] = True
    np.fill_diagonal(touching, False)
    assert voronoi_density(points) == pytest.approx(mean_distance(points, touching))


@pytest.mark.parametrize("width", [2, 3, 4, 5])
def test_cells_that_meet_at_a_corner_are_no_neighbours(width):
    grid = np.array(list(product(range(3), repeat=width))) * 0.1 + 5
    assert voronoi_density(grid) == pytest.approx(0.1)


@pytest.mark.parametrize("width", [5, 12, 200])
def test_is_the_gabriel_graph_in_many_dimensions(width):
    points = normal(60, width)
    assert voronoi_density(points) == pytest.approx(mean_distance(points, gabriel(points)))


def test_large_sets_keep_the_gabriel_pairs_that_are_near(monkeypatch):
    monkeypatch.setattr(diagram, "ALL_PAIRS_POINTS", 10)
    points = normal(150, 20)
    near = cdist(points, points).argsort().argsort() <= diagram.NEAR_CANDIDATES
    assert (gabriel(points) & ~(near | near.T)).any()
    assert voronoi_density(points) == pytest.approx(mean_distance(points, gabriel(points) & near))


@pytest.mark.parametrize("width", [1, 2, 3])
@pytest.mark.parametrize("offset", [0, 1e6])
def test_a_line_or_plane_within_a_larger_space_is_exact(width, offset):
    flat, axes = normal(50, width), np.linalg.qr(normal(9, width))[0]
    assert voronoi_density(flat @ axes.T + offset) == pytest.approx(voronoi_density(flat), 1e-5)


@pytest.mark.parametrize("width", [1, 2, 7])
@pytest.mark.parametrize(("scale", "offset"), [(1e-200, 0), (1e200, 0), (1, 1e9)])
def test_units_and_offsets_change_nothing(width, scale, offset):
    points = normal(80, width)
    moved = voronoi_density(points * scale + offset)
    assert moved / scale == pytest.approx(voronoi_density(points), abs=1e-5)


@pytest.mark.parametrize("width", [2, 3, 8])
@pytest.mark.parametrize("far", [1e4, 1e10, 1e20, 1e300, np.inf])
def test_a_far_outlier_leads_and_leaves_the_interior_alone(width, far):
    points = normal(300, width)
    density = voronoi_density(np.vstack([points, np.full(width, far)]))
    assert density.argmax() == 300
    assert np.isclose(density[:300], voronoi_density(points)).mean() > 0.9


def test_an_error_code_in_a_constant_field_spoils_no_other_point():
    points = np.column_stack([normal(50, 2), np.zeros(50)])
    points[0, 2] = 1e300
    assert voronoi_density(points) == pytest.approx([np.inf, *voronoi_density(points[1:])])


def test_copies_share_a_cell():
    points, chosen = normal(20, 2), np.arange(70) % 20
    assert voronoi_density(points[chosen]) == pytest.approx(voronoi_density(points)[chosen])
    assert voronoi_density([[0.0, 1], [-0.0, 1], [3, 5]]).tolist() == [5, 5, 5]


def test_very_few_points():
    assert voronoi_density(np.empty((0, 3))).shape == (0,)
    assert voronoi_density([[1, 2]]).tolist() == [0]
    assert voronoi_density(np.ones((4, 9))).tolist() == [0] * 4


def test_a_missing_value_is_its_fields_median():
    points = normal(22, 2)
    points[0, 1] = np.nan
    filled = np.where(np.isnan(points), np.nanmedian(points, axis=0), points)
    assert voronoi_density(points) == pytest.approx(voronoi_density(filled))


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.integers(1, 7), st.integers(2, 60), st.sampled_from([0, 1e-15, 1e-12, 1e-8]), st.data())
def test_nearly_degenerate_points_all_have_neighbours(width, count, jitter, data):
    random = np.random.default_rng(data.draw(st.integers(0, 999)))
    points = random.integers(0, 3, (count, width)) + jitter * random.normal(size=(count, width))
    apart = cdist(points, points)
    density = voronoi_density(points)
    assert np.all(density <= apart.max(axis=1) * (1 + 1e-9) + 1e-15)
    assert np.all(density > 0) or apart.max() == 0


def test_the_procedure_reports_the_members_of_outlying_centres():
    rows = normal(2500, 2)
    rows[[40, 1200, 1201, 2400]] = [30, 0], [0, -50], [0, -50.1], [np.inf, 0]
    found = voronoi_outliers(rows, k=30, top=3)
    assert found.rows.tolist() == [2400, 1200, 1201, 40]
    assert len(found.centres) == 1 + 30 + 30 + 15
    assert found.density == pytest.approx(voronoi_density(found.centres))
    for centre, (place, members) in enumerate(zip(found.centres, found.members, strict=True)):
        own = rows[found.centre_of == centre]
        assert len(own) == members
        assert own.mean(axis=0) == pytest.approx(place)


def test_the_procedure_rules_out_a_well_populated_centre():
    rows = np.vstack([normal(700, 2), np.full((299, 2), 100), [[-20, 0]]])
    found = voronoi_outliers(rows, k=20, top=1)
    assert found.members[found.density.argmax()] == 299
    assert found.rows.tolist() == [999]


def test_the_procedure_takes_few_rows():
    assert voronoi_outliers([[0], [1], [9]], top=1).rows.tolist() == [2]
    assert len(voronoi_outliers(np.empty((0, 2))).rows) == 0
    with pytest.raises(UsageError, match="k must be"):
        voronoi_outliers([[0]], k=0)
