"""A small sensor file, and a way to read a whole file at once."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np

from streamdet.config.input import InputSettings
from streamdet.ingest.files.reading import read_file

ROWS = 120
_random = np.random.default_rng(0)
HEADER = ["timestamp", "id", "device", "temp_c", "pressure_pa"]
MOMENTS = [datetime(2026, 3, 11, 8, tzinfo=UTC) + timedelta(minutes=47 * i) for i in range(ROWS)]
TIMES_S = [moment.timestamp() for moment in MOMENTS]
DEVICES = [f"pump-{i % 3}" for i in range(ROWS)]
VALUES = np.column_stack(
    [_random.normal(64, 1, ROWS).round(2), _random.normal(101_000, 300, ROWS).round(1)]
)


def sensor_rows(date="%Y-%m-%dT%H:%M:%S", number=str):
    return [
        [MOMENTS[i].strftime(date), str(500 + i), DEVICES[i], *map(number, VALUES[i].tolist())]
        for i in range(ROWS)
    ]


def as_text(rows, separator=",", end="\n"):
    return "".join(separator.join(row) + end for row in rows)


@dataclass
class Whole:
    fields: tuple
    values: np.ndarray
    positions: list
    times_s: list | None
    keys: list | None
    labels: list
    rejects: list
    notices: str


def read_whole(path, label=None, decimal=None, fields=None, **settings):
    chunks = list(
        read_file(path, InputSettings(**settings), label=label, decimal=decimal, fields=fields)
    )
    records = [chunk.records for chunk in chunks if chunk.records]
    batches = [one.batch for one in records]
    return Whole(
        records[0].fields.numeric,
        np.concatenate([batch.values for batch in batches]),
        [row for batch in batches for row in batch.positions.tolist()],
        None if batches[0].times_s is None else [t for b in batches for t in b.times_s.tolist()],
        None if batches[0].keys is None else [key for batch in batches for key in batch.keys],
        [label for one in records if one.labels for label in one.labels.texts()],
        [reject for chunk in chunks for reject in chunk.rejects],
        " ".join(notice for chunk in chunks for notice in chunk.notices),
    )


def assert_is_the_sensor_file(path, **options):
    whole = read_whole(path, key="device", time="timestamp", **options)
    assert [name.lower() for name in whole.fields] == HEADER[3:]
    assert whole.values.tolist() == VALUES.tolist()
    assert whole.positions == list(range(ROWS))
    assert whole.times_s == TIMES_S
    assert whole.keys == DEVICES
    assert whole.rejects == []
