import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.stats import norm

from streamdet.errors import UsageError
from streamdet.methods.neighbours import local_sets
from streamdet.methods.subspace import EM_ITERATIONS, subspace_scores


def shifted(count=600, width=12):
    rows = np.random.default_rng(0).normal(size=(count, width))
    rows[:10, :3] += 8
    return rows


def brute_force(rows, neighbours):
    sparseness = rows[cdist(rows, rows).argsort()[:, : neighbours + 1]].var(axis=1)
    relevant = np.column_stack([likelier_sparse(field) for field in sparseness.T])
    return (sparseness * relevant / sparseness.mean(axis=0)).sum(axis=1), relevant


def likelier_sparse(values):
    shares = np.array([values <= values.mean(), values > values.mean()], float)
    for _ in range(EM_ITERATIONS):
        means = shares @ values / shares.sum(axis=1)
        squares = (shares * (values - means[:, None]) ** 2).sum(axis=1)
        deviations = np.sqrt(squares / shares.sum(axis=1) + 1e-6 * values.var())
        shares = shares.mean(axis=1)[:, None] * norm.pdf(
            values, means[:, None], deviations[:, None]
        )
        shares /= shares.sum(axis=0)
    likelier = (shares[means.argmax()] > 0.5) & (values > means.min())
    return values >= values[likelier].min(initial=np.inf)


@pytest.mark.parametrize(("width", "neighbours"), [(3, 10), (12, 40), (50, 40)])
def test_matches_brute_force(width, neighbours):
    rows = shifted(width=width)
    score, relevant = brute_force(rows, neighbours)
    result = subspace_scores(rows, neighbours)
    agree = (result.relevant == relevant).all(axis=1)
    assert agree.mean() > 0.99  # EM may stop a step apart
    assert result.score[agree] == pytest.approx(score[agree])


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.sampled_from([1, 7, 513, 700]),
    st.sampled_from([1, 5, 6, 19]),
    st.integers(1, 45),
    st.sampled_from(["plain", "copies", "far clusters", "vast", "minute"]),
)
def test_local_sets_are_exact(count, width, size, kind):
    random, size = np.random.default_rng(size), min(size, count)
    points = random.normal(size=(count, width))
    points = {
        "plain": points,
        "copies": points.round()[random.integers(0, 1 + count // 60, count)],
        "far clusters": points + 1e7 * random.integers(0, 2, (count, 1)),
        "vast": points * 1e25,
        "minute": points * 1e-22,
    }[kind]
    sets, apart = local_sets(points, size), cdist(points, points)
    assert np.all(np.diff(np.sort(sets)) > 0)
    found = np.sort(np.take_along_axis(apart, sets, 1))
    np.testing.assert_allclose(found, np.sort(apart)[:, :size], rtol=1e-12)


def test_names_the_disturbed_fields():
    result = subspace_scores(shifted())
    assert set(np.argsort(-result.score)[:10]) == set(range(10))
    assert result.relevant[:10, :3].all()
    assert not result.relevant[10:, :3].any()


@pytest.mark.parametrize(("scale", "offset"), [(1e-200, 0), (1e200, 0), (1, 1e9)])
def test_units_and_offsets_change_nothing(scale, offset):
    moved = subspace_scores(shifted() * scale + offset)
    assert moved.score == pytest.approx(subspace_scores(shifted()).score, 1e-4)


def test_constant_and_empty_fields_are_never_relevant():
    rows = shifted()
    result = subspace_scores(np.column_stack([rows, np.full((600, 2), [0.1, np.nan])]))
    assert not result.relevant[:, -2:].any()
    assert result.score == pytest.approx(subspace_scores(rows).score)


def test_gaps_and_infinities():
    rows = shifted()
    rows[3, 0], rows[598, 5], rows[599, 6] = np.nan, -np.inf, 1e300
    result = subspace_scores(rows)
    assert result.score[598:].tolist() == [np.inf] * 2
    assert np.argwhere(result.relevant[598:]).tolist() == [[0, 5], [1, 6]]
    assert result.relevant[3, :3].tolist() == [False, True, True]
    assert result.score[:598] == pytest.approx(subspace_scores(rows[:598]).score, 0.01)


@pytest.mark.parametrize("count", [0, 1, 2, 41])
def test_rows_that_all_share_one_local_set_score_zero(count):
    result = subspace_scores(shifted()[:count])
    assert result.score.tolist() == [0] * count
    assert result.relevant.shape == (count, 12)


def test_memory_is_far_below_a_matrix_of_distances():
    subspace_scores(shifted())
    rows = shifted(6000)
    tracemalloc.start()
    subspace_scores(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6000**2


@pytest.mark.parametrize("neighbours", [0, -1, 2.5])
def test_refuses_a_wrong_count(neighbours):
    with pytest.raises(UsageError, match="neighbours must be"):
        subspace_scores(shifted(), neighbours)
