"""Lessons: a taught fault stays flagged, and a false alarm does not return."""

import numpy as np
import pytest

from benchmarks.accuracy.streams import in_file_order
from streamdet import Detector
from streamdet.core.commands import MAX_LESSONS, Unteach
from streamdet.errors import UsageError
from tests.agents.encoders import messages
from tests.engine.metrics import FAULT, fleet
from tests.engine.partitions import Run


def noise(count, width=4, seed=0):
    return np.random.default_rng(seed).normal(size=(count, width))


def records(rows, start=0, **more):
    named = (dict(zip("abcd", row, strict=True)) for row in rows.tolist())
    return [{"ts": 1.8e9 + 60 * n, **row, **more} for n, row in enumerate(named, start)]


def trained(**settings):
    (detector := Detector(**settings)).process(noise(3000))
    return detector


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["shuttle", "musk", "optdigits"])
@pytest.mark.usefixtures("data_folder")
def test_twenty_faults_are_enough(name, seed):
    stream = in_file_order(name)
    order = np.random.default_rng(seed).permutation(len(stream.rows))
    rows, is_fault, half = stream.rows[order], stream.anomalous[order], len(order) // 2
    (detector := Detector()).process(rows[:half])
    detector.teach(rows[:half][is_fault[:half]][-20:], "fault")
    flagged, is_fault = detector.process(rows[half:]).outlier, is_fault[half:]
    assert flagged[is_fault].mean() >= 0.9
    assert flagged[~is_fault].mean() <= 0.005


def test_a_taught_fault_stays_flagged_however_often_it_comes():
    rows = noise(20_000, seed=1)
    rows[::3, 0] += 10
    rows[10_000:, 0] = noise(10_000, 1)[:, 0] + 10
    is_fault = rows[:, 0] > 5
    detector = trained()
    lesson = detector.teach([[10, 0, 0, 0]], "fault")
    result = detector.process(rows, explain=True)
    assert result.outlier[is_fault].mean() > 0.99 and result.outlier[~is_fault].mean() < 0.005
    assert result.alerts[-1].lesson == lesson and result.alerts[-1].why[0].field == "x0"
    assert result.alerts[-1].summary.endswith(f"like the fault that was taught as {lesson}")
    assert result.incidents[-1].status == "open"
    assert trained().process(rows).outlier[-1000:].mean() < 0.01


@pytest.mark.parametrize("size", [7, 12, -300])
def test_a_false_alarm_does_not_return_and_other_faults_do(size):
    rows, detector = noise(4000, seed=1), trained()
    rows[100::100, 0] += size
    rows[1050, 1] = rows[2000, 1] = 15
    rows[2550, 0], rows[3550, 0] = -2 * size, 3 * size
    lesson = detector.teach([[size, 0.3, -1, 0]], "normal")
    result = detector.process(rows, explain=True)
    flagged = set(np.flatnonzero(result.outlier).tolist())
    assert {1050, 2000, 2550, 3550} <= flagged
    assert flagged.intersection(range(100, 4000, 100)) == {2000}
    assert all(i.source["row"] % 100 or i.fields == ["x1"] for i in result.incidents if not i.end)
    detector.unteach(lesson)
    assert detector.lessons() == {} and detector.process([[size, 0, 0, 0]]).outlier[0]


def test_a_broken_relation_can_be_taught():
    def related(count, seed):
        rows = noise(count, 3, seed)
        rows[:, 1] = rows[:, 0] + rows[:, 1] / 20
        return rows

    (detector := Detector()).process(related(4000, 0))
    assert detector.process([[1, -1, 0]]).outlier[0]
    detector.teach([[1, -1, 0]], "normal")
    assert detector.process([[1.02, -1.02, 0.5], [-1, 1, 0]]).outlier.tolist() == [False, True]


def test_a_lesson_with_a_key_holds_for_that_entity_alone(tmp_path):
    (detector := Detector()).process(noise(4000), keys=["a", "b"] * 2000)
    detector.teach([[12, 0, 0, 0]], "normal", keys=["a"])
    detector.teach([[0, 12, 0, 0]], "normal")
    detector.save(tmp_path / "saved")
    rows, keys = [[12, 0, 0, 0]] * 2 + [[0, 12, 0, 0]] * 2, ["a", "b"] * 2
    for one in detector, Detector.load(tmp_path / "saved"):
        assert one.process(rows, keys=keys).outlier.tolist() == [False, True, False, False]


@pytest.mark.parametrize("label", ["normal", "fault"])
def test_vectors_can_be_taught(label):
    rng, names = np.random.default_rng(0), [f"emb{n}" for n in range(64)]
    topics = rng.normal(size=(7, 64))

    def about(which):
        return topics[which] + rng.normal(size=(len(which), 64)) / 3

    (detector := Detector(fields=names)).process(about(rng.integers(5, size=3000)))
    detector.teach(about([5]), label)
    which = np.append(rng.integers(6, size=3000), 6)
    flagged = detector.process(about(which)).outlier
    assert flagged[which == 5].mean() == (label == "fault") and flagged[-1]
    assert flagged[which < 5].mean() < 0.005


def test_what_cannot_be_taught_is_refused():
    young, detector = Detector(), trained()
    young.process(noise(10))
    for wrong, rows, label, cause in [
        (Detector(), noise(1), "fault", "no rows"),
        (young, noise(1), "fault", "warming up"),
        (detector, noise(1), "odd", "'normal' or 'fault'"),
        (detector, noise(1, 3), "fault", "4 fields"),
        (detector, noise(2000), "fault", f"limit of {MAX_LESSONS} lessons"),
    ]:
        with pytest.raises(UsageError, match=cause):
            wrong.teach(rows, label)
    assert detector.lessons() == {}


@pytest.mark.parametrize(("shift", "seen"), [(4, 60), (8, 6), (40, 6), (40, 60)])
def test_an_open_incident_becomes_the_new_normal(shift, seen):
    rows = noise(4000)
    rows[2000:, 0] += shift
    rows[2000 + seen + 30, 1] = rows[3500, 0] = -30
    run = Run().feed(records(rows[: 2000 + seen]))
    (incident,) = run.opened
    run.teach(incident, "normal")
    assert [(i.id, i.resolution) for i in run.incidents[1:]] == [(incident.id, "adopted")]
    run.feed(records(rows[2000 + seen :], 2000 + seen))
    later = {offset for offset in run.flagged if offset >= 2000 + seen}
    assert {2030 + seen, 3500} <= later and len(later) < 12
    assert {i.source["offset"] for i in run.opened[1:]} <= {2030 + seen, 3500}


def test_a_spike_in_a_counter_is_taught_from_its_alert():
    def with_spikes(readings):
        extra = 0
        for n, (name, labels, value, time_s) in enumerate(readings):
            extra += 10**8 * (n // 16 % 100 == 99 and n % 16 == 3)
            is_ours = name == "net" and labels["host"] == "a"
            yield name, labels, {k: v + extra * is_ours for k, v in value.items()}, time_s

    values = messages("prometheus", with_spikes(fleet(FAULT[0])))
    run = Run().feed(values[:4200])
    alert = max(run.alerts, key=lambda alert: alert.score)
    assert alert.key == 'net_bytes_total{host="a"}'
    before = len(run.alerts)
    run.teach(alert, "normal").feed(values[4200:7000], 500, True)
    assert [a for a in run.alerts[before:] if a.key == alert.key and a.score > 1.5] == []
    run.obey(Unteach(0, alert.id)).feed(values[7000:])
    assert max(run.alerts[before:], key=lambda alert: alert.score).key == alert.key


@pytest.mark.parametrize("label", ["normal", "fault"])
def test_a_category_is_taught_from_its_alert(label):
    rows = [row | {"mode": "eco"} for row in records(noise(9000))]
    for n in (5000, 6000, *range(7000, 9000, 2)):
        rows[n]["mode"] = "boost"
    rows[6500]["mode"], settings = "melt", {"input": {"categories": ["mode"]}}
    run = Run().feed(rows[:5500], **settings)
    run.teach(next(a for a in run.alerts if a.source["offset"] == 5000), label)
    run.feed(rows[5500:], **settings)
    assert [6000 in run.flagged, 8998 in run.flagged] == [label == "fault"] * 2
    assert 6500 in run.flagged


def test_lessons_survive_cuts_restores_and_a_new_field():
    rows = noise(3000)
    rows[1000::50, 0] += 14
    later = records(rows[1100:1500], 1100) + records(rows[1500:], 1500, e=1.5)
    runs = []
    for size, restoring in (10_000, False), (77, True):
        run = Run().feed(records(rows[:1100]))
        run.teach(next(a for a in run.alerts if a.source["offset"] == 1000), "fault")
        runs.append(run.feed(later, size, restoring))
    assert runs[0].output == runs[1].output
    taught = {a.source["offset"] for a in runs[0].alerts if a.lesson == "t/0/1000/0"}
    assert taught == set(range(1100, 3000, 50))
