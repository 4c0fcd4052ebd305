"""Files that release 0.1.0 wrote go on with their learning and their open incidents."""

from pathlib import Path

import numpy as np
import pytest

from streamdet import Detector
from streamdet.core.records import Batch, Fields
from streamdet.engine.engine import Engine
from streamdet.state import frame
from tests.state.streams import job

STORED = Path(__file__).with_name("stored")


def test_a_snapshot_of_format_version_1_opens_whole():
    """It holds two entities at levels 10 and 50 after 1,000 records each, with an open incident."""
    packed = (STORED / "snapshot-v1.sdet").read_bytes()
    engine = Engine.restore(frame.unpack(packed), job(rules={}))
    census = engine.census()
    assert (engine.fields, census.ready, census.open_incidents) == (
        Fields(("a", "b"), ("s",)),
        2,
        1,
    )
    assert np.average(engine.centre_map("fan").centres, 0) == pytest.approx([50, 50], abs=1)
    rows = np.random.default_rng(1).normal(10, 1, size=(200, 2))
    rows[150, 1] = 50
    outcome = engine.process(
        Batch(rows, np.arange(200), None, None, ["pump"] * 200, (["ok"] * 200,))
    )
    assert np.isfinite(outcome.score).all()
    assert outcome.outlier[150]
    assert outcome.outlier.sum() <= 4
    assert (outcome.incidents[0].key, outcome.incidents[0].resolution) == ("pump", "recovered")


def test_a_model_file_of_format_version_1_opens_whole():
    """It was trained on rows of N(10, 1) in the fields a and b."""
    rows = np.random.default_rng(1).normal(10, 1, size=(2_000, 2))
    rows[0, 1] = 25
    result = Detector(model=STORED / "trained-v1.sdet", frozen=True).process(rows, explain=True)
    assert result.alerts[0].summary.startswith("b is 25,")
    assert result.outlier.mean() < 0.005


def test_a_full_pool_keeps_every_entity_and_its_incident(tmp_path):
    """Pumps 0 to 2 are at 0, 20 and 40, pump 0 is in an incident, and pump 3 has just begun."""
    detector = Detector.load(STORED / "full-pool-v1.sdet")
    detector.save(tmp_path / "migrated")
    numbers = np.arange(600) % 4
    rows = np.random.default_rng(1).normal(size=(600, 2)) + 20 * numbers[:, None]
    rows[1, 1] = 0
    arguments = rows, 1_800_012_030 + 10 * np.arange(600), [f"pump-{n}" for n in numbers]
    result = detector.process(*arguments, explain=True)
    assert np.isfinite(result.score[numbers < 3]).all()
    assert (result.alerts[0].key, result.alerts[0].model) == ("pump-1", "own")
    (ended,) = (incident for incident in result.incidents if incident.key == "pump-0")
    assert (ended.id, ended.resolution, ended.fields) == ("incident/row/1158", "recovered", ["a"])
    assert (ended.start, ended.records) == ("2027-01-15T11:10:00.000Z", 20)
    assert (detector.census().ready, detector.census().evictions) == (4, 0)
    again = Detector.load(tmp_path / "migrated").process(*arguments)
    np.testing.assert_array_equal(again.score, result.score)


def test_the_first_snapshot_rewrites_every_part_and_names_come_with_records():
    parts = frame.unpack((STORED / "snapshot-v1.sdet").read_bytes())
    engine = Engine.restore(parts, job(rules={}))
    engine.process(Batch(np.full((1, 2), 50.0), np.arange(1), None, None, ["fan"], (["ok"],)))
    parts |= engine.take_changes()
    assert {frame.version_of(part) for part in parts.values()} == {frame.FORMAT_VERSION}
    assert list(Engine.restore(parts, job(rules={})).pool.names.values()) == ["fan"]


def test_a_model_whose_variances_overflowed_warms_up_again():
    """Entity 0 is sound, and the values of entity 1 decayed to zero."""
    rows, keys = np.random.default_rng(1).normal(size=(400, 1)), np.arange(400) % 2
    rows[[0, 399]] = 30
    detector = Detector.load(STORED / "overflowed-v1.sdet")
    assert (detector.census().ready, detector.census().warming) == (1, 1)
    assert detector.process(rows, keys=keys).outlier[[0, 399]].all()


def test_an_upgraded_model_learns_its_seasons_from_then_on():
    detector = Detector.load(STORED / "full-pool-v1.sdet")
    times = 1_800_014_400 + 300.0 * np.arange(6 * 288)
    rows = np.random.default_rng(1).normal(20, 1, size=(len(times), 2))
    rows[:, 0] += 12 * np.sin(2 * np.pi * np.arange(len(times)) / 288)
    rows[peak := 5 * 288 + 72, 0] = 20
    result = detector.process(rows, times, ["pump-1"] * len(times), explain=True)
    assert np.isfinite(result.score).all()
    (incident,) = (i for i in result.incidents if i.status == "open" and i.source["row"] > 2_200)
    assert incident.source["row"] == 1_203 + peak
    assert incident.why[0].expected == pytest.approx(32, abs=1.5)
