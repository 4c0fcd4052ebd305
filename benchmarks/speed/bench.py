"""What the benchmarks share: a scratch folder, one broker, and the ways to feed and watch it."""

import json
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, closing
from functools import cached_property
from itertools import count
from pathlib import Path

import numpy as np
from confluent_kafka import Consumer, Producer, TopicPartition

from benchmarks.speed.processes import STREAMDET, Command
from benchmarks.speed.results import BenchmarkError
from tools.broker import Broker, missing_tools
from tools.registry import StandInRegistry

Route = Callable[[bytes], tuple[bytes | None, int]]
"""Gives a message its Kafka key and its partition, or -1 for that of the key."""
RECORDS_PER_S = 10_000


class Bench(ExitStack):
    def __init__(self, runs: int, scale: float, peer_keys: int) -> None:
        super().__init__()
        self.runs, self.peer_keys = runs, peer_keys
        self._scale = scale
        self._observers: dict[str, Consumer] = {}
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="streamdet-")))

    def scaled(self, size: int) -> int:
        return round(size * self._scale)

    def medians[Name, Figures: (float, np.ndarray)](
        self, trials: Mapping[Name, Callable[[], Figures]]
    ) -> dict[Name, Figures]:
        """The trials take turns, so that a machine that slows down slows all of them."""
        rounds = [{name: trial() for name, trial in trials.items()} for _ in range(self.runs)]
        return {name: np.median([found[name] for found in rounds], axis=0) for name in trials}

    @cached_property
    def broker(self) -> Broker:
        if reason := missing_tools():
            raise BenchmarkError(reason)
        return self.enter_context(Broker(properties={"log.segment.delete.delay.ms": 0}))

    @cached_property
    def registry(self) -> StandInRegistry:
        return self.enter_context(StandInRegistry())

    def producer(self, **settings: object) -> Producer:
        defaults = {"bootstrap.servers": self.broker.address, "enable.idempotence": True}
        defaults |= {"log_level": 3}
        return Producer(defaults | {k.replace("_", "."): v for k, v in settings.items()})

    def topic_of(
        self,
        messages: Iterable[bytes],
        records_each: int = 1,
        partitions: int = 1,
        route: Route | None = None,
    ) -> str:
        topic = self.broker.create_topic(partitions=partitions)
        Feed(self.producer(), topic, partitions, records_each).send(messages, route)
        return topic

    def worker(self, topic: str, settings: Mapping | None = None, job: str = "") -> Command:
        """`streamdet run`, as a new job unless one is named."""
        job = job or uuid.uuid4().hex
        config = self.folder / f"{job}.yaml"
        config.write_text(json.dumps(settings or {}))
        place = ["-b", self.broker.address, "-t", topic]
        return [STREAMDET, "run", "-c", config, *place, "--name", job]

    def committed(self, topic: str, partitions: int = 1) -> int:
        """The sum of the offsets that the job named after the topic has committed."""
        if topic not in self._observers:
            observer = Consumer({"bootstrap.servers": self.broker.address, "group.id": topic})
            self._observers[topic] = self.enter_context(closing(observer))
        asked = [TopicPartition(topic, partition) for partition in range(partitions)]
        return sum(max(place.offset, 0) for place in self._observers[topic].committed(asked, 60))


class Feed:
    """Stamps records as if they came at RECORDS_PER_S, since windows stretch with event time."""

    def __init__(
        self, producer: Producer, topic: str, partitions: int = 1, records_each: int = 1
    ) -> None:
        self._producer, self._topic, self._partitions = producer, topic, partitions
        self._step_ms = 1000 * records_each / RECORDS_PER_S
        # Brokers refuse stamps from the future, and delete those older than a week.
        self._start_ms = (time.time() - 86_400) * 1000
        self.sent = 0

    def send(self, messages: Iterable[bytes], route: Route | None = None) -> None:
        produce, topic, partitions = self._producer.produce, self._topic, self._partitions
        number = self.sent - 1
        for message, number in zip(messages, count(self.sent)):
            stamp_ms = int(self._start_ms + number * self._step_ms)
            key, partition = route(message) if route else (None, number % partitions)
            while True:
                try:
                    produce(topic, message, key, partition, timestamp=stamp_ms)
                    break
                except BufferError:
                    self._producer.poll(0.01)
        self.sent = number + 1
        if self._producer.flush(120):
            raise BenchmarkError(f"the broker did not take the messages for {topic}")


def tell(progress: str) -> None:
    print(f"  ({progress})", file=sys.stderr, flush=True)
