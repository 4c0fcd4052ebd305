"""The compiled views against plain NumPy and SciPy, on the arrays of a running model."""

import itertools

import numpy as np
import pytest
from scipy.spatial import Delaunay
from scipy.spatial.distance import cdist

from streamdet.config.job import Settings
from streamdet.core.records import Batch, Fields
from streamdet.detection.tuning import REGION_MASS
from streamdet.detection.work import CODEBOOK, SUBSPACE, VORONOI
from streamdet.engine.engine import Engine


def squash(scaled):
    grown = np.exp(np.arcsinh(scaled / 2) / 8)
    return 8 * (grown - 1 / grown)


def gabriel(points):
    apart = cdist(points, points, "sqeuclidean")
    pairs = itertools.combinations(range(len(points)), 2)
    return {(a, b) for a, b in pairs if not (apart[a] + apart[b] < apart[a, b]).any()}


def region(centres, weights, cell):
    edges, shares = gabriel(centres), np.zeros(len(centres))
    wanted, reached = REGION_MASS * weights.sum(), [cell]
    while True:
        shares[reached[-1]] = min(weights[reached[-1]], wanted - shares.sum())
        if shares.sum() >= wanted * (1 - 1e-9):
            return shares / wanted
        around = {c for edge in edges if set(edge) & set(reached) for c in edge} - set(reached)
        reached.append(min(around, key=lambda c: np.linalg.norm(centres[c] - centres[cell])))


@pytest.fixture(params=[2, 7, 40, 140])
def trial(request):
    """A model, a further record in its scaled units, that record's cell, and its measures."""
    fields, random = request.param, np.random.default_rng(request.param)
    modes, mixing = random.normal(0, 4, (3, fields)), random.normal(size=(fields, fields))
    rows = modes[random.integers(3, size=5_001)] + random.normal(size=(5_001, fields)) @ mixing
    rows[-1, 1] = np.nan if fields == 7 else rows[-1, 1] + 9
    engine = Engine(Settings(), Fields(tuple(map(str, range(fields)))))
    engine.process(Batch(rows[:-1], np.arange(5_000)))
    model = engine.pool.models[0].copy()
    engine.process(Batch(rows[-1:], np.arange(1)))
    scaled = (rows[-1] - model["middle"]) * model["inverse_scale"]
    apart = np.nansum((squash(scaled) - squash(model["centres"])) ** 2, axis=1)
    measures = engine.pool.work["measures"][0]
    return model, scaled, np.argmin(apart + model["barred"]), measures


def test_the_voronoi_measure(trial):
    model, scaled, cell, measures = trial
    centres = squash(model["centres"].astype(float))
    shares = region(centres, model["weights"].astype(float), cell)
    point = np.where(np.isnan(scaled), shares @ centres, squash(scaled))
    spread = shares @ ((centres - shares @ centres) ** 2).sum(axis=1)
    expected = shares @ ((centres - point) ** 2).sum(axis=1) + spread * np.isnan(scaled).mean()
    assert measures[VORONOI] ** 2 == pytest.approx(expected, rel=1e-3)
    if len(scaled) == 2:
        faces = {
            p for s in Delaunay(centres).simplices for p in itertools.combinations(sorted(s), 2)
        }
        assert gabriel(centres) <= faces


def test_the_codebook_measure(trial):
    model, scaled, cell, measures = trial
    residual, expected = scaled - model["centres"][cell], np.isnan(scaled).sum()
    run = len(scaled) if len(scaled) <= 128 else 32
    for first in range(0, len(scaled), run):
        part = residual[first : first + run]
        covariance = np.linalg.inv(
            model["precision"][first : first + run, : len(part)].astype(float)
        )
        learned = model["covariance"][first : first + run, : len(part)]
        np.testing.assert_allclose(covariance, learned, rtol=0.03, atol=0.01)
        has = ~np.isnan(part)
        expected += part[has] @ np.linalg.solve(covariance[has][:, has], part[has])
    assert measures[CODEBOOK] ** 2 == pytest.approx(expected / model["radius"][cell], rel=2e-3)


def test_the_subspace_measure(trial):
    model, scaled, cell, measures = trial
    own = 0.3 * model["members"][cell] / (model["members"][cell] + 32)
    pooled = model["radius"][cell] * model["pooled_variance"]
    variance = own * model["variances"][cell] + (1 - own) * pooled + model["least_variance"]
    sparseness = np.nan_to_num((scaled - model["centres"][cell]) ** 2 / variance)
    weights = np.minimum(model["column_weights"] / min(model["column_weights"].max(), 1), 1)
    relevant = (weights * sparseness)[sparseness > model["sparse_from"]]
    assert measures[SUBSPACE] ** 2 == pytest.approx(np.linalg.norm(relevant), rel=1e-3)


def test_the_store_finds_the_modes_and_their_weights():
    random = np.random.default_rng(0)
    modes, shares = np.array([[0, 0], [30, 0], [0, 30]]), [0.6, 0.3, 0.1]
    rows = modes[random.choice(3, 30_000, p=shares)] + random.normal(size=(30_000, 2))
    engine = Engine(Settings(), Fields(("a", "b")))
    engine.process(Batch(rows, np.arange(30_000)))
    found = engine.centre_map()
    apart = cdist(found.centres, modes)
    assert len(found.centres) == 32
    assert apart.min(axis=1).max() < 5
    masses = np.bincount(apart.argmin(axis=1), found.weights) / found.weights.sum()
    assert masses == pytest.approx(shares, abs=0.04)
