"""Fetches stay small on the way to messages that unpack to far more than those at hand."""

from contextlib import closing

import pytest
from confluent_kafka import Producer

from streamdet.kafka.client.fetch_size import SMALLEST_BYTES
from streamdet.kafka.client.reader import Reader
from tests.kafka.conftest import Job, readings, wait_until


@pytest.mark.parametrize("padding", [0, 200_000])
def test_fetches_grow_only_if_the_backlog_ends_as_it_begins(broker, monkeypatch, padding):
    job, sizes, offsets = Job(broker, 1), [], []
    sent = [one.encode() for one in readings(5000)]
    sent += [one + b" " * padding for one in sent[:20]]
    producer = Producer(job.client | {"compression.type": "zstd", "enable.idempotence": True})
    for value in sent:
        producer.produce(job.topic, value)
    assert producer.flush(60) == 0
    build = job.cluster.consumer

    def consumer(fixed, defaults):
        sizes.append(fixed["fetch.max.bytes"])
        return build(fixed, defaults=defaults)

    monkeypatch.setattr(job.cluster, "consumer", consumer)
    monkeypatch.setattr("streamdet.kafka.client.fetch_size._FIRST_LOOK_BYTES", 100_000)
    monkeypatch.setattr("streamdet.kafka.client.fetch_size._LOOK_BYTES", 100_000)
    monkeypatch.setattr("streamdet.kafka.client.backlog_ends._WAIT_S", 30)
    monkeypatch.setattr("streamdet.kafka.client.reader._BATCH_MESSAGES", 500)
    with closing(Reader(job.cluster, job.topic)) as reader:

        def has_read_all():
            for fetched in reader.read():
                offsets.extend(message.offset() for message in fetched.messages)
            return len(offsets) >= len(sent)

        reader.start(0, 0)
        wait_until(has_read_all)
    assert offsets == [*range(len(sent))]
    assert (max(sizes) == SMALLEST_BYTES) == bool(padding)
    assert len(sizes) == 2
