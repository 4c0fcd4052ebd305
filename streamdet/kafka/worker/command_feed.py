"""The commands that a worker has read and that some of its partitions have yet to obey."""

import logging
import math
import time
from contextlib import suppress

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from streamdet.core.commands import Command
from streamdet.errors import DeniedError
from streamdet.kafka.client import offsets
from streamdet.kafka.client.clients import Cluster, is_denied
from streamdet.kafka.client.columns import offset_of
from streamdet.kafka.client.commands import commands_topic, parse_command
from streamdet.kafka.client.hangs import close_within
from streamdet.kafka.client.history import read_messages
from streamdet.kafka.client.topics import describe_input, is_same_topic
from streamdet.service import metrics as m

log = logging.getLogger(__name__)

_LOOK_S = 10.0
_MOST_AT_ONCE = 100
_GONE = (
    KafkaError._AUTO_OFFSET_RESET,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError._UNKNOWN_PARTITION,
)


class CommandFeed:
    """A job whose user may not read the topic runs without commands, and says so."""

    def __init__(self, cluster: Cluster, job: str, metrics: m.Metrics) -> None:
        self._cluster, self._metrics = cluster, metrics
        self._topic = commands_topic(job)
        self._consumer: Consumer | None = None
        self.topic_id: str | None = None
        self.waiting: list[tuple[int, Command]] = []
        self._counted = 0
        self._looked_s = 0.0
        self._has_warned = False

    @property
    def needs_look(self) -> bool:
        """Whether to `catch_up` again, since the topic was missing or out of reach."""
        return self._consumer is None and time.monotonic() - self._looked_s > _LOOK_S

    def catch_up(self, places: list[tuple[str | None, int]]) -> None:
        """Read to the end, from the earliest of these topic ids and offsets that is still good."""
        self.waiting, self._looked_s = [], time.monotonic()
        cluster, topic, earlier_id = self._cluster, self._topic, self.topic_id
        try:
            self.topic_id = describe_input(cluster, topic).id
            starts = (at if is_same_topic(known, self.topic_id) else 0 for known, at in places)
            start = min(starts, default=0)
            start = max(start, offsets.earliest(cluster, topic, [0])[0])
            end = offsets.stable_ends(cluster, topic, [0])[0]
            for message in read_messages(cluster, topic, {0: range(start, end)}):
                self._take(offset_of(message), parse_command(message))
                end = max(end, offset_of(message) + 1)
        except DeniedError:
            self.close()
            self._warn()
        except KafkaException as failure:
            self.close()
            if is_denied(failure.args[0]):
                self._warn()
            elif failure.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                self._looked_s = -math.inf
                raise
        else:
            if self.topic_id != earlier_id:
                self.close()
            self._follow_from(end)

    def poll(self) -> None:
        for message in self._consumer.consume(_MOST_AT_ONCE, 0) if self._consumer else ():
            if (error := message.error()) is None:
                self._take(offset_of(message), parse_command(message))
            elif is_denied(error) or error.code() in _GONE:
                self.close()
                return

    def close(self) -> None:
        if self._consumer is not None:
            close_within(0.1, self._consumer.close)
        self._consumer = None

    def _follow_from(self, offset: int) -> None:
        """Keeps the client that it has, as no partition is served while a new one connects."""
        if self._consumer is None:
            self._consumer = self._cluster.consumer()
            with suppress(KafkaException):  # or it would look for the leader only a second later
                self._consumer.list_topics(self._topic, timeout=2)
        self._consumer.assign([TopicPartition(self._topic, 0, offset)])

    def _take(self, offset: int, command: Command | str) -> None:
        if not isinstance(command, str):
            self.waiting.append((offset, command))
        if offset >= self._counted:
            self._counted = offset + 1
            self._metrics.add(m.COMMANDS, 1, "rejected" if isinstance(command, str) else "accepted")
            if isinstance(command, str):
                log.warning(
                    "Rejected the message at offset %d of %s: %s", offset, self._topic, command
                )

    def _warn(self) -> None:
        if not self._has_warned:
            log.warning(
                "Mutes and lessons do not reach this worker; grant it Read on %s", self._topic
            )
        self._has_warned = True
