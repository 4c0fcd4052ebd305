import json

import numpy as np
import pytest

from streamdet import Detector


@pytest.fixture
def model(streamdet, plant, tmp_path):
    normal = plant.write(tmp_path / "normal.csv", plant.rows(3_000, 0)[0])
    ran = streamdet("train", normal, "--out", tmp_path / "plant.model")
    assert ran.code == 0
    assert "32 codewords of 4 fields by LBG on 2,000 records, and calibrated on 1,000" in ran.out
    return tmp_path / "plant.model"


def lasting_fault(plant):
    """A faulty first row, 499 normal ones, and then the fault for good."""
    rows, _ = plant.rows(6_000, 1)
    rows[0] += plant.fault
    rows[500:] += plant.fault
    return rows


def check_alerts(rows, model, frozen, flagged):
    expected = Detector(model=model, frozen=frozen).process(rows).outlier
    assert flagged == np.flatnonzero(expected).tolist()
    assert expected[0] and expected[1:500].sum() <= 3 and expected[500:700].all()
    assert expected[-1_000:].all() if frozen else expected[-1_000:].mean() < 0.01


@pytest.mark.parametrize("frozen", [True, False])
def test_a_backtest_alerts_from_the_first_record(streamdet, plant, model, tmp_path, frozen):
    rows, config = lasting_fault(plant), tmp_path / "job.yaml"
    config.write_text(json.dumps({"detector": {"model": str(model), "frozen": frozen}}))
    live = plant.write(tmp_path / "live.csv", rows, unknown_to_the_model=rows[::-1, 0])
    alerts = streamdet("backtest", live, "-c", config).lines()
    assert alerts[0]["why"][0]["field"] == "volts"
    check_alerts(rows, model, frozen, [alert["source"]["row"] for alert in alerts])


@pytest.mark.parametrize("frozen", [True, False])
def test_a_worker_alerts_from_the_first_record(job, plant, model, frozen):
    rows = lasting_fault(plant)
    messages = [json.dumps(dict(zip(plant.names, row, strict=True))) for row in rows.tolist()]
    job.flags |= {"detector.model": str(model), "detector.frozen": frozen}
    job.flags |= {"detector.alert_rate": 0.001, "input.time": "none"}
    job.send(messages[:1])
    job.run()
    assert [alert["why"][0]["field"] for alert in job.output("alerts")] == ["volts"]
    job.send(messages[1:])
    job.run()
    check_alerts(rows, model, frozen, [a["source"]["offset"] for a in job.output("alerts")])


@pytest.mark.parametrize("names", [(0, 1), ("normal", "surge")])
def test_known_faults_do_not_become_normal(streamdet, plant, tmp_path, names):
    rows, faulty = plant.rows(4_000, 0)[0], np.arange(4_000) % 5 < 2
    rows[faulty] += plant.fault
    file = plant.write(tmp_path / "all.csv", rows, state=np.take(names, faulty))
    ran = streamdet("train", file, "--out", tmp_path / "m", "--label", "state")
    assert f"Left out as faults: 1,600 records labelled '{names[1]}'" in ran.out
    assert "100% of the faults" in ran.out
    assert Detector(model=tmp_path / "m", frozen=True).process(rows[faulty]).outlier.all()


def test_classes_drive_lvq3(streamdet, plant, tmp_path):
    rows, modes = plant.rows(3_000, 0)
    file = plant.write(tmp_path / "modes.csv", rows, mode=np.take(["idle", "run\x1b"], modes))
    ran = streamdet("train", file, "--out", tmp_path / "m", "--label", "mode", "--size", 6)
    assert "6 codewords of 4 fields by LBG and LVQ3" in ran.out
    assert "\x1b" not in ran.out
    fresh = plant.rows(5_000, 1)[0]
    assert Detector(model=tmp_path / "m", frozen=True).process(fresh).outlier.mean() < 0.003


@pytest.mark.parametrize(
    ("count", "arguments", "message"),
    [
        (50, [], "needs 96 normal records"),
        (0, [], "no "),
        (200, ["--label", "absent"], "absent"),
        (200, ["--normal", "0"], "--label"),
        (200, ["--label", "state", "--normal", "fine"], "No record is labelled normal"),
        (200, ["--label", "state", "--size", 2], "4 classes"),
        (200, ["--label", "temp"], "200 different labels"),
        (200, ["--out", "rows.csv"], "already an input"),
        (200, ["--out", "absent/m"], "Cannot write"),
    ],
)
def test_mistakes_are_explained(streamdet, plant, tmp_path, monkeypatch, count, arguments, message):
    monkeypatch.chdir(tmp_path)
    plant.write(tmp_path / "rows.csv", plant.rows(count, 0)[0], state=np.arange(count) % 4)
    ran = streamdet("train", "rows.csv", "--out", "m", *arguments)
    assert ran.code == 2
    assert message in ran.err.splitlines()[-1]
    assert [path.name for path in tmp_path.iterdir()] == ["rows.csv"]


def test_a_key_is_said_to_share_one_model(streamdet, tmp_path):
    values = np.random.default_rng(0).normal(size=300)
    lines = [f"{'ab'[row % 2]},{value}\n" for row, value in enumerate(values)]
    (tmp_path / "in.csv").write_text("pump,v\n" + "".join(lines))
    ran = streamdet("train", tmp_path / "in.csv", "--out", tmp_path / "m", "--key", "pump")
    assert "One model serves every pump" in ran.out
