"""Messages for the decoder's tests."""

import json

import numpy as np

from streamdet.config.input import InputSettings
from streamdet.ingest.times import TimeReader
from tools.fuzz import trace

NAMES = ("temp", "flow", "rpm")


def vectors(count=100, width=3, seed=0):
    """Numbers that float32 holds exactly, so that every format can carry the same ones."""
    normal = np.random.default_rng(seed).normal(50, 5, (count, width))
    return normal.astype(np.float32).astype(np.float64)


def readings(count=100):
    return [dict(zip(NAMES, row, strict=True)) for row in vectors(count).tolist()]


def encoded(messages):
    return [m if isinstance(m, bytes | None) else json.dumps(m).encode() for m in messages]


def decode(messages, size=None, **settings):
    return trace(encoded(messages), InputSettings(**settings), size=size)


def to_times(cells):
    return TimeReader().read(cells)


def to_time(cell):
    return to_times([cell])[0]


def avro_schema(**types):
    types = types or dict.fromkeys(NAMES, "double")
    fields = [{"name": name, "type": kind} for name, kind in types.items()]
    return {"type": "record", "name": "Reading", "fields": fields}
