import json
import random
import subprocess
import sys

import numpy as np
import pytest

from streamdet.ingest.agents import otlp_series, spellings
from streamdet.ingest.agents.reader import PHRASES, AgentReader, recognise
from streamdet.ingest.refusals import MAX_DEPTH, MAX_MESSAGE_BYTES
from tests.agents import encoders
from tools.fuzz_agents import Catalogue, Parsed, fuzz, parse, valid_message

READINGS = [("load", {"host": f"h{n % 5}"}, n + 0.5, 1_800_000_000 + n) for n in range(40)]
OTHERS = [
    b'{"name": "pump", "value": 3, "timestamp": 1800000000}',
    b'{"name": "pump", "value": 3, "timestamp": 1800000000, "labels": {"site": "a"}}',
    b'{"name": "pump", "fields": {"a": 1}}',
    b'{"name": "pump", "fields": {"a": 1}, "timestamp": 1, "site": "a"}',
    b'{"name": "pump", "fields": {"a": 1}, "timestamp": 1, "tags": ["a"]}',
    b'{"metrics": [{"cpu": 1, "timestamp": 1}]}',
    b'{"resourceMetrics": [{"cpu": 1}]}',
    *(b"[]", b"[1, 2]", b"", b"\n", b"21.5", b"pump,3,4.5", b"time,temp c=1,flow", b"[" * 9999),
    *(b"INFO status=200", b'level=info msg="started"', b"2027-01-04T10:00:00,123 a=1,b=2"),
    b"Jan 4 10:00:00 host sshd[1]: port=22",
    b"\0\0\0\0\x07\x02a\x04",
    b'\0\0\0\0\x07{"name":"m","fields":{"a":1},"timestamp":1}',
    b"\n\x04pump\x11" + bytes(8),
]


@pytest.mark.parametrize("value", OTHERS, ids=range(len(OTHERS)))
def test_other_messages_are_not_claimed(value):
    assert recognise(value) is None


def test_raw_floats_are_not_claimed():
    rows = np.random.default_rng(0).normal(size=(20_000, 4))
    assert {recognise(row.astype(kind).tobytes()) for row in rows for kind in ("<f4", ">f8")} == {
        None
    }


@pytest.mark.parametrize("first", PHRASES)
def test_a_topic_may_mix_agents(first):
    agents = list(PHRASES)
    values = [encoders.messages(agents[n % 5], [one])[0] for n, one in enumerate(READINGS)]
    parsed = parse(first, [*values, None, b"secret", b""], primer=values)
    found = [
        (name, labels, *value, time_s) for _, _, (name, labels, *_), time_s, value in parsed.points
    ]
    assert found == READINGS
    assert parsed.skipped == {"tombstones": 1}
    assert [reject[:2] for reject in parsed.rejects] == [(41, 0), (42, 0)]
    assert "secret" not in str(parsed.rejects)


@pytest.mark.parametrize("agent", PHRASES)
def test_a_known_series_is_not_registered_again(agent):
    calls, catalogue = [], Catalogue()
    reader = AgentReader(agent, lambda *series: calls.append(series) or catalogue(*series))
    for _ in range(2):
        assert len(reader.parse(encoders.messages(agent, READINGS)).series) == len(READINGS)
    assert len(calls) == 5
    assert len(reader.parse([]).series) == 0


@pytest.mark.parametrize("agent", ["influx", "telegraf", "prometheus"])
def test_known_series_are_read_in_bulk(agent, monkeypatch):
    values = encoders.messages(agent, [(n, t, {"a": v, "b": 2}, s) for n, t, v, s in READINGS])
    reader = AgentReader(agent, Catalogue())
    expected = reader.parse(values).values
    monkeypatch.delattr(AgentReader, "_read")
    assert reader.parse(values).values.tolist() == expected.tolist()


@pytest.mark.parametrize("agent", ["influx", "telegraf", "prometheus"])
def test_several_points_in_a_message_are_read_in_bulk(agent, monkeypatch):
    names = ["load", "prometheus", "load", "wait"]
    points = [
        (names[n % 4], tags, {"0.5": 1, "count": n, "sum": value}, time_s)
        for n, (_, tags, value, time_s) in enumerate(READINGS)
    ]
    singles = encoders.messages(agent, points)
    forms = [b"%b%b%b"] if agent == "influx" else [b"[%b,%b,%b]", b'{"metrics":[%b,%b,%b]}']
    if agent == "influx":
        singles = [line.rstrip() + b"\n" for line in singles]
    values = singles + [form % (*singles[n : n + 3],) for n in range(30) for form in forms]
    catalogue, parsed = Catalogue(), Parsed()
    reader = AgentReader(agent, catalogue)
    reader.parse(values)
    expected = parse(agent, values, size=1)
    monkeypatch.delattr(AgentReader, "_read")
    parsed.add(reader.parse(values), catalogue, 0)
    assert parsed == expected


@pytest.mark.parametrize("agent", PHRASES)
def test_emptied_caches_change_nothing(agent, monkeypatch):
    rng = random.Random(0)
    values = [valid_message(agent, rng) for _ in range(200)]
    expected = parse(agent, values)
    monkeypatch.setattr(spellings, "SPARE_BYTES", -(2**40))
    monkeypatch.setattr(otlp_series, "ORIGINS_BYTES", 0)
    assert parse(agent, values, size=30) == parse(agent, values, size=7, renewing=True) == expected


def test_spare_spellings_are_bounded(monkeypatch):
    monkeypatch.setattr(spellings, "SPARE_BYTES", 10_000)
    known = spellings.Spellings()
    for spelling in range(5000):
        known.keep(spelling, 100, 7)
    assert len(known) < 50
    assert known.get(0) == 7


@pytest.mark.parametrize("agent", ["telegraf", "prometheus", "otlp_json"])
def test_limits_hold_for_known_series(agent):
    value = encoders.messages(agent, READINGS)[0]
    deep = b'{"x":%b%b,%b' % (b"[" * MAX_DEPTH, b"]" * MAX_DEPTH, value[1:])
    brackets = b'{"x":%b,%b' % (json.dumps('"[' * 999).encode(), value[1:])
    parsed = parse(
        agent, [value, deep, brackets] * 9 + [value + b" " * MAX_MESSAGE_BYTES], primer=[value]
    )
    assert len(parsed.points) == 18
    assert [reject[2] for reject in parsed.rejects] == ["limit"] * 10


def test_protobuf_is_loaded_only_for_its_own_format():
    code = (
        "import sys, streamdet.ingest.files.agents, streamdet.ingest.agents.reader as r;"
        "r.AgentReader('otlp_json', print).parse([b'x']); print('google.protobuf' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"False"


@pytest.mark.parametrize("agent", PHRASES)
def test_damaged_messages(agent):
    totals = fuzz(range(6), [agent])
    assert min(totals["scored"], totals["rejected"]) > 0
