"""The array interface, and the alerts that it builds."""

import json
import re

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from benchmarks.accuracy.targets import CHECKS
from streamdet import Detector
from streamdet.config.job import Settings
from streamdet.core.records import Batch, Fields, Origin
from streamdet.engine.engine import Engine
from streamdet.errors import UsageError
from streamdet.service.terminal import printable
from streamdet.state import frame as framing


def strict_json(value):
    return json.loads(msgspec.json.encode(value), parse_constant=pytest.fail)


def test_an_alert_as_published():
    rows = np.random.default_rng(0).normal([64.5, 3], [0.5, 0.1], size=(2_000, 2))
    rows[-1, 0] = 96.2
    batch = Batch(rows, 900 + np.arange(2_000), np.full(2_000, 2), np.full(2_000, 1798859647.12))
    engine = Engine(Settings(), Fields(("temp_c", "bar")), Origin("sensors", 3))
    alert = strict_json(engine.process(batch).alerts[-1])
    scores, (reason,) = alert.pop("scores"), alert.pop("why")
    assert list(scores) == ["voronoi", "codebook", "subspace", "sequence"]
    assert reason == {
        "field": "temp_c",
        "value": 96.2,
        "expected": pytest.approx(64.5, abs=0.15),
        "usual": pytest.approx([63.35, 65.65], abs=0.2),
        "share": pytest.approx(1, abs=0.01),
    }
    assert alert == {
        "id": "sensors/3/2899/2",
        "time": "2027-01-02T03:14:07.120Z",
        "key": None,
        "score": max(scores.values()),
        "summary": f"temp_c is 96.2, usually {reason['usual'][0]:g} to {reason['usual'][1]:g}",
        "source": {"topic": "sensors", "partition": 3, "offset": 2899, "index": 2},
    }


def test_a_summary_shows_a_small_change_of_a_large_value():
    rows = np.random.default_rng(0).normal(1_700_000_000, 1, size=(1_000, 1))
    rows[-1] = 1_700_000_040
    summary = Detector().process(rows, explain=True).alerts[-1].summary
    shown, low, high = re.fullmatch(r"x0 is (\S+), usually (\S+) to (\S+)", summary).groups()
    assert shown == "1,700,000,040"
    band = [float(end.replace(",", "")) - 1_700_000_000 for end in (low, high)]
    assert band == pytest.approx([-2.3, 2.3], abs=0.5)


@pytest.mark.parametrize("shape", ["normal", "lognormal", "exponential", "poisson"])
def test_the_usual_band_holds_nearly_all_normal_values(shape):
    rows = getattr(np.random.default_rng(0), shape)(size=(20_000, 2)).astype(float)
    rows[-1, 0] = 5_000
    reason = Detector().process(rows, explain=True).alerts[-1].why[0]
    low, high = reason.usual
    assert 0.95 < ((low <= rows[:, 0]) & (rows[:, 0] <= high)).mean() < 0.999
    assert rows[:, 0].min() - 0.1 <= low <= reason.expected <= high


def test_a_broken_relation_names_its_fields():
    random = np.random.default_rng(0)
    rows = random.normal(size=(8_000, 10))
    rows[:, 7] = rows[:, 2] + random.normal(0, 0.03, 8_000)
    rows[-1, [2, 7]] = 0.6, -0.6
    why = Detector().process(rows, explain=True).alerts[-1].why
    assert {reason.field: reason.expected for reason in why} == pytest.approx(
        {"x2": -0.6, "x7": 0.6}, abs=0.1
    )


@settings(max_examples=60, deadline=None, derandomize=True)
@given(arrays(float, (150, 3), elements=st.floats()), arrays(float, 150), st.integers(0, 2))
def test_no_numbers_break_the_model_or_its_alerts(odd, times, lags):
    detector = Detector(lags=lags)
    result = detector.process(np.tile(odd, (3, 1)), np.tile(times, 3), explain=True)
    assert np.isfinite(result.score[64:]).all()
    assert len(result.alerts) == result.outlier.sum()
    assert all(alert["why"] for alert in strict_json(result.alerts))
    strict_json(result.incidents)
    assert np.isfinite(detector.process(np.random.default_rng(0).normal(size=(999, 3))).score).all()


def test_any_layout_and_spelling_of_time_gives_the_same_scores():
    rows = np.random.default_rng(0).normal(size=(3_000, 3)).astype(np.float32)
    seconds = 1_800_000_000 + np.arange(3_000)
    expected = Detector().process(rows.astype(float), seconds.astype(float)).score
    frozen = rows.astype(float)
    frozen.flags.writeable = False
    dates = seconds.astype("datetime64[s]")
    for values, times in [
        (rows, seconds * 1000),
        (np.asfortranarray(rows), dates),
        (rows.tolist(), dates.astype(str)),
        (frozen, dates.tolist()),
    ]:
        np.testing.assert_array_equal(Detector().process(values, times).score, expected)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda d: d.process([1.0, 2.0]), "shape"),
        (lambda d: d.process([[1.0]]), "1 fields, not 2"),
        (lambda d: d.process([["hot", 1]]), "table of numbers"),
        (lambda d: d.process([[1, 2]], times=[1, 2]), "2 times"),
        (lambda d: d.process([[1, 2]], keys=["a"]), "began without keys"),
        (lambda d: Detector(alert_rat=0.1), "did you mean alert_rate"),
        (lambda d: Detector(categories=["a"]), "numbers only"),
        (lambda d: Detector(key="a"), "pass keys="),
        (lambda d: d.process([[1, 2]] * 2, times=["foo", None]), "No time is readable"),
        (lambda d: Detector().process([[1]] * 3, keys="abc"), "one key for each row"),
        (lambda d: d.process({"a": 1}), r"use \[record\]"),
        (lambda d: Detector().process([{"a": 1, "id": "p"}]), "field id is not a number"),
        (lambda d: Detector().process([{"a": 1}, {"a": 1, "b": 2}]), "first record lacked b"),
        (lambda d: Detector(fields=["a"]).process([{"b": 1}]), "none of the fields a"),
        (lambda d: Detector(frozen=True), "needs a model file"),
        (lambda d: Detector.load("no-such-file"), "Cannot read"),
    ],
)
def test_misuse_is_named(call, cause):
    detector = Detector()
    assert len(detector.process(np.empty((0, 2))).score) == 0
    with pytest.raises(UsageError, match=cause):
        call(detector)


class Frame:
    """As much of a data frame as the detector uses."""

    def __init__(self, columns):
        self._columns, self.columns = columns, list(columns)

    def __getitem__(self, names):
        return Frame({name: self._columns[name] for name in names})

    def __array__(self, dtype=None, copy=None):
        return np.array(list(self._columns.values()), dtype).T


def test_dicts_and_frames_are_read_by_name():
    rows = np.random.default_rng(0).normal(size=(600, 2))
    rows[500, 1], rows[300, 0] = 30, np.nan
    expected = Detector(fields=["a", "m.b"]).process(rows, explain=True)
    records = [{"m": {"b": b}} if np.isnan(a) else {"a": a, "m": {"b": b}} for a, b in rows]
    frame = Frame({"id": ["p"] * 600, "m.b": rows[:, 1], "a": rows[:, 0]})
    for fields, given_rows in [
        (None, records),
        (["a", "m.b"], [{"id": "p", **record} for record in records]),
        (None, frame[["a", "m.b"]]),
        (["a", "m.b"], frame),
    ]:
        result = Detector(fields=fields).process(given_rows, explain=True)
        np.testing.assert_array_equal(result.score, expected.score)
        assert result.alerts == expected.alerts != []


def reloaded(detector, tmp_path):
    detector.save(tmp_path / "saved.sdet")
    return Detector.load(tmp_path / "saved.sdet")


def test_a_loaded_detector_knows_how_its_fields_were_named(tmp_path):
    by_name, listed = Detector(), Detector(fields=["a"])
    for detector in (by_name, listed):
        detector.process([{"a": 1}])
    with pytest.raises(UsageError, match="first record lacked b"):
        reloaded(by_name, tmp_path).process([{"a": 1, "b": 2}])
    with pytest.raises(UsageError, match="No time is readable"):
        reloaded(by_name, tmp_path).process([{"a": 1}], ["foo"])
    assert len(reloaded(listed, tmp_path).process([{"a": 1, "b": 2}]).score) == 1


@pytest.mark.parametrize("as_model", [False, True])
@pytest.mark.parametrize("form", ["dicts", "frame", "array"])
def test_a_state_with_categories_goes_on(tmp_path, form, as_model):
    rows = np.random.default_rng(0).normal(size=(3_000, 2))
    modes = ["eco"] * 2_999 + ["never seen"]
    fields, path = Fields(("a", "b"), ("mode",)), tmp_path / "state.sdet"
    engine = Engine(Settings(), fields)
    engine.process(Batch(rows[:2_900], np.arange(2_900), categories=(modes[:2_900],)))
    path.write_bytes(framing.pack(engine.to_parts()))
    detector = Detector(fields=["a", "b"], model=path) if as_model else Detector.load(path)
    if as_model:
        engine = Engine(Settings(), fields, trained=path.read_bytes())
    rows, modes = rows[2_900:], [None] * 100 if form == "array" else modes[2_900:]
    expected = engine.process(Batch(rows, np.arange(100), categories=(modes,)))
    given = {
        "dicts": [{"mode": m, "b": b, "a": a} for m, (a, b) in zip(modes, rows, strict=True)],
        "frame": Frame({"mode": modes, "b": rows[:, 1], "a": rows[:, 0]}),
        "array": rows,
    }
    np.testing.assert_array_equal(detector.process(given[form]).score, expected.score)
    assert expected.outlier[-1] == (form != "array")


def test_a_stray_time_is_missing_once_others_were_read():
    detector = Detector()
    for time in (None, "2027-01-02", "foo"):
        assert len(detector.process([[1.0]], [time]).score) == 1


def test_k_counts_beyond_its_default():
    rows = np.random.default_rng(0).normal(size=(1000, 4))
    usual, finer = (Detector(k=k).process(rows).score[-100:] for k in (16, 48))
    assert not np.array_equal(usual, finer)


def test_control_characters_stay_text():
    assert printable("pump\x1b[2J\n°C") == "pump\\x1b[2J\\n°C"


@pytest.mark.parametrize("check", CHECKS)
def test_accuracy_on_public_streams(data_folder, check):
    assert [figure for figure in check() if not figure.met] == []
