"""The decoder's saved state: that of version 1, and damaged state."""

import copy
import random
from pathlib import Path

import msgspec
import numpy as np
import pytest

from streamdet.config.input import InputSettings
from streamdet.config.load import validate_settings
from streamdet.core.records import Messages, Origin
from streamdet.engine.partition import Partition, Recipe
from streamdet.errors import IncompatibleStateError, SnapshotError
from streamdet.ingest.bookkeeping import LeftOut
from streamdet.ingest.decoder import Decoder
from streamdet.state import frame
from streamdet.state.decoder_v1 import upgrade_decoder
from tests.decoding.samples import encoded, readings, vectors

SETTLED_V1 = Path(__file__).with_name("state-v1.msgpack").read_bytes()
HELD_V1 = msgspec.msgpack.decode(Path(__file__).with_name("held-v1.msgpack").read_bytes())
"""A partition's parts after `{"boot": 1}` and nine readings of temp, at offsets 0 to 9."""
KEYED = InputSettings(key="site")
COPYING = {"copy_payload": True}
RECIPE = Recipe(validate_settings({"input": {"key": "site"}, "output": COPYING}))


def messages(rows, first=0):
    return Messages(encoded(rows), first + np.arange(len(rows)), first + np.arange(len(rows)) * 1.0)


def restored(parts):
    return Partition.restore(parts, RECIPE, Origin("t", 0), 2**20)


def test_a_choice_of_version_1_opens_and_is_saved_in_a_frame_without_sentences():
    decoder = Decoder.restore(SETTLED_V1, KEYED)
    assert decoder.choice.left_out == {"site": LeftOut.KEY, "ts": LeftOut.TIMESTAMP}
    np.testing.assert_array_equal(decoder.decode(messages(readings())).batch.values, vectors())
    assert frame.version_of(decoder.state()) == frame.FORMAT_VERSION
    assert [text for text in (b"Scoring", b"a timestamp") if text in decoder.state()] == []


@pytest.mark.parametrize("why", [*LeftOut][: [*LeftOut].index(LeftOut.LABEL) + 1])
def test_each_reason_of_version_1_has_its_code(why):
    state = msgspec.msgpack.decode(SETTLED_V1)
    state["layout"]["choice"]["left_out"] = {"x": why.wording}
    assert Decoder.restore(msgspec.msgpack.encode(state), KEYED).choice.left_out == {"x": why}


def test_held_messages_of_version_1_are_released_whole():
    partition = restored(HELD_V1)
    rest = messages([{"site": "a", "temp": 1.5}] * 54, first=10)
    decoded, _ = partition.process(rest, explain=False)
    assert decoded.batch.values[1:10, 0].tolist() == [20.5 + n % 7 for n in range(9)]
    assert decoded.batch.times_s.tolist() == decoded.batch.positions.tolist() == [*range(64)]
    assert [part.kind.fields.numeric for part in decoded.batch.parts] == [("temp",), ("boot",)]
    listed = validate_settings({"input": {"key": "site", "fields": ["temp"]}, "output": COPYING})
    strict = Partition.restore(HELD_V1, Recipe(listed), Origin("t", 0), 2**20)
    rejects = strict.process(rest, explain=False)[0].rejects
    assert strict.rejected_payloads(rest, rejects) == {0: b'{"boot": 1}'}
    parts = partition.take_changes()
    assert {frame.version_of(parts[name]) for name in HELD_V1} == {frame.FORMAT_VERSION}
    with pytest.raises(SnapshotError, match="different fields"):
        restored(parts | {"decoder": SETTLED_V1})


@pytest.mark.parametrize("name", HELD_V1)
def test_cut_or_altered_parts_are_refused(name):
    new = restored(HELD_V1).take_changes()
    newer = new[name][:4] + b"\xff" + new[name][5:]
    for part in (b"", b"\x01", HELD_V1[name][:-9], new[name][:-9], new[name][:-1] + b"?", newer):
        with pytest.raises(SnapshotError):
            restored(new | {name: part})


def altered(node, rng):
    odd = [None, -1, 0, 2**40, 2**64 - 1, "", "temp", b"", b"{", [], [0], ["a", "a"], {}, 1.5]
    if not isinstance(node, dict | list) or not node or rng.random() < 0.1:
        return rng.choice(odd)
    node, step = copy.copy(node), rng.choice(list(node) if isinstance(node, dict) else [0, -1])
    if rng.random() < 0.15:
        del node[step]
    else:
        node[step] = altered(node[step], rng)
    return node


@pytest.mark.parametrize("seal", [frame.seal_struct, msgspec.msgpack.encode])
@pytest.mark.parametrize("saved", [SETTLED_V1, HELD_V1["decoder"]], ids=["settled", "held"])
def test_inconsistent_state_is_refused_or_works(saved, seal):
    state = frame.unseal(upgrade_decoder(saved)) if seal is frame.seal_struct else saved
    rows = [{"site": "a", **row} for row in readings()]
    refused = 0
    for seed in range(600):
        damaged = seal(altered(msgspec.msgpack.decode(state), random.Random(seed)))
        try:
            decoder = Decoder.restore(damaged, KEYED)
        except SnapshotError, IncompatibleStateError:
            refused += 1
            continue
        decoded = decoder.decode(messages(rows))
        assert len(decoded.batch or ()) + len(decoded.rejects) >= len(rows), seed
        assert not decoded.batch or decoded.batch.values.shape[1] == len(decoder.fields.numeric)
    assert refused > 200
