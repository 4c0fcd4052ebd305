import time

import numpy as np
import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

from streamdet.config.load import load_settings
from streamdet.kafka.client.clients import Cluster
from streamdet.kafka.client.history import history_spans, read_spans


def test_history_is_what_was_committed_since_the_moment(broker):
    topic = broker.create_topic(partitions=3)
    producer = Producer(
        {"bootstrap.servers": broker.address, "log_level": 0, "transactional.id": topic}
    )
    producer.init_transactions(60)
    now_ms = int(time.time() * 1000)
    for name, age_h, commit in [("old", 5, True), ("aborted", 1, False), ("new", 1, True)]:
        producer.begin_transaction()
        for n in range(10):
            stamp = now_ms - age_h * 3_600_000
            producer.produce(topic, f"{name}{n}", f"k{n}", partition=n % 2, timestamp=stamp)
        producer.flush()
        producer.commit_transaction() if commit else producer.abort_transaction()
    flags = {"kafka": {"bootstrap.servers": broker.address}, "input.topic": topic}
    settings = load_settings(flags={**flags, "input.key": "kafka"})
    cluster = Cluster(settings)

    def batches(since_s, partition):
        spans = history_spans(cluster, topic, since_s)
        return [m for p, m in read_spans(cluster, settings, spans) if p == partition]

    def values(since_s, partition):
        return [value.decode() for m in batches(since_s, partition) for value in m.values]

    while len(values(None, 1)) < 10:  # the last commit's markers are written in the background
        time.sleep(0.05)
    assert values(None, 1) == [f"{name}{n}" for name in ("old", "new") for n in (1, 3, 5, 7, 9)]
    assert values(7200, 1) == [f"new{n}" for n in (1, 3, 5, 7, 9)]
    assert values(0, 0) == []
    recent = batches(7200, 1)[0]
    assert (recent.offsets[0], recent.keys[0]) == (12, b"k1")
    assert np.all(recent.timestamps_s == (now_ms - 3_600_000) / 1000)
    with Consumer({"bootstrap.servers": broker.address, "group.id": topic}) as consumer:
        assert consumer.committed([TopicPartition(topic, 1)], 60)[0].offset < 0


@pytest.mark.parametrize("recent", [0, 3, 300])
def test_stray_timestamps_do_not_lengthen_a_history(broker, recent):
    topic, now_ms = broker.create_topic(), int(time.time() * 1000)
    producer = Producer({"bootstrap.servers": broker.address, "log_level": 0})
    for n in range(1000 + recent):
        is_old = n < 1000 and n % 300 != 7
        producer.produce(topic, b"1", timestamp=now_ms - is_old * 86_400_000)
    producer.flush(60)
    cluster = Cluster(
        load_settings(flags={"kafka": {"bootstrap.servers": broker.address}, "name": "j"})
    )
    assert history_spans(cluster, topic, 3600) == {0: range(1000, 1000 + recent)}
