"""The opening, keys and times, notices, and saved state."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamdet.config.input import InputSettings
from streamdet.core.records import Fields, Messages
from streamdet.errors import IncompatibleStateError
from streamdet.ingest.decoder import Decoder
from tests.decoding.samples import NAMES, decode, encoded, readings, vectors
from tools.fuzz import fuzz, trace


def messages(rows):
    return Messages(encoded(rows), np.arange(len(rows)))


def test_opening_records_are_counted_at_once_and_released_at_the_64th():
    decoder = Decoder(InputSettings())
    early = decoder.decode(messages([b"junk", None, *readings(63)]))
    assert (early.batch, early.scored, len(early.rejects), early.skipped) == (None, 63, 1, 1)
    assert (decoder.fields, decoder.held) == (None, 63)
    settled = decoder.decode(messages(readings(1)))
    assert (len(settled.batch), settled.scored, decoder.held) == (64, 1, 0)
    assert settled.notices == ["Scoring 3 fields: temp, flow, rpm."]


@pytest.mark.parametrize("size", [1, 7, 64, 200])
def test_counts_add_up_when_held_records_are_rejected(size):
    seen = decode([{"id": 1}] * 3 + readings(), size=size)
    assert (seen.scored, [reject.position for reject in seen.rejects]) == (100, [0, 1, 2])


def test_known_fields_are_scored_from_the_first_record():
    decoder = Decoder(InputSettings(), Fields(("rpm", "temp")))
    np.testing.assert_array_equal(
        decoder.decode(messages(readings(1))).batch.values, vectors(1)[:, [2, 0]]
    )


@pytest.mark.parametrize("odd", [{"boot": 1}, {"x1": 1}, [1, 2], [1, 2, 3, 4]])
def test_known_fields_survive_an_odd_first_record(odd):
    decoder = Decoder(InputSettings(), Fields(("x0", "x1", "x2")))
    batch = decoder.decode(messages([odd, *vectors(5).tolist()])).batch
    np.testing.assert_array_equal(batch.values[-5:], vectors(5))


def test_an_extra_field_is_handed_back_unscored():
    rows = [{**row, "Label": n % 2} for n, row in enumerate(readings(10))]
    decoder = Decoder(InputSettings(), extra="label")
    decoder.decode(messages([*rows, {"temp": "", "flow": 1, "Label": "attack"}]))
    assert decoder.finish().extra == [0, 1] * 5 + ["attack"]
    assert decoder.fields.numeric == NAMES


@pytest.mark.parametrize("size", [1, 50, 200])
def test_kafka_keys_and_timestamps_follow_their_records(size):
    values = encoded([b"junk", *([row, row] for row in readings(99))])
    columns = {"keys": [b"k%d" % n for n in range(99)] + [None], "timestamps_s": np.arange(100.0)}
    seen = trace(values, InputSettings(key="kafka"), size=size, **columns)
    assert seen.keys == [f"k{n // 2}" for n in range(2, 198)] + [None, None]
    np.testing.assert_array_equal(seen.times_s, np.arange(2, 200) // 2)
    assert np.isnan(trace(values, InputSettings(time="none"), **columns).times_s).all()


def test_a_record_without_key_time_or_category_is_still_scored():
    rows = [{"pump": 17, "at": "1970-01-01T00:01:00Z", "mode": "eco", **r} for r in readings()]
    odd = {"at": "soon", "mode": 3, "temp": 1}
    seen = decode([*rows, odd], key="pump", time="at", categories=["mode"])
    assert seen.fields == Fields(NAMES, ("mode",))
    assert [record[4:] for record in seen.records[-2:]] == [("17", ("eco",)), (None, ("3",))]
    np.testing.assert_array_equal(seen.times_s[-2:], [60, np.nan])


@pytest.mark.parametrize("size", [1, 30, 1000])
def test_changed_fields_are_reported_once_and_scoring_goes_on(size):
    later = [{"temp": row["temp"], "rpm": 1, "volts": 2, "note": "x"} for row in readings(500)]
    seen = decode([*readings(), *later], size=size)
    appeared, vanished = seen.notices[1:]
    assert appeared == "Scoring volts too, from row 115 on."
    assert "vanished" in vanished and ": flow." in vanished
    assert len(seen.records) == 600


WORDS = {f"word{n}": "x" for n in range(40)}
NEW = "A field has appeared that is not scored: "


def late(changes, count=600, **others):
    rows = [{"site": "a", "motor": {"amps": 1.5}, **others, **row} for row in readings(count)]
    return [row | changes.get(place, {}) for place, row in enumerate(rows)]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (late({199: {"volts": 2}}), [f"{NEW}volts."]),
        (
            late({70: {"motor": {"amps": 1, "hz": 2}}, 71: {"bar": 1}}),
            [f"{NEW}motor.hz.", f"{NEW}bar."],
        ),
        (late({70: {"note": "x"}, 90: {'5"': 1}}), [f'{NEW}5".']),
        (late({n: {"meta": {"rssi": 3}} for n in range(99, 600)}, meta={}), [f"{NEW}meta.rssi."]),
        (
            late({n: {f"k{n}": "x", "volts": n > 500 or None} for n in range(70, 600)}),
            [f"{NEW}volts."],
        ),
        (late({n: {"flow": None} for n in range(101, 300)}), []),
        (
            late({n: {"flow": None} for n in range(101, 301)} | {301: {"volts": 2}}),
            ["A field has vanished from the last 200 records: flow.", f"{NEW}volts."],
        ),
        (late({90: {"site": None}}), ["Records without a site, such as row 90,"]),
    ],
)
def test_notices_are_the_same_at_any_batch_size(rows, expected):
    listed = {"key": "site", "fields": ["motor.amps", *NAMES]}
    first, *others = (decode(rows, size, **listed).notices for size in (1, 99, 100, 600))
    assert others == [first] * 3
    assert len(first) == 2 + len(expected)
    assert all(map(str.startswith, first[2:], expected, strict=True))


@pytest.mark.parametrize("name", [b"nome", b"nam\x94"])
def test_a_new_member_does_not_change_how_its_record_is_read(name):
    """Only the quick path reads a wrapper that has lost its name, so both must take that path."""
    rows = [{"name": "pump", "timestamp": 1, "fields": row} for row in readings()]
    rows = encoded(rows + rows[:2])
    rows[100:] = [row.replace(b"name", name) for row in rows[100:]]
    for size in (1, 200):
        np.testing.assert_array_equal(decode(rows, size, key="kafka").values[100:], vectors(2))


@pytest.mark.parametrize("size", [99, 100])
def test_a_new_field_is_noticed_in_a_wrapper_and_late_among_many_members(size):
    changes = [{"op": "c", "after": row} for row in late({150: {"volts": 2}})]
    assert decode(changes, size, fields=NAMES).notices[-1].startswith(f"{NEW}volts.")
    wordy = late({n: {"volts": 2} for n in range(4070, 5200)}, 5200, **WORDS)
    assert decode(wordy, size, fields=NAMES).notices[-1].startswith(f"{NEW}volts.")


def settled_state(**options):
    decoder = Decoder(InputSettings(**options))
    decoder.decode(messages([{"site": "a", "built_at": 1.8e9, **row} for row in readings()]))
    return decoder.state()


@pytest.mark.parametrize(
    "change", [{"key": "site"}, {"categories": ["site"]}, {"time": "built_at"}]
)
def test_settings_that_change_how_records_are_read_are_refused(change):
    with pytest.raises(IncompatibleStateError, match=f"input.{next(iter(change))} was unset"):
        Decoder.restore(settled_state(), InputSettings(**change))


def test_settings_that_keep_the_fields_are_accepted():
    restored = Decoder.restore(settled_state(), InputSettings(fields=NAMES, time="none"))
    assert restored.fields.numeric == NAMES


@pytest.mark.parametrize(
    ("before", "held", "kept"),
    [({}, b"[1, 2, 3]", 0), ({"format": "float32", "dimensions": 1}, vectors(1).tobytes(), 1)],
)
def test_the_format_may_be_corrected_while_messages_are_held(before, held, kept):
    decoder = Decoder(InputSettings(**before))
    decoder.decode(messages([held]))
    decoder = Decoder.restore(decoder.state(), InputSettings(format="float64", dimensions=3))
    decoded = decoder.decode(messages([vectors().tobytes()]))
    assert (len(decoded.batch), len(decoded.rejects)) == (100 + kept, 1 - kept)


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(st.lists(st.binary(max_size=40) | st.none()), st.sampled_from(["json", "csv", "float32"]))
def test_any_bytes_are_accounted_for(junk, name):
    opening = {
        "json": encoded([vectors().tolist()]),
        "csv": [b"1,2,3\n" * 100],
        "float32": [vectors().astype("f4").tobytes()],
    }
    seen = decode([*opening[name], *junk], format=name, dimensions=3)
    counted = {record[0] for record in seen.records} | {reject.position for reject in seen.rejects}
    assert len(counted) + seen.skipped == 1 + len(junk)


def test_damaged_messages_of_every_format():
    totals = fuzz(range(5))
    assert min(totals["scored"], totals["rejected"]) > 1000
