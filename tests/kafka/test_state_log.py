"""The layout of the state topic and the stamp on offsets, without a broker."""

import json
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamdet.errors import SnapshotError
from streamdet.kafka.client.stamp import Commit, Stamp, Tally
from streamdet.kafka.worker.state_log import Manifest, StateLog

MANIFEST = Manifest(7, "sensors", "BEyWbrL5RnGqLUDqHUz3Lw", 3, 6, 2**20, 900, 950, Tally(880, 4))
PARTS = {"decoder": b"fields", "engine/model/1": b"a part of three chunks", "empty": b""}
STORED = json.loads((Path(__file__).parent / "stored/version-1.json").read_text())

changes = st.dictionaries(st.sampled_from(["a", "b", "a/1", "é"]), st.binary(max_size=30))


def compacted(entries):
    last = {key: place for place, (key, _) in enumerate(entries)}
    return [(k, v) for place, (k, v) in enumerate(entries) if last[k] == place and v is not None]


def test_version_1_is_still_read():
    entries = [(key.encode(), value.encode()) for key, value in STORED["state"]]
    manifest, parts = StateLog(8).read(entries)
    assert msgspec.structs.replace(manifest, chunks=0, checksum=0) == MANIFEST
    assert parts == PARTS
    *chunks, (_, closing) = StateLog(8).write(PARTS, MANIFEST)
    assert (chunks, closing) == (entries[:-1], entries[-1][1].replace(b"/1 ", b"/2 "))
    stamp = Stamp(950, 7, 6, Tally(930, 5))
    assert Commit(950, STORED["stamp"]).stamp() == Commit(950, stamp.text()).stamp() == stamp


def test_foreign_newer_and_damaged_stamps():
    assert Commit(5, "").stamp() is Commit(5, "another tool").stamp() is None
    with pytest.raises(SnapshotError, match="newer"):
        Commit(5, "streamdet/3 {}").stamp()
    with pytest.raises(SnapshotError, match="damaged"):
        Commit(5, STORED["stamp"][:-3]).stamp()


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.tuples(changes, changes, st.integers(1, 12)), min_size=1, max_size=5))
def test_the_latest_parts_survive_compaction_restarts_and_half_written_snapshots(steps):
    topic, expected = [], {}
    for whole, torn, chunk_bytes in steps:
        writer = StateLog(chunk_bytes)
        assert writer.read(topic)[1] == expected
        topic += writer.write(whole, MANIFEST)
        expected |= whole
        topic = compacted(topic)
        assert StateLog(1).read(topic)[1] == expected
        assert all(len(value) <= 12 for _, value in topic[:-1])
        topic += writer.write(torn, MANIFEST)[:-1]


def test_only_changes_are_written_and_surplus_chunks_leave_the_topic():
    writer = StateLog(8)
    writer.write(PARTS, MANIFEST)
    *entries, _ = writer.write({"engine/model/1": b"short"}, MANIFEST)
    assert dict(entries) == {
        b"part/0/engine/model/1": b"short",
        b"part/1/engine/model/1": None,
        b"part/2/engine/model/1": None,
    }


def test_every_changed_byte_and_every_lost_chunk_is_noticed():
    entries = StateLog(8).write(PARTS, MANIFEST)
    for place, (key, value) in enumerate(entries):
        flipped = (value[:i] + bytes([value[i] ^ 4]) + value[i + 1 :] for i in range(len(value)))
        lost = [] if key == b"manifest" else [None]
        for damaged in (*flipped, value + b"x", *lost):
            with pytest.raises(SnapshotError):
                StateLog(8).read([*entries[:place], (key, damaged), *entries[place + 1 :]])
