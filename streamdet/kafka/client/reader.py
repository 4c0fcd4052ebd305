"""Reads chosen partitions of one topic from chosen offsets, outside any group."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from streamdet.kafka.client.backlog_ends import last_messages
from streamdet.kafka.client.clients import Cluster, is_denied
from streamdet.kafka.client.columns import by_partition, offset_of
from streamdet.kafka.client.fetch_size import SMALLEST_BYTES, FetchSize
from streamdet.kafka.client.hangs import close_within

log = logging.getLogger(__name__)

_BATCH_MESSAGES = 16_000
_BATCH_BYTES = 4 * 2**20
_BUSY_WAIT_S = 0.004
_IDLE_WAIT_S = 0.1
_UNREADABLE = (KafkaError._BAD_COMPRESSION, KafkaError._NOT_IMPLEMENTED, KafkaError._BAD_MSG)


@dataclass(slots=True)
class Fetched:
    """What one read brought for one partition."""

    partition: int
    messages: list[Message] = field(default_factory=list)
    end: int | None = None
    """Set if nothing readable follows. Lies past transaction markers, which are not delivered."""
    out_of_range: bool = False
    """The next offset no longer exists; the partition stays silent until it is started anew."""


class Reader:
    def __init__(self, cluster: Cluster, topic: str, fetch_wait_ms: int = 100) -> None:
        self._cluster = cluster
        self.topic = topic
        self._fetch_wait_ms = fetch_wait_ms
        self._fetch_size = FetchSize() if cluster.leaves_fetch_size(topic) else None
        self._consumer = self._new_consumer()
        self._fetch_bytes = SMALLEST_BYTES
        self._reading: dict[int, int] = {}
        """Each partition's next offset."""
        self._bulky: dict[int, int] = {}
        """The offsets of messages for whose sake the fetches stay small."""
        self._is_idle = False
        self._batch_size = 1
        self.is_behind = False
        """Whether the last read left messages waiting."""

    def start(self, partition: int, offset: int) -> None:
        self.start_all({partition: offset})

    def start_all(self, positions: Mapping[int, int]) -> None:
        if not positions:
            return
        if not self._reading:
            # A client that is not yet connected would look for the leader only a second later.
            with suppress(KafkaException):
                self._consumer.list_topics(self.topic, timeout=2)
        for partition in positions:
            self.stop(partition)
        places = [TopicPartition(self.topic, *place) for place in positions.items()]
        self._consumer.incremental_assign(places)
        self._reading.update(positions)

    def stop(self, partition: int) -> None:
        """Also discards what was fetched ahead for it."""
        if partition in self._reading:
            self._consumer.incremental_unassign([TopicPartition(self.topic, partition)])
            del self._reading[partition]

    def read_only(self, positions: Mapping[int, int]) -> None:
        """Stops all other partitions, and starts at its offset each that is not being read."""
        for partition in self._reading.keys() - positions.keys():
            self.stop(partition)
        for partition in positions.keys() - self._reading.keys():
            self.start(partition, positions[partition])

    def read(self, *, may_idle: bool = True) -> list[Fetched]:
        if self._fetch_size and self._fetch_size.bytes != self._fetch_bytes:
            if self._fetch_size.bytes > self._fetch_bytes:
                self._look_ahead(self._fetch_size)
            self._renew_consumer()
            self._fetch_bytes = self._fetch_size.bytes
        # consume() waits for a full batch or the whole timeout, so an idle reader asks for one.
        is_idle = self._is_idle and may_idle
        size, wait_s = (1, _IDLE_WAIT_S) if is_idle else (self._batch_size, _BUSY_WAIT_S)
        with self._cluster.explained(f"read the topic {self.topic}", self.topic):
            batch = self._consumer.consume(size, wait_s)
        self._is_idle = not batch
        self.is_behind = len(batch) == size == self._batch_size
        if batch:
            message_bytes = max(len(batch[0]), len(batch[-1]), 1)
            self._batch_size = min(_BATCH_MESSAGES, 1 + _BATCH_BYTES // message_bytes)
            if self._fetch_size:
                is_clear = all(self._reading.get(p, at) >= at for p, at in self._bulky.items())
                self._fetch_size.note(batch, message_bytes, may_grow=is_clear)
        fetched = [Fetched(*group) for group in by_partition(batch).items()]
        if any(map(Message.error, batch)):
            for one in fetched:
                self._take_out_events(one)
        fetched = [one for one in fetched if one.partition in self._reading]
        for one in fetched:
            if one.end is not None:
                self._reading[one.partition] = one.end
            elif one.messages:
                self._reading[one.partition] = offset_of(one.messages[-1]) + 1
        return fetched

    def close(self) -> None:
        close_within(1, self._consumer.close)

    def _new_consumer(self) -> Consumer:
        fixed: dict[str, int] = {"enable.partition.eof": True}
        if self._fetch_size:
            size = self._fetch_size.bytes
            # The client refuses a fetch smaller than the second, which limits only what it sends.
            fixed |= {"fetch.max.bytes": size, "message.max.bytes": size}
        return self._cluster.consumer(fixed, defaults={"fetch.wait.max.ms": self._fetch_wait_ms})

    def _look_ahead(self, fetch_size: FetchSize) -> None:
        """Uses up the consumer, whose fetches are still small."""
        self._fetch_bytes = 0  # Should the renewal fail, the next read must try it again.
        with suppress(KafkaException):
            for message in last_messages(self._consumer, self.topic, self._reading):
                if fetch_size.heed(message):
                    self._bulky[message.partition() or 0] = offset_of(message)

    def _renew_consumer(self) -> None:
        """Goes on after the last message that was handed out. A client's settings are fixed."""
        fresh = self._new_consumer()
        self.close()
        positions, self._reading, self._consumer = self._reading, {}, fresh
        self.start_all(positions)

    def _take_out_events(self, fetched: Fetched) -> None:
        mixed, fetched.messages = fetched.messages, []
        for message in mixed:
            if (error := message.error()) is None:
                fetched.messages.append(message)
                fetched.end = None
            elif error.code() == KafkaError._PARTITION_EOF:
                fetched.end = offset_of(message)
            elif error.code() == KafkaError._AUTO_OFFSET_RESET:
                fetched.out_of_range = True
            elif error.fatal() or is_denied(error) or error.code() in _UNREADABLE:
                raise self._cluster.explain(error, f"read the topic {self.topic}", self.topic)
            else:
                log.debug("Reading %s: %s", self.topic, error.str())
