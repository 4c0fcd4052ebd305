"""Batch boundaries and saving change nothing; damaged state is refused."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamdet import Detector
from streamdet.core.records import Batch, Fields
from streamdet.engine.engine import Engine
from streamdet.errors import IncompatibleStateError, SnapshotError
from tests.state.streams import FIELDS, LENGTH, eventful, job


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 1000),
    cuts=st.lists(st.integers(0, LENGTH), max_size=12),
    key=st.sampled_from([None, "device"]),
)
def test_any_cuts_and_restores_give_the_same_bits(seed, cuts, key):
    cut = eventful(seed)
    undisturbed = Engine(job(key), FIELDS, memory_bytes=250_000)
    whole = undisturbed.process(cut(0, LENGTH))
    engine, parts, pieces = Engine(job(key), FIELDS, memory_bytes=250_000), {}, []
    edges = [0, *sorted(cuts), LENGTH]
    for turn in range(len(edges) - 1):
        pieces.append(engine.process(cut(edges[turn], edges[turn + 1])))
        if turn % 2:
            parts |= engine.take_changes()
            engine = Engine.restore(parts, job(key))
    np.testing.assert_array_equal(np.concatenate([p.score for p in pieces]), whole.score)
    assert repr([alert for piece in pieces for alert in piece.alerts]) == repr(whole.alerts)
    assert [incident for piece in pieces for incident in piece.incidents] == whole.incidents
    assert {i.type for i in whole.incidents} >= {"outliers", "stuck", "silent" if key else "stuck"}
    assert undisturbed.pool.models["seasonal_fields"].any()
    assert engine.to_bytes() == undisturbed.to_bytes()


def test_a_silent_replay_reaches_the_same_state():
    loud, silent = Engine(job(), FIELDS), Engine(job(), FIELDS)
    assert loud.process(eventful(0)(0, LENGTH)).alerts
    assert not silent.process(eventful(0)(0, LENGTH), explain=False).alerts
    assert loud.census().ready
    assert loud.to_bytes() == silent.to_bytes()


def test_only_changed_models_are_written():
    engine = Engine(job(lags=0, rules={}), Fields(("a",)))
    keys = [*"xyz" * 8, *(f"once-{n}" for n in range(40))]
    engine.process(Batch(np.ones((64, 1)), np.arange(64), keys=keys))
    assert len(engine.take_changes()) == 1 + 4 + 3
    assert set(engine.take_changes()) == {"head"}
    engine.process(Batch(np.ones((1, 1)), np.arange(1), keys=["y"]))
    assert set(engine.take_changes()) == {"head", "model/0", "model/2"}
    engine.process(Batch(np.ones((1, 1)), np.arange(1), keys=["once-20"]))
    assert set(engine.take_changes()) == {"head", "model/0", "young/1"}


def test_the_state_does_not_grow_with_the_stream():
    detector, random = Detector(), np.random.default_rng(0)
    sizes = []
    for _ in range(3):
        detector.process(random.normal(size=(100_000, 4)))
        sizes.append(detector.census())
    assert sizes[0] == sizes[2]


@pytest.fixture
def parts():
    engine = Engine(job(), FIELDS)
    engine.process(eventful(0)(0, 1_000))
    return engine.take_changes()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda part: part[:-1], "truncated"),
        (lambda part: part[:7], "truncated"),
        (lambda part: part + b"\0", "altered"),
        (lambda part: part[:40] + bytes([part[40] ^ 1]) + part[41:], "altered"),
        (lambda part: part[:4] + b"\3" + part[5:], "version 3"),
    ],
)
@pytest.mark.parametrize("name", ["head", "model/1"])
def test_a_damaged_part_is_refused(parts, name, damage, cause):
    with pytest.raises(SnapshotError, match=cause):
        Engine.restore(parts | {name: damage(parts[name])}, job())


def test_missing_and_stale_parts_are_refused(parts):
    engine = Engine.restore(parts, job())
    engine.process(eventful(0)(1_000, 2_000))
    with pytest.raises(SnapshotError, match="different snapshots"):
        Engine.restore(parts | engine.take_changes() | {"model/1": parts["model/1"]}, job())
    del parts["model/2"]
    with pytest.raises(SnapshotError, match="model/2 is missing"):
        Engine.restore(parts, job())


@pytest.mark.parametrize(
    "change", [{"key": None}, {"method": "voronoi"}, {"lags": 2}, {"max_centres": 8}, {"rules": {}}]
)
def test_settings_that_models_cannot_survive_are_refused(parts, change):
    with pytest.raises(IncompatibleStateError, match=f"{next(iter(change))}.*streamdet reset"):
        Engine.restore(parts, job(**change))


def test_a_new_alert_rate_applies_at_once():
    plain, fields = job(None, lags=0, rules={}), Fields(("a", "b"))
    rows = np.random.default_rng(0).normal(size=(20_300, 2))
    engine = Engine(plain, fields)
    engine.process(Batch(rows[:20_000], np.arange(20_000)))
    eager = Engine.restore(engine.take_changes(), job(None, lags=0, rules={}, alert_rate=0.1))
    assert 0.04 < eager.process(Batch(rows[20_000:], np.arange(300))).outlier.mean() < 0.2


def test_a_detector_goes_on_from_its_file(tmp_path):
    rows, keys = np.random.default_rng(0).normal(size=(3_000, 3)), np.arange(3_000) % 4
    rows[2_500] = 30
    detector = Detector(method="codebook", alert_rate=0.01, fields=["a", "b", "c"])
    detector.process(rows[:2_000], keys=keys[:2_000])
    detector.save(tmp_path / "model")
    first, second = (
        d.process(rows[2_000:], keys=keys[2_000:], explain=True)
        for d in (detector, Detector.load(tmp_path / "model"))
    )
    np.testing.assert_array_equal(first.score, second.score)
    assert first.alerts == second.alerts != []
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    detector = Detector()
    detector.process([[1.0]])
    (tmp_path / "model").write_bytes(b"old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(ValueError, match="No space left"):
        detector.save(tmp_path / "model")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_a_detector_saved_during_an_incident_serves_as_a_model(tmp_path):
    rows = np.random.default_rng(0).normal(size=(4_000, 2))
    rows[1_950:2_000] += 30
    detector = Detector()
    assert detector.process(rows[:2_000]).incidents[-1].status == "open"
    detector.save(tmp_path / "model")
    started = Detector(model=tmp_path / "model")
    result = started.process(rows[2_000:])
    assert np.isfinite(result.score).all()
    assert (result.incidents, started.census().open_incidents) == ([], 0)
