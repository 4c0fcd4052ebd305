import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from streamdet.ingest.files.chunks import Labels
from streamdet.offline.backtest.quality import QualityTally
from streamdet.offline.backtest.truth import Truth


def tally(scores, anomalous, parts):
    counted = QualityTally()
    for rows in np.array_split(np.arange(len(scores)), parts):
        counted.add(scores[rows], scores[rows] > 1, anomalous[rows])
    return counted


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 8), st.booleans()), max_size=40), st.integers(1, 4))
def test_figures_agree_with_scikit_learn_ties_included(records, parts):
    quarters, anomalous = map(np.array, zip((0, True), (6, False), *records, strict=True))
    scores = quarters / 4
    quality = tally(scores, anomalous, parts).result()
    assert quality.roc_auc == pytest.approx(metrics.roc_auc_score(anomalous, scores))
    assert quality.average_precision == pytest.approx(
        metrics.average_precision_score(anomalous, scores)
    )
    assert quality.precision == pytest.approx(metrics.precision_score(anomalous, scores > 1))
    assert quality.recall == pytest.approx(metrics.recall_score(anomalous, scores > 1))


def test_a_long_stream_is_measured_closely_in_bounded_memory():
    random = np.random.default_rng(0)
    anomalous = random.random(1_000_000) < 0.01
    scores = random.lognormal(anomalous - 1.0, 0.4)
    counted = tally(scores, anomalous, 50)
    quality = counted.result()
    assert quality.roc_auc == pytest.approx(metrics.roc_auc_score(anomalous, scores), abs=1e-5)
    expected = metrics.average_precision_score(anomalous, scores)
    assert quality.average_precision == pytest.approx(expected, abs=1e-4)
    assert sum(map(len, counted._scores)) < 100_000


def test_a_record_without_a_score_ranks_lowest_and_is_not_flagged():
    scores, anomalous = np.array([np.nan, np.nan, 0, 2]), np.array([True, False, False, True])
    quality = tally(scores, anomalous, 2).result()
    assert (quality.records, quality.unscored, quality.unscored_anomalies) == (4, 2, 1)
    assert (quality.recall, quality.precision) == (0.5, 1)
    assert quality.roc_auc == metrics.roc_auc_score(anomalous, [-1, -1, 0, 2])


def test_one_class_has_no_ranking():
    quality = tally(np.array([0.5, 0.7]), np.array([False, False]), 1).result()
    assert (quality.records, quality.anomalies) == (2, 0)
    assert quality.roc_auc is quality.precision is quality.recall is None


def test_which_labels_are_anomalies():
    labels = Labels.of([0, "0.0", False, "Normal.", 1, "neptune", True, None, -1])
    known, anomalous = Truth().judge(labels)
    assert np.flatnonzero(~known).tolist() == [7]
    assert np.flatnonzero(anomalous).tolist() == [4, 5, 6, 8]
    known, anomalous = Truth(["1.0", ""]).judge(Labels.of([1, -1, None]))
    assert (known.all(), anomalous.tolist()) == (True, [False, True, False])
