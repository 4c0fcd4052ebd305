import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.cluster.vq import kmeans2
from scipy.stats import norm

from streamdet.detection.centres.kmeans import kmeans, lloyd
from streamdet.detection.runtime.arrays import quantile
from streamdet.detection.runtime.hashing import NO_TEXT, hash_texts
from streamdet.detection.runtime.jit import kernel
from streamdet.detection.views.mixture import fit_mixture, sparse_from

quick = settings(deadline=None, derandomize=True)


@kernel
def compiled_quantile(values, share):
    return quantile(values, share)


@quick
@given(
    st.lists(st.floats(allow_nan=False) | st.sampled_from([0.0, 1.0]), min_size=1), st.floats(0, 1)
)
def test_quantile_agrees_with_sorting(values, share):
    rank = min(int(share * len(values)), len(values) - 1)
    assert compiled_quantile(np.array(values), share) == sorted(values)[rank]


@pytest.mark.parametrize("fields", [1, 4, 9])
def test_lloyd_agrees_with_scipy(fields):
    points = np.random.default_rng(fields).normal(size=(400, fields))
    expected, expected_labels = kmeans2(points, points[:6], iter=5, minit="matrix")
    centres = points[:6].copy()
    np.testing.assert_array_equal(lloyd(points, centres, 5), expected_labels)
    np.testing.assert_allclose(centres, expected)


def test_kmeans_makes_no_more_centres_than_distinct_points():
    points = np.repeat([[0.0, 1.0], [5.0, 5.0], [9.0, 0.0]], 20, axis=0)
    centres, labels = kmeans(points, 10, 0, 5)
    assert len(centres) == 3
    np.testing.assert_array_equal(centres[labels], points)


def test_the_mixture_finds_its_components_and_where_they_cross():
    random = np.random.default_rng(0)
    mixture = fit_mixture(np.r_[random.normal(1, 0.2, 9_000), random.normal(3, 0.5, 1_000)], 200)
    np.testing.assert_allclose(mixture, [[0.9, 1, 0.04], [0.1, 3, 0.25]], rtol=0.1)
    dense, sparse = mixture[:, 0] * norm.pdf(
        sparse_from(mixture), mixture[:, 1], mixture[:, 2] ** 0.5
    )
    assert dense == pytest.approx(sparse)


@quick
@given(st.lists(st.none() | st.text(st.characters(exclude_categories=()), max_size=5)))
def test_texts_hash_alike_only_when_equal(texts):
    hashes = hash_texts(texts).tolist()
    assert len(set(hashes)) == len({text or None for text in texts})
    assert hashes == [hash_texts([text])[0] if text else NO_TEXT for text in texts]
