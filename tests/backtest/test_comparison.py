"""Several settings files in one backtest."""

import csv
import io
import json
import re
import sys
from pathlib import Path

import pytest

FILES = {
    "loose.yaml": "input: {time: none}\ndetector: {alert_rate: 0.01}",
    "[b]keyed.yaml": "input: {key: device, registry: {url: 'http://u:horse@127.0.0.1:9'}}",
}
BOTH = [part for name in FILES for part in ("-c", name)]


@pytest.fixture(autouse=True)
def settings_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)


def cells(text, row):
    plain = re.sub(r"\x1b\[[\d;]*m", "", text)
    return re.split(r"\s{2,}", re.search(rf"^  {re.escape(row)}  (.*)", plain, re.M)[1].strip())


def test_each_column_is_what_its_own_backtest_gives(streamdet, fleet):
    ran = streamdet("backtest", fleet.path, *BOTH, "--label", "fault")
    alone = [streamdet("backtest", fleet.path, "-c", name, "--label", "fault") for name in FILES]
    assert ran.lines() == [
        {"settings": name, **alert}
        for name, one in zip(FILES, alone, strict=True)
        for alert in one.lines()
    ]
    ids = [{alert["id"] for alert in one.lines()} for one in alone]
    assert cells(ran.err, "alerts") == [str(len(found)) for found in ids]
    assert cells(ran.err, "alerts shared with loose.yaml") == ["-", str(len(ids[0] & ids[1]))]
    assert cells(ran.err, "recall") == [re.search(r"recall (\S+)", one.err)[1] for one in alone]
    assert cells(ran.err, "input.key") == ["-", "device"]
    assert not re.search(r"horse|registry|detector\.method", ran.err)


def test_standard_input_serves_every_file_and_flags_apply_to_all(streamdet, fleet, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(fleet.path.read_bytes())))
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    shown = streamdet("backtest", "-", *BOTH, "--key", "device").out
    assert "[b]keyed.yaml" in shown
    assert (cells(shown, "records"), cells(shown, "keys")) == (["4,000"] * 2, ["2"] * 2)


def test_one_scores_file_holds_all_runs(streamdet, fleet):
    for name in ("s.csv", "s.jsonl"):
        streamdet("backtest", fleet.path, *BOTH, "--scores", name)
    rows = list(csv.DictReader(Path("s.csv").read_text().splitlines()))
    lines = list(map(json.loads, Path("s.jsonl").read_text().splitlines()))
    names = [name for name in FILES for _ in range(4000)]
    assert [row["settings"] for row in rows] == [line["settings"] for line in lines] == names
    assert [(row["key"], bool(row["time"])) for row in rows[::4000]] == [("", False), ("a", True)]


@pytest.mark.parametrize(
    ("text", "arguments", "cause"),
    [
        ("input: {kye: a}", ["fleet.csv"], "with other.yaml: unknown setting input.kye"),
        ("input: {key: devise}", ["fleet.csv"], "with other.yaml: No opening record has"),
        ("{}", ["fleet.csv", "-c", "other.yaml"], "named twice"),
        ("{}", ["fleet.csv", "--scores", "other.yaml"], "already an input"),
        ("input: {topic: t}", [], "different brokers or topics"),
    ],
)
def test_wrong_usage_names_its_cause(streamdet, fleet, text, arguments, cause):
    Path("other.yaml").write_text(text)
    ran = streamdet("backtest", "-c", "loose.yaml", "-c", "other.yaml", *arguments)
    assert ran.code == 2
    assert cause in ran.err.splitlines()[-1]
