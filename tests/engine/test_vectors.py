"""A wide vector, such as an embedding, is judged as one thing."""

import re
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamdet import Detector
from streamdet.config.job import Settings
from streamdet.core.records import Batch, Fields, Origin
from streamdet.detection.runtime.vector_names import find_vectors
from streamdet.engine.engine import Engine
from streamdet.errors import UsageError
from tests.engine.timelines import judge

WIDTH = 256
NAMES = [f"embedding.{place}" for place in range(WIDTH)]


def texts(count, seed=51, topics=12):
    """Unit vectors around a few topics, and each one's topic."""
    random = np.random.default_rng(seed)
    topic = random.integers(topics, size=count)
    rows = random.normal(size=(topics, WIDTH))[topic] + random.normal(size=(count, WIDTH))
    return rows / np.linalg.norm(rows, axis=1, keepdims=True), topic


@pytest.mark.parametrize(
    ("pattern", "count", "is_vector"),
    [
        ("x{}", 384, True),
        ("{}", 384, True),
        ("dim_{}", 384, True),
        ("data.values.{}", 384, True),
        ("text_embedding.{}", 64, True),
        ("Vec[{}]", 64, True),
        ("x{}", 166, False),
        ("readings.{}", 128, False),
        ("sensor_{}", 400, False),
        ("embedding.{}", 8, False),
    ],
)
def test_names_tell_a_vector_from_many_fields(pattern, count, is_vector):
    names = [pattern.format(place) for place in range(count)]
    assert bool(find_vectors([*names, "latency"], ["latency"])) == is_vector
    assert find_vectors(names, [names[3]]) == ()


def test_an_off_topic_text_is_explained_beside_ordinary_fields():
    (rows, topic), random = texts(4_000), np.random.default_rng(0)
    rows[3_000] = 0.5 * rows[3_000] + texts(1, seed=1)[0][0]
    table = np.c_[random.normal(20, 1, 4_000), rows, random.normal(size=4_000)]
    table[3_500, 0] = 90
    engine = Engine(Settings(), Fields(("ms", *NAMES, "other")), Origin("texts", 2))
    result = engine.process(Batch(table, 100 + np.arange(4_000)))
    alerts = {alert.source["offset"] - 100: alert for alert in result.alerts}
    assert len(alerts) <= 16
    assert alerts[3_500].summary.startswith("ms is 90, usually 17")
    (reason,) = alerts[3_000].why
    assert (reason.field, reason.expected) == ("embedding", 1)
    assert reason.usual[0] < 1 < reason.usual[1] < reason.value
    assert topic[reason.nearest["offset"] - 100] == topic[3_000]
    assert re.fullmatch(r"embedding is unlike .* like texts/2/\d+/0", alerts[3_000].summary)
    assert alerts[3_000].score == alerts[3_000].scores["vector"]


def test_one_bad_component_is_named_whatever_its_unit():
    random = np.random.default_rng(52)
    units = np.geomspace(0.1, 1e5, 400)
    rows = units * (50 + random.normal(size=(3_000, 400)))
    rows[5, 7], rows[2_500, 120] = 4e9, units[120] * 64
    alert = next(alert for alert in judge(rows).alerts if alert.source["row"] == 2_500)
    assert alert.why[0].field == "x120"
    assert alert.why[0].expected == pytest.approx(50 * units[120], rel=0.01)


def test_a_new_topic_that_takes_over_is_one_incident_and_then_normal():
    result = judge(np.r_[texts(4_000)[0], texts(8_000, seed=2)[0]])
    opened, ended = result.incidents
    assert 4_000 <= opened.source["row"] < 4_020
    assert (ended.resolution, ended.fields) == ("adopted", ["vector"])
    assert result.outlier[4_000:6_000].all()
    assert result.outlier[7_000:].mean() < 0.003


@pytest.mark.parametrize(("share", "is_normal"), [(0.015, False), (0.06, True)])
def test_a_small_topic_stays_flagged_and_a_larger_one_becomes_normal(share, is_normal):
    rows, spam = texts(12_000)[0], np.random.default_rng(53).random(12_000) < share
    spam[:2_000] = False
    rows[spam] = texts(spam.sum(), seed=3, topics=1)[0]
    flagged = judge(rows).outlier[8_000:][spam[8_000:]].mean()
    assert flagged < 0.05 if is_normal else flagged > 0.95


def test_entities_share_a_codebook_from_their_first_record():
    rows = texts(4_000)[0]
    rows[3_000] = texts(1, seed=1)[0][0]
    detector = Detector()
    result = detector.process(rows, keys=np.arange(4_000))
    assert result.outlier[3_000]
    assert result.outlier.sum() <= 16
    assert detector.census().state_bytes < 4_000 * 10_000


def test_batches_and_a_saved_detector_change_nothing(tmp_path):
    rows, detector, parts = texts(2_000)[0], Detector(), []
    rows[1_500] *= -1
    for start, end in pairwise([0, 1, 40, 64, 65, 700, 701, 2_000]):
        parts.append(detector.process(rows[start:end], explain=True))
        detector.save(tmp_path / "d")
        detector = Detector.load(tmp_path / "d")
    whole = judge(rows)
    np.testing.assert_array_equal(np.concatenate([part.score for part in parts]), whole.score)
    assert [alert for part in parts for alert in part.alerts] == whole.alerts != []
    frozen = Detector(model=tmp_path / "d", frozen=True).process(rows[1_499:1_501])
    assert frozen.outlier.tolist() == [False, True]


def test_a_later_rule_for_a_component_is_refused():
    engine = Engine(Settings(), Fields(tuple(NAMES)))
    ruled = Settings(detector={"rules": {NAMES[0]: {"direction": "up"}}})
    with pytest.raises(UsageError, match="part of a vector"):
        Engine.restore(engine.to_parts(), ruled)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.floats(), st.integers(0, 300), st.integers(1, 200), st.sampled_from([1, 100, WIDTH]))
def test_odd_values_do_no_lasting_harm(odd, start, length, width):
    rows = texts(8_000)[0]
    rows[start : start + length, :width], rows[-1] = odd, texts(1, seed=1)[0][0]
    engine = Engine(Settings(), Fields(tuple(NAMES)))
    result = engine.process(Batch(rows, np.arange(8_000)))
    assert np.isfinite(result.score[64:]).all()
    assert result.outlier[6_000:].mean() < 0.01
    assert result.outlier[-1]
    assert Engine.restore(engine.to_parts(), Settings()).to_bytes() == engine.to_bytes()
