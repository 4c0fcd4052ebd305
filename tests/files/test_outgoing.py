import json
import math

import numpy as np
import pytest

from streamdet.config.input import InputSettings
from streamdet.ingest.decoder import Decoder
from streamdet.ingest.files.chunks import Spelling
from streamdet.ingest.files.outgoing import outgoing_messages
from tests.files.reading_aids import DEVICES, HEADER, TIMES_S, as_text, read_whole, sensor_rows


def sent(path, label=None, **settings):
    (outgoing,) = outgoing_messages(path, InputSettings(**settings), label, Spelling())
    return outgoing.messages


def parsed(messages):
    return [json.loads(value, parse_constant=pytest.fail) for value in messages.values]


def test_a_worker_finds_the_records_that_a_backtest_finds(saved):
    rows = sensor_rows("%d.%m.%Y %H:%M", lambda value: str(value).replace(".", ","))
    rows[3][3], rows[4][3], rows[5][4] = "broken", "", "-inf"
    path = saved(as_text([HEADER, *rows], ";"))
    messages = sent(path, key="device", time="timestamp")
    decoded = Decoder(InputSettings(key="device", time="timestamp")).decode(messages)
    whole = read_whole(path, key="device", time="timestamp")
    np.testing.assert_array_equal(decoded.batch.values, whole.values)
    assert decoded.batch.times_s.tolist() == whole.times_s
    assert decoded.batch.keys == whole.keys
    assert decoded.rejects == whole.rejects != []
    assert messages.keys == [device.encode() for device in DEVICES]
    assert messages.timestamps_s.tolist() == TIMES_S
    assert parsed(messages)[4]["temp_c"] is None


def test_codes_keep_their_digits_and_withheld_columns_stay_home(saved):
    path = saved("zip,card,v,n,secret,y\n01234,12345678901234567891,1.5,3,a,1\n")
    assert parsed(sent(path, "y", ignore=["secret"])) == [
        {"zip": "01234", "card": "12345678901234567891", "v": 1.5, "n": 3}
    ]


def test_an_archives_labels_are_not_sent(tmp_path):
    np.savez(tmp_path / "a.npz", X=np.array([[0.1, math.nan], [2, 3]]), y=[0, 1])
    assert parsed(sent(tmp_path / "a.npz")) == [[0.1, None], [2, 3]]


def test_json_lines_go_as_they_are(saved):
    text = b'{"v":  1.50}\nbroken\n{"v": 2}\n'
    assert sent(saved(text)).values == text.splitlines()


def test_json_records_get_keys_and_lose_their_labels(saved):
    path = saved('[{"d": {"id": 7, "y": 1}, "v": 1.5}, {"d": {"id": 8}, "v": 2}]\n{"v": \n')
    messages = sent(path, "d.y", key="d.id")
    assert messages.keys == [b"7", b"8", None]
    assert messages.values == [b'{"d":{"id":7},"v":1.5}', b'{"d":{"id":8},"v":2}', b'{"v":']
