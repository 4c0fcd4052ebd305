import csv
import gzip
import re
import sys
from importlib import metadata

import numpy as np
import pytest
from sklearn import metrics

from streamdet import Detector
from streamdet.core.outcomes import Incident
from streamdet.offline.backtest.keys import DistinctKeys
from streamdet.offline.backtest.summary import Summary

KEYED = ("--key", "device", "--time", "time", "--label", "fault")


def read_scores(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_alerts_scores_and_quality_are_those_of_the_detector(streamdet, fleet, tmp_path):
    ran = streamdet("backtest", fleet.path, *KEYED, "--scores", tmp_path / "scores.csv")
    expected = Detector().process(fleet.values, fleet.times_s, fleet.keys)
    alerts = ran.lines()
    assert ran.code == 0
    assert [alert["source"]["row"] for alert in alerts] == np.flatnonzero(expected.outlier).tolist()
    first = next(alert for alert in alerts if alert["source"] == {"row": 1500})
    assert (first["key"], first["why"][0]["field"]) == ("a", "temp")
    rows = read_scores(tmp_path / "scores.csv")
    np.testing.assert_array_equal([float(row["score"] or "nan") for row in rows], expected.score)
    assert rows[1500] | {"score": ""} == {
        "row": "1500",
        "score": "",
        "outlier": "1",
        "time": "2027-01-15T08:25:00.000Z",
        "key": "a",
        "label": "1",
    }
    roc_auc = metrics.roc_auc_score(fleet.labels, np.nan_to_num(expected.score, nan=-1))
    assert f"ROC-AUC {roc_auc:.4f}" in ran.err
    assert f"recall {metrics.recall_score(fleet.labels, expected.outlier):.4f}" in ran.err


def test_incidents_replace_alerts(streamdet, fleet):
    incidents = streamdet("backtest", fleet.path, *KEYED, "--incidents").lines()
    burst = [incident for incident in incidents if 3000 <= incident["source"]["row"] < 3200]
    assert [(incident["status"], incident["key"]) for incident in burst] == [("open", "a")]
    assert burst[0]["summary"].startswith(burst[0]["why"][0]["field"])


@pytest.mark.parametrize("flags", [(), ("--incidents",)])
def test_a_terminal_gets_a_table_in_which_keys_stay_text(flags, streamdet, make_fleet, monkeypatch):
    fleet = make_fleet(devices=("[red]\x1b[2Ja", "b"))
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "160")
    ran = streamdet("backtest", fleet.path, *KEYED, *flags)
    assert "[red]\\x1b[2Ja" in ran.out
    assert "\x1b[2J" not in ran.out + ran.err
    assert "Scored 4,000 records" in ran.out


def test_the_table_tells_each_type_of_incident(streamdet, make_shops, monkeypatch):
    path = make_shops(shops=("a", "b", "[red]\x1b[2Jc"), latency="[bold]ms")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "220")
    ran = streamdet("backtest", path, "--key", "shop", "--incidents")
    plain = re.sub(r"\x1b\[[\d;]*m", "", ran.out)
    lines = [" ".join(line.split()) for line in plain.splitlines()]
    stuck, silent, outliers = (line for line in lines if line.startswith("2027-03-07"))
    assert stuck.endswith("00:00:00 12 h b stuck 144 recovered [bold]ms is stuck at 41.25")
    assert r"6 h [red]\x1b[2Jc silent recovered [red]\x1b[2Jc has sent nothing since" in silent
    assert re.search(r"a outliers 12 \S+ recovered requests is .*, usually .* at 12:", outliers)
    assert "\x1b[2J" not in ran.out
    monkeypatch.setenv("COLUMNS", "80")
    narrow = streamdet("backtest", make_shops(), "--key", "shop", "--incidents").out
    assert "latency is stuck at 41.25" in narrow


def test_the_summary_counts_incidents_that_raise_no_alerts(streamdet, make_shops):
    alerts, incidents = (
        streamdet("backtest", make_shops(), "--key", "shop", *flags).err
        for flags in ((), ("--incidents",))
    )
    assert "3 incidents (1 of outliers, 1 stuck, 1 silent)." in alerts
    assert "--incidents lists them" in alerts
    assert "--incidents lists them" not in incidents


def test_many_outliers_crowd_out_no_other_type():
    def ended(name, kind, records, hours):
        times = "2027-03-01T00:00:00.000Z", f"2027-03-01T{hours:02}:00:00.000Z"
        return Incident(
            name, "resolved", "recovered", "k", *times, records, 0, [], "", [], {}, kind
        )

    incidents = [ended(str(records), "outliers", records, 1) for records in range(1, 30)]
    incidents += [ended("brief", "silent", 0, 1), ended("long", "silent", 0, 9)]
    summary = Summary()
    summary.incidents = {incident.id: incident for incident in incidents}
    assert [incident.id for incident in summary.gravest_incidents(3)] == ["28", "29", "long"]


def test_cells_of_the_scores_file_are_never_formulas_or_control_codes(streamdet, tmp_path):
    texts = ["=1+1", "+A1", "-A1", "@SUM(A1)", "a;=1", "b\n=1", "-7", "plain", "a\x1b[2J\x9b"]
    with (tmp_path / "in.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("k", "y", "v"), *((text, text, 1.5) for text in texts)])
    streamdet("backtest", file.name, "--key", "k", "--label", "y", "--scores", tmp_path / "s.csv")
    rows = read_scores(tmp_path / "s.csv")
    expected = ["'=1+1", "'+A1", "'-A1", "'@SUM(A1)", "a;'=1", "b\n'=1", "-7", "plain"]
    expected.append(r"a\x1b[2J\x9b")
    assert [row["key"] for row in rows] == [row["label"] for row in rows] == expected


def test_a_model_file_gives_the_fields_and_alerts_from_the_first_row(
    streamdet, tmp_path, monkeypatch
):
    detector = Detector()
    detector.process(np.random.default_rng(0).normal(size=(2000, 2)))
    detector.save(tmp_path / "model")
    monkeypatch.setenv("STREAMDET_DETECTOR__MODEL", str(tmp_path / "model"))
    (tmp_path / "in.csv").write_text("other,x1,x0\n1.5,30,0.1\n2.5,0.1,0.2\n")
    (alert,) = streamdet("backtest", tmp_path / "in.csv").lines()
    assert (alert["source"], alert["why"][0]["field"]) == ({"row": 0}, "x1")


def test_rejects_are_counted_and_named(streamdet, tmp_path):
    (tmp_path / "in.csv").write_text("v,w\n1.5,2\nbroken,1\n2.5,1\n")
    ran = streamdet("backtest", tmp_path / "in.csv")
    assert "Rejected 1 record:\n  row 1: The field v is not a number." in ran.err
    assert "too few records" in ran.err


def test_forgotten_options_are_pointed_out(streamdet, make_fleet):
    ran = streamdet("backtest", make_fleet(header="time,device,temp,flow,Anomaly").path)
    assert "Using time as the event time" in ran.err
    assert "Anomaly: 0 or 1 like a label (name it in --label" in ran.err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "Name a file"),
        (("fleet.csv", "--since", "1d"), "not both"),
        (("fleet.csv", "--label", "falt"), "did you mean fault"),
        (("fleet.csv", "--key", "kafka"), "no Kafka message keys"),
        (("fleet.csv", "--scores", "./fleet.csv"), "already an input"),
        (("fleet.csv", "--report", "absent/out.html"), "Cannot write"),
        (("words.jsonl",), "Every record in words.jsonl was rejected"),
    ],
)
def test_wrong_usage_is_one_sentence(arguments, cause, streamdet, fleet, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "words.jsonl").write_text('{"a": "x"}\n{"a": "y"}\n')
    ran = streamdet("backtest", *arguments)
    assert (ran.code, ran.out) == (2, "")
    assert cause in ran.err.splitlines()[-1]


def test_a_failure_leaves_earlier_output_alone(streamdet, tmp_path):
    (tmp_path / "scores.csv").write_text("precious")
    assert streamdet("backtest", tmp_path / "absent", "--scores", tmp_path / "scores.csv").code == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]


@pytest.mark.parametrize(
    ("pattern", "flags", "fields"),
    [
        ("nsl-kdd/*.gz", ("--label", "label", "--ignore", "difficulty"), 38),
        ("skab/*.csv", ("--time", "datetime", "--label", "anomaly", "--ignore", "changepoint"), 8),
        ("nab/*.csv", ("--time", "timestamp"), 1),
        ("mfeat/*.gz", ("--label", "0_2"), 216),
    ],
)
def test_public_files_run_as_they_are(pattern, flags, fields, streamdet, data_folder):
    paths = list(data_folder.glob(pattern))
    assert paths
    for path in paths:
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        ran = streamdet("backtest", path, *flags)
        assert f"Scoring {fields} field" in ran.err
        assert f"Scored {len(content.splitlines()) - 1:,} records" in ran.err


def test_a_key_that_never_recurs_is_pointed_out(streamdet, fleet):
    warning = "values hardly recur"
    assert f"4,000 {warning}" in streamdet("backtest", fleet.path, "--key", "time").err
    assert warning not in streamdet("backtest", fleet.path, "--key", "device").err


def test_keys_are_counted_once_however_often_they_are_evicted(streamdet, tmp_path, monkeypatch):
    monkeypatch.setenv("STREAMDET_STATE__MAX_MEMORY", "512KiB")
    lines = (f"u{row % 3001},{row % 7}.5\n" for row in range(9000))
    (tmp_path / "in.csv").write_text("user,v\n" + "".join(lines))
    told = streamdet("backtest", tmp_path / "in.csv", "--key", "user").err
    assert "key's 3,001 values did not fit in state.max_memory" in told
    monkeypatch.setenv("STREAMDET_STATE__MAX_MEMORY", told.split("set it to ")[1].rstrip(".\n"))
    told = streamdet("backtest", tmp_path / "in.csv", "--key", "user").err
    assert "state.max_memory" not in told
    assert "hardly recur" not in told


def test_keys_past_the_limit_are_estimated_in_bounded_memory():
    keys = DistinctKeys(most=2**14)
    for start in range(0, 300_000, 5000):
        keys.add([None, *(f"user-{n}" for n in range(start, start + 10_000))])
        assert keys.is_exact == (start + 10_000 <= 2**14)
        assert keys.count() == pytest.approx(start + 10_000, rel=0 if keys.is_exact else 0.03)
    assert sum(map(len, keys._hashes)) <= 2**14 + 1


@pytest.mark.parametrize(("header", "line"), [("v,y\n", "%s,%d\n"), ("", '{"v":"%s","y":%d}\n')])
def test_labelled_records_without_a_score_count_as_missed(streamdet, tmp_path, header, line):
    rows = [(value, 0) for value in np.random.default_rng(0).normal(size=2000).round(3)]
    rows[10:18] = [(value, 1) for value, _ in rows[10:18]]
    rows[1000], rows[1500] = ("broken", 1), (50.5, 1)
    (tmp_path / "in").write_text(header + "".join(line % row for row in rows))
    told = streamdet("backtest", tmp_path / "in", "--label", "y").err
    assert re.search(r"Flagged 1 of 10 labelled anomalies, and \d+ of 1,990 normal", told)
    assert "with no score, including 9 anomalies." in told
    assert "recall 0.1000" in told


@pytest.mark.parametrize("version", ["1.4.2", "2.10.15", "1-4-2"])
@pytest.mark.parametrize(("header", "line"), [("fw,v\n", "%s,1.5\n"), ("", '{"fw":"%s","v":1}\n')])
def test_a_version_is_no_date(streamdet, tmp_path, version, header, line):
    (tmp_path / "in").write_text(header + line % version * 9)
    ran = streamdet("backtest", tmp_path / "in", "--time", "fw")
    assert ran.code == 2
    assert "fw holds no ISO 8601 date" in ran.err


def test_the_version_is_shown(streamdet):
    assert streamdet("--version").out == f"streamdet {metadata.version('streamdet')}\n"
