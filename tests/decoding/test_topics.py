"""Formats from end to end: real Apache Kafka, the real worker, and a producer that is not ours."""

import json
import random
import subprocess
from pathlib import Path

import numpy as np
import pytest

from streamdet import Detector
from tests.decoding.samples import NAMES, avro_schema, encoded, vectors
from tests.kafka.conftest import Job
from tools.broker import class_path
from tools.fuzz import avro_message, damaged
from tools.registry import StandInRegistry

PLANTED = list(range(299, 1500, 200))
VECTORS = vectors(1500)
VECTORS[PLANTED, 1] += 128
VECTORS = VECTORS.astype(np.float32).astype(np.float64)
READINGS = [dict(zip(NAMES, row, strict=True)) for row in VECTORS.tolist()]


@pytest.fixture(scope="module")
def stand_in():
    with StandInRegistry() as running:
        running.register("avro", {"schema": json.dumps(avro_schema())})
        running.register("json", {"schema": "{}", "schemaType": "JSON"})
        yield running


def start(broker, values, **options):
    job = Job(broker, **{f"input.{k}": v for k, v in {"time": "none", **options}.items()})
    job.send(encoded(values))
    return job


def verdicts(job):
    """The alerts, without what tells one topic from another."""
    return [
        {name: value for name, value in alert.items() if name not in ("id", "source")}
        for alert in job.output("alerts")
    ]


def assert_as_detector(job, times=None):
    result = Detector(alert_rate=job.settings().detector.alert_rate).process(VECTORS, times=times)
    assert result.outlier[PLANTED].all()
    scores = [alert["score"] for alert in job.output("alerts")]
    np.testing.assert_allclose(scores, result.score[result.outlier], rtol=1e-3)


@pytest.fixture(scope="module")
def expected(broker):
    job = start(broker, READINGS)
    job.run()
    assert_as_detector(job)
    return verdicts(job)


FORMATS = {
    "arrays": ("json", VECTORS.reshape(-1, 10, 3).tolist()),
    "debezium": ("json", [{"op": "c", "after": {"id": n, **r}} for n, r in enumerate(READINGS)]),
    "csv": ("csv", [",".join(map(repr, row)).encode() for row in VECTORS.tolist()]),
    "float32": ("float32", [row.tobytes() for row in VECTORS.astype("<f4")]),
    "float64": ("float64", [rows.tobytes() for rows in VECTORS.reshape(3, -1)]),
    "avro": ("avro", [avro_message(1, avro_schema(), row) for row in READINGS]),
    "json_schema": ("json_schema", [b"\0\0\0\0\2" + value for value in encoded(READINGS)]),
}


@pytest.mark.parametrize("case", FORMATS)
def test_the_same_vectors_give_the_same_alerts(broker, stand_in, expected, case):
    name, values = FORMATS[case]
    job = start(broker, values, format=name, columns=NAMES, registry={"url": stand_in.url})
    job.run()
    assert verdicts(job) == expected


def test_a_java_producer(broker):
    text = Job(broker)
    options = {"format": "float32", "byte_order": "big", "columns": NAMES}
    floats = Job(broker, **{f"input.{name}": value for name, value in options.items()})
    times_ms = 1_790_000_000_000 + 250 * np.arange(len(VECTORS))
    lines = [
        ",".join(map(repr, [ms, *row]))
        for ms, row in zip(times_ms.tolist(), VECTORS.tolist(), strict=True)
    ]
    source = Path(__file__).with_name("ReadingProducer.java")
    command = ["java", "-cp", class_path(), source, broker.address, text.topic, floats.topic]
    sent = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True)
    assert sent.returncode == 0, sent.stderr
    for job in (text, floats):
        total = job.run()
        assert total("records_total", result="scored") == total("records_total") == len(VECTORS)
        assert job.committed().offset >= len(VECTORS) + 250  # the aborted records are in the log
    assert_as_detector(text, times_ms / 1000)
    assert verdicts(floats) == verdicts(text)


def test_rejected_bytes_change_no_model_and_all_are_counted(broker, expected):
    rng = random.Random(0)
    junk = [b"}" + (damaged(reading, rng) or b"") for reading in READINGS[:300]]
    junk += [b'{"temp": 9e9, "flow": "high"}', b"[" * 10**5, b"", b"{}", *[None] * 6]
    values = encoded(READINGS)
    for value in junk:
        values.insert(rng.randrange(len(values)), value)
    job = start(broker, values)
    total = job.run()
    counts = [total("records_total", result=name) for name in ("scored", "rejected", "skipped")]
    assert counts == [1500, 304, 6]
    assert len(job.output("rejects")) == 304
    assert verdicts(job) == expected


def test_a_topic_too_short_to_settle_its_fields_is_counted(broker):
    job = start(broker, [*READINGS[:10], b"{", None])
    total = job.run()
    counts = [total("records_total", result=name) for name in ("scored", "rejected", "skipped")]
    assert counts == [10, 1, 1]
    job.send(encoded(READINGS[10:]))
    assert job.run()("records_total") == 1490
    assert_as_detector(job)


def test_the_worker_waits_out_a_registry_outage(broker, stand_in, expected):
    evolved = avro_schema(rpm="float", temp=["null", "double"], flow="double")
    evolved_id = stand_in.register("avro", {"schema": json.dumps(evolved)})["id"]
    job = start(broker, FORMATS["avro"][1][:700], format="avro", registry={"url": stand_in.url})

    def end_outage_after_two_tries(running):
        refused = stand_in.refused
        running.wait(lambda: stand_in.refused >= refused + 2)
        stand_in.outage = None

    stand_in.outage = "hang up"
    with job.running() as running:
        end_outage_after_two_tries(running)
        running.wait_for_records(700)
        stand_in.outage = 503
        job.send([avro_message(evolved_id, evolved, row) for row in READINGS[700:]])
        end_outage_after_two_tries(running)
        running.wait_for_records(1500)
        assert running.total("records_total", result="scored") == 1500
    assert job.output("rejects") == []
    assert verdicts(job) == expected
