"""`output.include` and `output.scores` in a backtest of files."""

import csv
import json
import re
import sys
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

AMOUNTS = np.random.default_rng(0).normal(30, 2, 1000).round(2)
AMOUNTS[700] = 900
ROWS = [{"txn": f"t{n}", "amount": amount} for n, amount in enumerate(AMOUNTS.tolist())]


def test_a_csv_cell_is_copied_as_it_stands_past_rejected_rows(streamdet, tmp_path):
    lines = [f"{n:05};{amount}".replace(".", ",") for n, amount in enumerate(AMOUNTS)]
    lines[300], lines[301] = "00300;broken", "1;2;3;4"
    (path := tmp_path / "in.csv").write_text("\n".join(["txn_id;amount", *lines]))
    alerts = streamdet("backtest", path, "--include", "txn_id,Amount").lines()
    assert {"txn_id": "00700", "Amount": "900,0"} in [alert["record"] for alert in alerts]
    assert all(int(alert.pop("record")["txn_id"]) == alert["source"]["row"] for alert in alerts)
    assert alerts == streamdet("backtest", path).lines()
    wrong = streamdet("backtest", path, "--include", "txn_di")
    assert wrong.code == 2
    assert "'txn_di' (output.include); did you mean txn_id?" in wrong.err


def test_a_line_with_several_records_gives_each_alert_its_own(streamdet, tmp_path):
    lines = (json.dumps(ROWS[at : at + 30]) for at in range(0, len(ROWS), 30))
    (tmp_path / "in.jsonl").write_text("\n".join(lines))
    alerts = streamdet("backtest", tmp_path / "in.jsonl", "--include", "txn").lines()
    assert max(alerts, key=lambda alert: alert["score"])["record"] == {"txn": "t700"}


def test_parquet_keeps_its_types_and_nesting(streamdet, tmp_path):
    rows = [
        row | {"card": {"kind": "visa", "tags": ["x"] * (n // 300)}, "fee": Decimal("0.25")}
        for n, row in enumerate(ROWS)
    ]
    table = pa.Table.from_pylist(rows).append_column("at", pa.array([1] * 1000, pa.timestamp("ns")))
    pyarrow.parquet.write_table(table, path := tmp_path / "in.parquet")
    alerts = streamdet("backtest", path, "--include", "card,card.kind,fee,after.txn,at").lines()
    record = next(alert["record"] for alert in alerts if alert["id"] == "row/700")
    assert re.fullmatch("1970-01-01.00:00:00.000000001", record.pop("at"))
    card = {"kind": "visa", "tags": ["x", "x"]}
    assert record == {"card": card, "card.kind": "visa", "fee": 0.25, "after.txn": "t700"}


def test_a_terminal_shows_the_record_as_text(streamdet, make_fleet, monkeypatch):
    fleet = make_fleet(devices=("[red]\x1b[2Ja", "[red]\x1b[2Jb"))
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "200")
    shown = streamdet("backtest", fleet.path, "--include", "device").out
    assert "device: [red]\\x1b[2Ja" in shown
    assert "\x1b[2J" not in shown


@pytest.mark.parametrize(("name", "is_set"), [("s.jsonl", "false"), ("s", "true")])
def test_score_lines_agree_with_the_alerts(streamdet, fleet, tmp_path, monkeypatch, name, is_set):
    monkeypatch.setenv("STREAMDET_OUTPUT__SCORES", is_set)
    ran = streamdet("backtest", fleet.path, "--key", "device", "--scores", tmp_path / name)
    scores = list(map(json.loads, (tmp_path / name).read_text().splitlines()))
    assert [score["id"] for score in scores] == [f"row/{row}" for row in range(4000)]
    first = {"id": "row/0", "time": "2027-01-15T08:00:00.000Z", "key": "a", "source": {"row": 0}}
    assert scores[0] == first | {"score": None, "outlier": False}
    assert [score for score in scores if score["outlier"]] == [
        {name: alert[name] for name in (*first, "score")} | {"outlier": True}
        for alert in ran.lines()
    ]


def test_the_setting_writes_no_file_unasked_and_leaves_csv_alone(streamdet, fleet, monkeypatch):
    monkeypatch.setenv("STREAMDET_OUTPUT__SCORES", "true")
    assert "add --scores OUT.jsonl" in streamdet("backtest", fleet.path).err
    streamdet("backtest", fleet.path, "--scores", sheet := fleet.path.with_name("s.csv"))
    assert next(csv.reader(sheet.read_text().splitlines())) == ["row", "score", "outlier", "time"]
