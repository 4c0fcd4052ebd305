"""The readings as the messages of each kind of topic. Each function takes a count of messages."""

import json
from collections.abc import Iterable, Iterator
from io import BytesIO
from itertools import chain, cycle, islice, starmap

import fastavro
import msgspec
import numpy as np

from benchmarks.speed.readings import NAMES, break_down, chunks

DEVICES = 10_000
BROKEN_SHARE, INCOMPLETE_SHARE = 0.01, 0.05
CALM_RECORDS = 5000
VECTORS_PER_MESSAGE = 1000
AVRO_SCHEMA = {
    "type": "record",
    "name": "Reading",
    "fields": [{"name": name, "type": "double"} for name in NAMES],
}

_Reading = msgspec.defstruct("Reading", NAMES, gc=False)
_encode = msgspec.json.Encoder().encode


def as_json(rows: np.ndarray) -> list[bytes]:
    return list(map(_encode, starmap(_Reading, rows.tolist())))


def with_devices(messages: Iterable[bytes], names: Iterable[str]) -> Iterator[bytes]:
    for message, name in zip(messages, names, strict=False):
        yield b'{"device":"%b",%b' % (name.encode(), message[1:])


def clean(count: int, devices: int = 1) -> Iterator[bytes]:
    return chain.from_iterable(map(as_json, chunks(count, devices=devices)))


def keyed(count: int, devices: int = DEVICES) -> Iterator[bytes]:
    order = np.random.default_rng(0).permutation(devices)
    return with_devices(clean(count, devices), cycle([f"pump-{number:05}" for number in order]))


def device_of(message: bytes) -> bytes:
    return message.split(b'"', 4)[3]


def untidy(count: int) -> Iterator[bytes]:
    """Broken ones are cut short, or hold text for a number. Incomplete ones lack 1 to 3 values."""
    random = np.random.default_rng(0)
    for message, draw in zip(clean(count), random.random(count).tolist(), strict=True):
        if draw >= BROKEN_SHARE + INCOMPLETE_SHARE:
            yield message
        elif draw < BROKEN_SHARE / 2:
            yield message[: random.integers(1, len(message))]
        elif draw < BROKEN_SHARE:
            yield _encode(json.loads(message) | {NAMES[random.integers(len(NAMES))]: "ERR"})
        else:
            record, as_null = json.loads(message), random.random() < 0.5
            lost = {NAMES[place] for place in random.integers(len(NAMES), size=3)}
            kept = {name: value for name, value in record.items() if name not in lost}
            yield _encode(dict.fromkeys(NAMES) | kept if as_null else kept)


def outliers(count: int) -> Iterator[bytes]:
    """After a calm opening to learn from, nothing but outliers."""
    calm = min(count, CALM_RECORDS)
    broken = chain.from_iterable(as_json(break_down(rows)) for rows in chunks(count))
    return chain(islice(clean(count), calm), islice(broken, calm, None))


def float32(count: int, width: int = len(NAMES), vectors: int = 1) -> Iterator[bytes]:
    for rows in chunks(count * vectors, width):
        yield from map(bytes, rows.astype("<f4").reshape(-1, width * vectors))


def avro(count: int, schema_id: int) -> Iterator[bytes]:
    schema = fastavro.parse_schema(AVRO_SCHEMA)
    for message in clean(count):
        body = BytesIO()
        fastavro.schemaless_writer(body, schema, msgspec.json.decode(message))
        yield b"\0" + schema_id.to_bytes(4) + body.getvalue()
