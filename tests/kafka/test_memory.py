"""What bounds the memory. The benchmark's row `backlogs` measures it."""

import base64
import json
from contextlib import closing

from confluent_kafka import Producer

from streamdet.kafka.client.fetch_size import LARGEST_BYTES, SMALLEST_BYTES, fitting_bytes
from streamdet.kafka.client.reader import Reader
from tests.kafka.conftest import Job, readings, wait_until


def test_a_message_is_copied_once_however_many_rejects_it_has(job):
    bad = json.dumps([{"a": "bad"}] * 50)
    job.send([*readings(1000), bad, bad])
    job.run({"output.copy_payload": True})
    rejects = job.output("rejects")
    assert len(rejects) == 100
    copies = {r["id"]: base64.b64decode(r["payload"]) for r in rejects if "payload" in r}
    assert copies == {f"{job.topic}/0/{offset}/0": bad.encode() for offset in (1000, 1001)}


def test_fetches_are_small_only_for_what_compresses_well():
    ordinary = [one.encode() for one in readings(200, fields="abcdefghijklmnop")]
    assert fitting_bytes(ordinary) == LARGEST_BYTES
    assert fitting_bytes([ordinary[0] + b" " * 900_000]) == SMALLEST_BYTES
    assert SMALLEST_BYTES < fitting_bytes([b""] * 200) < LARGEST_BYTES / 10


def test_a_reader_that_changes_its_fetch_size_gives_each_message_once(broker, monkeypatch):
    job, sizes = Job(broker, 2), []
    sent = [one.encode() for one in readings(8000)] + [b" " * 500_000] * 150
    sent += sent[:20]  # An end like the start, or the fetches would never grow.
    producer = Producer(job.client | {"compression.type": "zstd", "enable.idempotence": True})
    for partition, values in enumerate([sent, sent[:8000]]):
        for value in values:
            producer.produce(job.topic, value, partition=partition)
    assert producer.flush(60) == 0
    build = job.cluster.consumer

    def consumer(fixed, defaults):
        sizes.append(fixed["fetch.max.bytes"])
        return build(fixed, defaults=defaults)

    monkeypatch.setattr(job.cluster, "consumer", consumer)
    monkeypatch.setattr("streamdet.kafka.client.fetch_size._FIRST_LOOK_BYTES", 100_000)
    monkeypatch.setattr("streamdet.kafka.client.fetch_size._LOOK_BYTES", 100_000)
    monkeypatch.setattr("streamdet.kafka.client.reader._BATCH_MESSAGES", 50)
    offsets = {0: [], 1: []}
    with closing(Reader(job.cluster, job.topic)) as reader:

        def has_read_all():
            for fetched in reader.read():
                offsets[fetched.partition] += [message.offset() for message in fetched.messages]
            return len(offsets[0]) >= len(sent) and len(offsets[1]) >= 8000

        reader.read_only({0: 0, 1: 0})
        wait_until(has_read_all)
    assert offsets == {0: [*range(len(sent))], 1: [*range(8000)]}
    assert sizes[0] == SMALLEST_BYTES < sizes[1]
    assert SMALLEST_BYTES in sizes[2:]
