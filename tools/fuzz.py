"""Feeds the decoders damaged messages: `python -m tools.fuzz --seconds 600`.

Each round mutates valid messages of one format, and checks that nothing is raised, that every
message is accounted for, that batch sizes and a restore change nothing, and that the records
would be the same had the rejected messages never been sent.
"""

import argparse
import base64
import io
import json
from collections import Counter
from dataclasses import dataclass, field
from functools import partial

import fastavro
import numpy as np
from google.protobuf import message_factory

from streamdet.config.input import InputSettings
from streamdet.core.records import Messages
from streamdet.ingest.decoder import Decoder
from streamdet.ingest.formats.protobuf_schema import load_schema
from streamdet.ingest.formats.registry import open_registry
from streamdet.ingest.refusals import KINDS
from tools import fuzzing
from tools.registry import StandInRegistry

_TOKENS = [
    *b'{ } [ ] , : " \\ null true NaN -Infinity 1e999 -0 "" {} [] }{ ],[ \\ud800 \\u0000'.split(),
    *(b"\n", b";", b"\0", b"\xff", b"\xef\xbb\xbf", b"9" * 400, b"[" * 300, b'"after":null,'),
]
_ODD_VALUES = [None, True, "", "NA", "7", "x", [], {}, [1], {"a": 1}, 1e308, -(10**400), "2027-13"]
_AVRO_SCHEMA = {
    "type": "record",
    "name": "Reading",
    "fields": [
        {"name": "site", "type": "string"},
        {"name": "ts", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        {"name": "temp", "type": ["null", "double"]},
        {"name": "axes", "type": {"type": "array", "items": "double"}},
    ],
}
_PROTOBUF_SCHEMA = """syntax = "proto3";
message Reading {
  string site = 1; int64 ts = 2; optional double temp = 3; repeated double axes = 4;
}
"""


@dataclass
class Trace:
    """All that a decoder gave for some messages, in a form that can be compared."""

    records: list = field(default_factory=list)
    """Each record's (offset, index, bytes of its values, bytes of its time, key, categories)."""
    kinds: list = field(default_factory=list)
    """Each record's kind, and the bytes of its values of that kind's fields."""
    rejects: list = field(default_factory=list)
    skipped: int = 0
    scored: int = field(default=0, compare=False)
    notices: list = field(default_factory=list, compare=False)
    fields: object = None

    @property
    def values(self):
        width = max((len(record[2]) // 8 for record in self.records), default=0)
        width = max(width, len(self.fields.numeric) if self.fields else 0)
        values = np.full((len(self.records), width), np.nan)
        for row, record in zip(values, self.records, strict=True):
            row[: len(record[2]) // 8] = np.frombuffer(record[2])
        return values

    @property
    def times_s(self):
        return np.array([np.frombuffer(record[3])[0] for record in self.records])

    @property
    def keys(self):
        return [record[4] for record in self.records]

    def add(self, decoded):
        self.rejects += decoded.rejects
        self.skipped += decoded.skipped
        self.scored += decoded.scored
        self.notices += decoded.notices
        if (batch := decoded.batch) is None:
            return
        times_s = np.full(len(batch), np.nan) if batch.times_s is None else batch.times_s
        for row in range(len(batch)):
            index = 0 if batch.indexes is None else int(batch.indexes[row])
            key = None if batch.keys is None else batch.keys[row]
            # Batches are as wide as the fields at their end, so missing values there do not count.
            width = 1 + max(np.flatnonzero(~np.isnan(batch.values[row])), default=-1)
            numbers = batch.values[row, :width].tobytes(), times_s[row].tobytes()
            part, at = batch.locate(row)
            self.kinds.append((part.kind, part.values[at].tobytes()))
            categories = tuple(column[row] for column in batch.categories)
            self.records.append((int(batch.positions[row]), index, *numbers, key, categories))


def trace(values, settings, *, size=None, registry=None, restoring=False, finish=True, **columns):
    """Decode the values in batches of `size`; `columns` are others of `Messages`."""
    columns.setdefault("offsets", np.arange(len(values)))
    decoder, seen = Decoder(settings, registry=registry), Trace()
    size = size or len(values)
    for start in range(0, len(values), size):
        part = slice(start, start + size)
        cut = {name: column[part] for name, column in columns.items()}
        seen.add(decoder.decode(Messages(values[part], **cut)))
        if restoring:
            decoder = Decoder.restore(decoder.state(), settings, registry)
    if finish:
        seen.add(decoder.finish())
    seen.fields = decoder.fields
    return seen


def avro_message(schema_id, schema, record):
    buffer = io.BytesIO()
    fastavro.schemaless_writer(buffer, schema, record)
    return b"\0" + schema_id.to_bytes(4) + buffer.getvalue()


def protobuf_class(text, name, imported=None):
    pool = load_schema(text, imported or {})[1]
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(name))


def scaled(amount, scale=2):
    """A decimal as Debezium writes one of variable scale."""
    unscaled = round(amount * 10**scale)
    digits = unscaled.to_bytes(unscaled.bit_length() // 8 + 1, signed=True)
    return {"scale": scale, "value": base64.b64encode(digits).decode()}


def cases(stand_in):
    """Each case's settings, and how it writes a reading."""
    avro_id = stand_in.register("fuzz-avro", {"schema": json.dumps(_AVRO_SCHEMA)})["id"]
    json_id = stand_in.register("fuzz-json", {"schema": "{}", "schemaType": "JSON"})["id"]
    schema = {"schema": _PROTOBUF_SCHEMA, "schemaType": "PROTOBUF"}
    frame = b"\0" + stand_in.register("fuzz-protobuf", schema)["id"].to_bytes(4) + b"\0"
    message = protobuf_class(_PROTOBUF_SCHEMA, "Reading")
    named = {"key": "site", "time": "ts"}
    registered = {**named, "registry": {"url": stand_in.url}}

    def numbers(reading):
        return [reading["temp"], *reading["axes"]]

    def telegraf(reading):
        tags = {"site": reading["site"]}
        return {"fields": reading, "name": "pump", "tags": tags, "timestamp": reading["ts"]}

    def connect(reading):
        change = {"before": None, "after": reading, "op": "c"}
        return {"schema": {"type": "struct", "fields": [{"field": "after"}]}, "payload": change}

    def flattened(reading):
        is_deleted = reading["ts"] % 7 == 0
        return reading | {"temp": scaled(reading["temp"]), "__deleted": str(is_deleted).lower()}

    def mongodb(reading):
        document = reading | {"ts": {"$date": {"$numberLong": str(reading["ts"])}}}
        return {"op": "c", "after": json.dumps(document), "source": {"ord": 1}}

    return {
        "object": (named, lambda reading: reading),
        "categories": ({"categories": ["site"]}, lambda reading: reading),
        "array": ({}, numbers),
        "objects": (named, lambda reading: [reading, reading]),
        "arrays": ({}, lambda reading: [numbers(reading)] * 16),
        "telegraf": ({"key": "tags.site"}, lambda reading: {"metrics": [telegraf(reading)]}),
        "debezium": (named, connect),
        "flattened": (named, flattened),
        "mongodb": (named, mongodb),
        "csv": (
            {"format": "csv", "key": "x0"},
            lambda reading: ",".join(map(str, [reading["site"], *numbers(reading)])).encode(),
        ),
        "float32": (
            {"format": "float32", "dimensions": 3, "byte_order": "big"},
            lambda reading: np.array(numbers(reading), ">f4").tobytes(),
        ),
        "float64": (
            {"format": "float64", "dimensions": 4, "time": "x0"},
            lambda reading: np.array([reading["ts"], *numbers(reading)] * 2).tobytes(),
        ),
        "avro": (
            {"format": "avro", **registered},
            lambda reading: avro_message(avro_id, _AVRO_SCHEMA, reading),
        ),
        "protobuf": (
            {"format": "protobuf", **registered},
            lambda reading: frame + message(**reading).SerializeToString(),
        ),
        "json_schema": (
            {"format": "json_schema", **registered},
            lambda reading: b"\0" + json_id.to_bytes(4) + json.dumps(reading).encode(),
        ),
    }


def _with_odd_value(node, rng):
    if not isinstance(node, dict | list) or not node or rng.random() < 0.1:
        return rng.choice(_ODD_VALUES)
    step = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
    changed = node.copy()
    changed[step] = _with_odd_value(node[step], rng)
    return changed


def _as_bytes(message):
    return message if isinstance(message, bytes) else json.dumps(message).encode()


def damaged(message, rng):
    if rng.random() < 0.03:
        return rng.choice([None, b"", rng.randbytes(rng.randrange(40))])
    if not isinstance(message, bytes) and rng.random() < 0.5:
        return _as_bytes(_with_odd_value(message, rng))
    value = _as_bytes(message)
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(value) + 1)
        end = start + rng.choice([0, 0, 1, 1, 4, len(value)])
        patch = rng.choice([b"", rng.randbytes(min(end - start, 4)), rng.choice(_TOKENS)])
        value = value[:start] + patch + value[end:]
    return value


def check_round(settings, registry, write, rng):
    """Raises AssertionError on a broken promise. Gives the counts of outcomes."""
    values = []
    for number in range(200):
        reading = {
            "site": f"s{number % 3}",
            "ts": 1_800_000_000_000 + 250 * number,
            "temp": rng.gauss(60, 2),
            "axes": [rng.random(), rng.random()],
        }
        is_damaged = rng.random() < (0.1 if number < 80 else 0.7)
        values.append(damaged(write(reading), rng) if is_damaged else _as_bytes(write(reading)))
    whole = trace(values, settings, registry=registry)
    cut = trace(values, settings, registry=registry, size=rng.randint(1, 90), restoring=True)
    assert whole == cut, "batch sizes or a restore changed the result"
    steady = trace(values, settings, registry=registry, size=rng.randint(1, 90))
    assert whole.notices == steady.notices, "batch sizes changed the notices"
    assert whole.scored == len(whole.records), "the count of scored records is wrong"

    scored = [record[:2] for record in whole.records]
    rejected = [(reject.position, reject.index) for reject in whole.rejects]
    assert scored == sorted(scored), "records are out of order"
    assert len({*scored, *rejected}) == len(scored) + len(rejected), "a record was counted twice"
    used = {offset for offset, _ in scored}
    silent = set(range(len(values))) - used - {offset for offset, _ in rejected}
    assert len(silent) <= whole.skipped, "a message was not counted"
    assert all(reject.kind in KINDS and reject.reason.isprintable() for reject in whole.rejects)
    assert not np.isnan(whole.values).all(axis=1).any(), "a record without values was scored"
    json.dumps(whole.keys, ensure_ascii=False).encode()

    kept = sorted(used)
    alone = trace([values[n] for n in kept], settings, registry=registry, offsets=np.array(kept))
    assert alone.records == whole.records, "rejected messages changed the other records"
    return Counter(messages=len(values), scored=len(scored), rejected=len(rejected)) + Counter(
        skipped=whole.skipped
    )


def fuzz(seeds):
    """One round of every case for each seed."""
    with StandInRegistry() as stand_in:
        checks = {}
        for name, (options, write) in cases(stand_in).items():
            settings = InputSettings(**options)
            checks[name] = partial(check_round, settings, open_registry(settings), write)
        return fuzzing.run_rounds(checks, seeds)


if __name__ == "__main__":
    fuzzing.main(fuzz, argparse.ArgumentParser(description=__doc__))
