import json
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request

import numpy as np
import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

from streamdet.config.load import load_settings
from streamdet.kafka.client.clients import Cluster
from streamdet.kafka.worker.state_reader import read_state
from streamdet.kafka.worker.worker import Worker

SPIKE = '{"a": 20, "b": 20, "c": -500, "d": 20}'


def wait_until(condition, timeout_s=90):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.03)
    return result


def readings(count, seed=0, fields="abcd", **more):
    values = np.random.default_rng(seed).normal(20, 1, (count, len(fields))).round(3)
    return [json.dumps(dict(zip(fields, row, strict=True), **more)) for row in values.tolist()]


def http_get(port, path):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(f"http://127.0.0.1:{port}{path}", timeout=30) as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as reply:
        return reply.code, reply.read().decode()


def streamdet(*arguments, **options):
    command = [sys.executable, "-m", "streamdet", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


class Running(threading.Thread):
    """A worker in a thread. Leaving the block stops it, and raises what it raised."""

    def __init__(self, settings):
        super().__init__(daemon=True)
        self.worker = Worker(settings)
        self.error = None

    def run(self):
        try:
            self.worker.run()
        except BaseException as error:
            self.error = error

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.worker.stop()
        self.join(90)
        assert not self.is_alive()
        if self.error:
            raise self.error

    def total(self, name, **label):
        return self.worker.metrics.total(f"streamdet_{name}", **label)

    def wait(self, condition):
        wait_until(lambda: self.error or condition(), timeout_s=240)  # a first compile may be in it
        if self.error:
            raise self.error

    def wait_for_records(self, count):
        self.wait(lambda: self.total("records_total") >= count)

    def wait_until_ready(self):
        self.wait(self.worker.ready.is_set)

    def crash(self, monkeypatch):
        """Ends the worker without the snapshot that a clean stop would write."""
        with monkeypatch.context() as patch:
            patch.setattr("streamdet.kafka.worker.loop.Loop._commit_last", lambda _: True)
            patch.setattr("streamdet.kafka.worker.loop.Loop._finish", lambda _: None)
            self.__exit__()


class Job:
    """A fresh input topic, and ways to feed it, run workers on it and read what they wrote."""

    def __init__(self, broker, partitions=1, **flags):
        self.broker = broker
        self.topic = broker.create_topic(partitions=partitions)
        # At this rate alerts come all along, and their scores show any difference in the models.
        self.flags = {"input.topic": self.topic, "detector.alert_rate": 0.03, **flags}
        self.flags["metrics.enabled"] = False
        self.client = {"bootstrap.servers": broker.address}
        self.cluster = Cluster(self.settings())

    def settings(self, flags=None):
        merged = self.flags | (flags or {})
        return load_settings(flags=merged | {"kafka": self.client | merged.get("kafka", {})})

    def send(self, values, partition=0, topic=None, **options):
        producer = Producer(self.client | {"enable.idempotence": True})
        for value in values:
            producer.produce(topic or self.topic, value, partition=partition, **options)
        assert producer.flush(60) == 0

    def run(self, flags=None):
        worker = Worker(self.settings(flags), exit_at_end=True)
        worker.run()
        return lambda name, **label: worker.metrics.total(f"streamdet_{name}", **label)

    def running(self, flags=None):
        return Running(self.settings(flags))

    def entries(self, role, partition=0, name=None):
        topic = f"{name or self.topic}.{role}"
        return list(read_state(self.cluster, topic, partition, lambda _: None))

    def output(self, role, partition=0, name=None):
        return [json.loads(value) for _, value in self.entries(role, partition, name)]

    def undisturbed(self, role, partition=0, flags=None):
        """The output of another job, which reads all of the topic in one go."""
        self.run({"name": f"{self.topic}-calm", **(flags or {})})
        messages = self.output(role, partition, f"{self.topic}-calm")
        assert messages
        return messages

    def committed(self, partition=0):
        with Consumer(self.client | {"group.id": self.topic}) as consumer:
            return consumer.committed([TopicPartition(self.topic, partition)], 60)[0]

    def set_offset(self, offset, partition=0, metadata=""):
        with Consumer(self.client | {"group.id": self.topic}) as consumer:
            place = TopicPartition(self.topic, partition, offset, metadata)
            consumer.commit(offsets=[place], asynchronous=False)


@pytest.fixture
def job(broker):
    return Job(broker)
