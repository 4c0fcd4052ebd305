import gzip
import io
import json
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streamdet.config.input import InputSettings
from streamdet.core.records import Fields
from streamdet.errors import UsageError
from streamdet.ingest.files.reading import read_file
from tests.files.reading_aids import (
    DEVICES,
    HEADER,
    MOMENTS,
    ROWS,
    VALUES,
    assert_is_the_sensor_file,
    read_whole,
    sensor_rows,
)


def objects(date="%Y-%m-%dT%H:%M:%S"):
    return [dict(zip(HEADER, row, strict=True)) for row in sensor_rows(date, float)]


def lines(records, end="\n"):
    return "".join(json.dumps(record) + end for record in records)


def written(write, *arguments, **named):
    file = io.BytesIO()
    write(file, *arguments, **named)
    return file.getvalue()


def parquet(table):
    return written(lambda file: pq.write_table(pa.table(table), file, row_group_size=50))


JSON = {
    "lines": lines(objects()),
    "windows": "\ufeff" + lines(objects(), "\r\n"),
    "old mac": lines(objects(), "\r"),
    "empty lines": lines(objects(), "\n  \n"),
    "remarks": "// exported\n```json\n" + lines(objects()) + "```",
    "commas": lines(objects(), ",\n"),
    "array": json.dumps(objects()),
    "indented array": json.dumps(objects(), indent=2),
    "array with a record a line": "[" + lines(objects(), ",\n") + "]",
    "indented objects": "".join(json.dumps(record, indent=1) for record in objects()),
    "day first": lines(objects("%d/%m/%Y %H:%M:%S")),
    "month first": lines(objects("%m/%d/%Y %H:%M")).replace("/", "\\/"),
    "month names": lines(objects("%d %b %Y %H:%M")),
}


@pytest.mark.parametrize("name", JSON)
def test_json_as_it_is_saved(name, saved, piped, small_blocks):
    assert_is_the_sensor_file(saved(JSON[name]))
    assert_is_the_sensor_file(piped(gzip.compress(JSON[name].encode())))


def test_a_broken_line_is_rejected_and_counted(saved):
    whole = read_whole(
        saved('{"v": 1.5, "y\n{"v": 2.5, "y": 0}\n{"v": NaN, "y": 1}\n{"v": 7, "y": true}'), "y"
    )
    assert [reject.position for reject in whole.rejects] == [0, 2]
    assert (whole.positions, whole.labels) == ([1, 3], ["0", "true"])


@pytest.mark.parametrize("text", ['[{"v": 1}, {"v": 2}, {"v" 3}]', '[{"v": 1}, {"v": 2}'])
def test_a_broken_array_names_its_record(text, saved):
    with pytest.raises(UsageError, match=r"Record 2 of .* not valid JSON"):
        read_whole(saved(text))


def test_json_arrays_of_numbers(saved):
    for text in (lines(VALUES.tolist()), json.dumps(VALUES.tolist())):
        assert read_whole(saved(text)).values.tolist() == VALUES.tolist()
    series = read_whole(saved(json.dumps(VALUES[:, 0].tolist())))
    assert series.values.tolist() == VALUES[:, :1].tolist()


@pytest.mark.parametrize("zone", [None, "UTC", "Asia/Tokyo"])
def test_parquet(zone, saved, piped):
    content = parquet(
        {
            "timestamp": pa.array(MOMENTS).cast(pa.timestamp("ns", zone)),
            "id": np.arange(ROWS),
            "device": pa.array(DEVICES).dictionary_encode(),
            "temp_c": VALUES[:, 0],
            "pressure_pa": VALUES[:, 1],
            "blob": [b"\xff"] * ROWS,
        }
    )
    assert_is_the_sensor_file(saved(content))
    assert_is_the_sensor_file(piped(content))


def test_nested_parquet_columns_get_dotted_names(saved):
    table = {"m": [{"a": 1.5, "on": True}, None], "v": [[2.0, 3.0], [4.0]]}
    whole = read_whole(saved(parquet({**table, "price": [Decimal("0.10"), Decimal("2.25")]})))
    assert whole.fields == ("m.a", "m.on", "v.0", "v.1", "price")
    np.testing.assert_array_equal(
        whole.values, [[1.5, 1, 2, 3, 0.1], [np.nan, np.nan, 4, np.nan, 2.25]]
    )


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("kind", ["<f8", ">f4", "f2", "i4", "u1"])
def test_numpy_files(order, kind, saved, piped, monkeypatch):
    monkeypatch.setattr("streamdet.ingest.files.arrays.BLOCK_BYTES", 1)
    rows = np.asarray(np.random.default_rng(0).uniform(0, 200, (700, 3)), kind, order)
    labels = np.arange(700) % 2
    assert read_whole(piped(written(np.save, rows))).values.tolist() == rows.tolist()
    whole = read_whole(saved(written(np.savez_compressed, X=rows, y=labels)))
    assert whole.fields == ("x0", "x1", "x2")
    assert whole.values.tolist() == rows.tolist()
    assert whole.labels == list(map(str, labels))


def test_y_is_not_scored_even_when_another_column_is_the_label(saved):
    path = saved(written(np.savez, X=VALUES, y=np.arange(ROWS) % 2))
    assert read_whole(path, label="x1").fields == ("x0",)


def test_a_structured_array_keeps_its_names(saved):
    rows = np.array([(1.5, "a"), (2.5, "b")], [("v", "f8"), ("device", "U4")])
    whole = read_whole(saved(written(np.save, rows)), key="device")
    assert (whole.fields, whole.keys) == (("v",), ["a", "b"])


def test_given_fields_replace_the_choice(saved):
    fields = Fields(("pressure_pa", "temp_c"))
    for content in (JSON["lines"], parquet({"temp_c": VALUES[:, 0], "pressure_pa": VALUES[:, 1]})):
        assert read_whole(saved(content), fields=fields).values.tolist() == VALUES[:, ::-1].tolist()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (written(np.save, np.array([{}], dtype=object)), "real numbers"),
        (written(np.save, np.zeros((2, 2, 2))), "3-dimensional"),
        (written(np.save, np.zeros((2, 20_000), "u1")), "over the limit"),
        (written(np.save, VALUES)[:-9], "cut short"),
        (written(np.save, VALUES).replace(b"}", b" ", 1), "damaged"),
        (written(np.savez, a=VALUES, b=VALUES), "save the records as X"),
        (written(np.savez, X=VALUES, y=np.zeros(3)), "one label for each"),
        (written(np.savez, X=VALUES)[:-30], "cut short"),
        (parquet({"v": VALUES[:, 0]})[:-9], "cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_files_name_the_cause(content, cause, saved):
    with pytest.raises(UsageError, match=cause):
        read_whole(saved(content))


@pytest.mark.parametrize("line", ["{},2.5\n", '{{"a": {}, "b": 2.5}}\n'])
def test_a_long_file_is_never_held_whole(line, saved, monkeypatch):
    monkeypatch.setattr("streamdet.ingest.files.source.BLOCK_BYTES", 2**14)
    monkeypatch.setattr("streamdet.ingest.files.delimited.FOOTER_BYTES", 256)
    path = saved("".join(line.format(i % 97 / 7) for i in range(40_000)))
    sizes = [len(c.records.batch) for c in read_file(path, InputSettings()) if c.records]
    assert sum(sizes) == 40_000
    assert max(sizes) < 2000
