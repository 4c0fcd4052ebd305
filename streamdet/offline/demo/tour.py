"""Feeds the plant's readings to the embedded broker, and follows the real worker's output."""

import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import msgspec
from confluent_kafka import Producer

from streamdet.config.job import Settings
from streamdet.core.outcomes import Alert, Incident
from streamdet.errors import StreamdetError
from streamdet.kafka.client import offsets
from streamdet.kafka.client.clients import Cluster
from streamdet.kafka.client.reader import Reader
from streamdet.kafka.client.topics import create_topic
from streamdet.kafka.worker.worker import Worker
from streamdet.offline.demo.plant import DAY_S, FAULT_FREE_READINGS, INTERVAL_S, Plant

TOPIC = "pumps"
ALERTS, INCIDENTS = f"{TOPIC}.alerts", f"{TOPIC}.incidents"
ALERT_RATE = 0.0001
READINGS_PER_S = 500
MOST_READINGS_AT_ONCE, HISTORY_AT_ONCE = 2000, 9000
"""The embedded broker keeps only a few megabytes, so a stalled process must not flood it."""
PATIENCE_S = 60.0
RECENT_NEWS = 100


class Tour:
    """The broker and the worker run until `stack` closes."""

    def __init__(self, stack: ExitStack) -> None:
        settings = _settings(stack.enter_context(_embedded_broker()))
        self._cluster = Cluster(settings)
        create_topic(self._cluster, TOPIC, 1)
        self._producer = self._cluster.producer()
        self._worker = Worker(settings)
        self._running = stack.enter_context(ThreadPoolExecutor(1)).submit(self._worker.run)
        stack.callback(self._worker.stop)
        self._readers = {
            topic: stack.enter_context(closing(Reader(self._cluster, topic, fetch_wait_ms=20)))
            for topic in (ALERTS, INCIDENTS)
        }
        self._read_to: dict[tuple[str, int], int] = {}
        self.plant = Plant()
        self.recent: deque[Alert | Incident] = deque(maxlen=RECENT_NEWS)
        self.flows: deque[float] = deque(maxlen=2 * DAY_S // INTERVAL_S)
        """The first pump's flow over the last two days."""
        self.silent: list[Incident] = []
        self.caught = self.others = 0

    def learn(self) -> None:
        """Returns once the worker has seen a history without faults."""
        while self.plant.count < FAULT_FREE_READINGS:
            self._send(min(FAULT_FREE_READINGS - self.plant.count, HISTORY_AT_ONCE))
            self._catch_up()
        # What the young models took for outliers is no part of the show.
        self._read_to = self._ends()
        for (topic, partition), end in self._read_to.items():
            self._readers[topic].start(partition, end)

    def feed(self, elapsed_s: float) -> None:
        due = FAULT_FREE_READINGS + int(elapsed_s * READINGS_PER_S)
        self._send(min(due - self.plant.count, MOST_READINGS_AT_ONCE))

    def scored(self) -> int:
        return int(self._worker.metrics.total("streamdet_records_total", result="scored"))

    def fault_of(self, alert: Alert) -> str | None:
        return self.plant.faults.get(int(alert.source["offset"]))

    def new_alerts(self) -> list[bytes]:
        """As they were published."""
        self._check_worker()
        for text in self._read(INCIDENTS):
            incident = msgspec.json.decode(text, type=Incident)
            if incident.type == "silent" and incident.status == "open":
                self.silent.append(incident)
                self.recent.append(incident)
        published = self._read(ALERTS)
        for text in published:
            self.recent.append(alert := msgspec.json.decode(text, type=Alert))
            self.caught += self.fault_of(alert) is not None
            self.others += self.fault_of(alert) is None
        return published

    def last_alerts(self) -> list[bytes]:
        """Stops the worker once it has scored everything."""
        self._catch_up()
        self._worker.stop()
        self._running.result()
        ends = self._ends()
        published = []
        for _ in _patiently("the alerts to arrive"):
            if all(self._read_to[place] >= end for place, end in ends.items()):
                break
            published += self.new_alerts()
        return published

    def _read(self, topic: str) -> list[bytes]:
        values = []
        for fetched in self._readers[topic].read():
            values += [message.value() or b"" for message in fetched.messages]
            self._read_to[topic, fetched.partition] += len(fetched.messages)
        return values

    def _ends(self) -> dict[tuple[str, int], int]:
        return {
            (topic, partition): end
            for topic in self._readers
            for partition, end in offsets.stable_ends(
                self._cluster, topic, range(self._cluster.require_topic(topic))
            ).items()
        }

    def _send(self, count: int) -> None:
        for _ in range(count):
            if (reading := self.plant.read()).pump == "pump-1":
                self.flows.append(reading.flow_lpm)
            # In one partition, a reading's offset is its number.
            self._producer.produce(TOPIC, msgspec.json.encode(reading), partition=0)
        self._producer.poll(0)

    def _catch_up(self) -> None:
        self._producer.flush(PATIENCE_S)
        for _ in _patiently("the worker to score every reading"):
            self._check_worker()
            if self.scored() >= self.plant.count:
                return

    def _check_worker(self) -> None:
        if self._running.done():
            self._running.result()


def _patiently(waiting_for: str) -> Iterator[None]:
    deadline = time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline:
        yield
        time.sleep(0.01)
    raise StreamdetError(f"gave up waiting for {waiting_for}; try again on a less busy machine")


@contextmanager
def _embedded_broker() -> Iterator[str]:
    """The broker lives as long as the client that hosts it."""
    host = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    (broker,) = host.list_topics(timeout=PATIENCE_S).brokers.values()
    yield f"{broker.host}:{broker.port}"


def _settings(address: str) -> Settings:
    """The user's own settings and environment are left out, so the demo reaches no real cluster."""
    return Settings.model_validate(
        {
            "kafka": {"bootstrap.servers": address, "fetch.wait.max.ms": 20},
            "input": {"topic": TOPIC, "key": "pump", "time": "time"},
            "detector": {"alert_rate": ALERT_RATE},
            # The embedded broker only pretends to have transactions.
            "worker": {"guarantee": "at_least_once"},
            "metrics": {"enabled": False},
        }
    )
