"""State that was altered and checksummed anew is refused, or is a valid model."""

from functools import cache
from pathlib import Path

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from streamdet.core.records import Batch, Fields
from streamdet.engine.engine import Engine
from streamdet.errors import SnapshotError, UsageError
from streamdet.state import frame
from streamdet.state.parts import read_head
from tests.state.streams import FIELDS, eventful, job

ODD_NUMBERS = [0, 1, 2, -1, 33, 97, 1e6, -1e6, 2**40, 1e-30, 1e17, 1e38, 1e300, np.inf, np.nan]
ODD_VALUES = [0, 1, -1, 3, 10**6, 2**63, None, "x", b"", [], {}, [["a", "<f8", [2**40]]]]


@cache
def saved(version):
    """The parts, their settings, and a batch to go on with."""
    batch = eventful(0)(2_150, 4_000)
    if version == 1:
        parts = frame.unpack((Path(__file__).with_name("stored") / "snapshot-v1.sdet").read_bytes())
        keys = ["pump", "fan"] * (len(batch) // 2)
        batch = Batch(batch.values[:, :2], batch.positions, None, None, keys, batch.categories)
        return parts, job(rules={}), batch
    engine = Engine(job(), FIELDS, memory_bytes=150_000)
    engine.process(eventful(0)(0, 2_150))
    return engine.to_parts(), job(), batch


def sealed(payload, version):
    framed = frame.seal(payload)
    return framed[:4] + bytes([version]) + framed[5:]


def with_head(parts, version, **changes):
    head = msgspec.msgpack.decode(frame.unseal(parts["head"]))
    head["checksums"] = sum(frame.checksum(parts[name]) for name in parts if name != "head")
    return parts | {"head": sealed(msgspec.msgpack.encode(head | changes), version)}


def with_body(version, alter, name="model/1"):
    parts = dict(saved(version)[0])
    payload = frame.unseal(parts[name])
    if version == 1:
        payload = alter(payload)
    else:
        key, body = msgspec.msgpack.decode(payload)
        payload = msgspec.msgpack.encode((key, alter(body)))
    return with_head(parts | {name: sealed(payload, version)}, version)


def setting(version, member, value, place=slice(None)):
    head = read_head(saved(version)[0])
    dtype = head.shape.dtype(head.model_schema)

    def alter(body):
        row = np.frombuffer(bytearray(body.ljust(dtype.itemsize, b"\0")), dtype)
        cells = row[member].reshape(-1)
        with np.errstate(all="ignore"):
            cells[place if isinstance(place, slice) else place % len(cells)] = np.array(
                value
            ).astype(cells.dtype)
        return row.tobytes()[: len(body)]

    return alter


def assert_refused_or_valid(parts, version):
    _, job_settings, batch = saved(version)
    try:
        engine = Engine.restore(parts, job_settings)
        scores = engine.process(batch).score
    except (SnapshotError, UsageError) as refusal:
        assert str(refusal).endswith(".")
        return
    busiest = np.array(batch.keys) == ("pump" if version == 1 else "1")
    assert np.isfinite(scores[busiest][100:]).all()
    assert (scores[np.isfinite(scores)] >= 0).all()


@pytest.mark.parametrize("version", [1, 2])
def test_the_unaltered_state_opens(version):
    engine = Engine.restore(with_body(version, bytes), saved(version)[1])
    assert engine.census().ready >= 2


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    ("member", "value", "cause"),
    [
        ("centre_count", 10**6, "centre_count is out of range"),
        ("centre_count", 0, "centres are inconsistent"),
        ("in_window", -5, "in_window is out of range"),
        ("centres", np.nan, "centres is out of range"),
        ("threshold", 0, "thresholds are inconsistent"),
        ("key", 0, "entities are inconsistent"),
    ],
)
def test_an_impossible_member_is_named(version, member, value, cause):
    with pytest.raises(SnapshotError, match=cause):
        Engine.restore(with_body(version, setting(version, member, value)), saved(version)[1])


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    "alter",
    [
        lambda body: body[: len(body) // 2],
        lambda body: body + bytes(8),
        lambda body: b"",
        lambda body: body[:600].ljust(len(body), b"\xff"),
        lambda body: body[:600].ljust(len(body), b"\0"),
    ],
    ids=["half", "longer", "empty", "NaNs", "zeros"],
)
def test_a_wrong_body_is_refused(version, alter):
    with pytest.raises(SnapshotError, match="damaged"):
        Engine.restore(with_body(version, alter), saved(version)[1])


@settings(max_examples=600, deadline=None, derandomize=True, database=None)
@given(st.sampled_from([1, 2]), st.integers(0, 2), st.sampled_from(ODD_NUMBERS), st.data())
def test_any_number_in_any_member(version, slot, value, data):
    head = read_head(saved(version)[0])
    dtype = head.shape.dtype(head.model_schema)
    member = data.draw(st.sampled_from([name for name in dtype.names if dtype[name].itemsize]))
    place = data.draw(st.just(slice(None)) | st.integers(0, 10_000))
    alter = setting(version, member, value, place)
    assert_refused_or_valid(with_body(version, alter, f"model/{slot}"), version)


@pytest.mark.parametrize("version", [1, 2])
def test_any_value_in_the_head(version):
    parts = saved(version)[0]
    for name in msgspec.msgpack.decode(frame.unseal(parts["head"])):
        for value in ODD_VALUES:
            assert_refused_or_valid(with_head(parts, version, **{name: value}), version)


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(st.sampled_from([1, 2]), st.integers(0, 10**6), st.integers(0, 255))
def test_any_byte_in_the_head(version, place, byte):
    parts = saved(version)[0]
    payload = bytearray(frame.unseal(parts["head"]))
    payload[place % len(payload)] = byte
    assert_refused_or_valid(parts | {"head": sealed(bytes(payload), version)}, version)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    arrays(float, (70, 3), elements=st.floats()),
    arrays(float, 70, elements=st.floats(-1e16, 1e16) | st.just(np.nan)),
    st.integers(1, 9),
)
def test_no_state_that_records_lead_to_is_refused(odd, times, repeats):
    engine = Engine(job(None), Fields(FIELDS.numeric))
    calm = np.random.default_rng(repeats).normal(size=(150 * repeats, 3))
    for rows in (np.tile(odd, (repeats, 1)), calm, odd):
        engine.process(Batch(rows, np.arange(len(rows)), None, np.resize(times, len(rows))))
        assert Engine.restore(engine.to_parts(), job(None)).to_bytes() == engine.to_bytes()
