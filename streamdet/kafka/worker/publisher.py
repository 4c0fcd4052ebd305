"""Writes output, snapshots and offsets: in one transaction, or else in the one safe order."""

import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial

import msgspec
from confluent_kafka import KafkaError, KafkaException, Producer

from streamdet.config.job import Settings
from streamdet.core.records import Origin
from streamdet.kafka.client.clients import Cluster, is_denied, job_name
from streamdet.kafka.client.commit_timeout import OFFSETS_SHARE, CommitTimeout
from streamdet.kafka.client.defaults import commit_timeout_ms, for_output
from streamdet.kafka.client.group import Group
from streamdet.kafka.client.hangs import close_within, finishes_within
from streamdet.kafka.client.incidents import PARTITION_HEADER
from streamdet.kafka.client.stamp import Commit
from streamdet.kafka.client.topics import EXAMPLES, SCORES, STATE, JobTopics
from streamdet.kafka.worker.pending import Delivery

# Sending the same again would fail the same way.
_LASTING = (
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError.RECORD_LIST_TOO_LARGE,
    KafkaError.INVALID_RECORD,
    KafkaError.INVALID_TRANSACTION_TIMEOUT,
    KafkaError._UNSUPPORTED_FEATURE,
)

Headers = list[tuple[str, str | bytes | None]] | None
Record = tuple[str, int, str | bytes | None, bytes | None, Headers]
"""Topic, partition, key, value and headers."""


class Publisher:
    """After a failure that may pass, which is the client's exception, call `recover` first."""

    def __init__(self, cluster: Cluster, settings: Settings, topics: JobTopics) -> None:
        self._cluster = cluster
        self._topics = topics
        self._is_transactional = settings.worker.guarantee == "exactly_once"
        self._id = f"{job_name(settings)}.{settings.worker.id or uuid.uuid4().hex}"
        self._timeout = CommitTimeout(commit_timeout_ms(settings.kafka) / 1000)
        self._timeout_s = self._timeout.seconds
        """The present producer's, which it cannot change."""
        self._producer: Producer | None = None
        self._reports: set[KafkaError | None] = set()

    def start(self) -> None:
        with self._cluster.starting_transactions() as wait_s:
            self.recover(wait_s)

    def recover(self, wait_s: float = 3.0) -> None:
        """A new producer under the same id ends whatever the old one left open."""
        if self._producer is not None:
            return
        # Each producer has its own, as a discarded one still reports.
        self._reports = reports = set()
        self._timeout_s = self._timeout.seconds
        timeout_ms = int(self._timeout_s * 1000)
        fixed, defaults = for_output(self._id if self._is_transactional else None, timeout_ms)
        fixed["message.max.bytes"] = self._topics.message_bytes
        fixed["batch.size"] = self._topics.limits.batch_bytes
        if not self._is_transactional:
            fixed["on_delivery"] = lambda error, _: reports.add(error)
        producer = self._cluster.producer(fixed, defaults=defaults)
        try:
            for name in self._topics.written:
                # Otherwise the first message to each topic can wait a second for its metadata.
                producer.list_topics(name, timeout=wait_s)
            if self._is_transactional:
                producer.init_transactions(wait_s)
        except KafkaException:
            close_within(0.1, producer.close)
            raise
        self._producer = producer

    def publish(self, deliveries: Sequence[Delivery], group: Group) -> None:
        self._timeout.allow_for(sum(one.pending.state_bytes for one in deliveries))
        if self._timeout.seconds != self._timeout_s:
            self.discard()
        began_s = time.monotonic()
        try:
            self.recover()
            if self._is_transactional:
                self._in_transaction(deliveries, group)
            else:
                self._in_order(deliveries, group)
        except KafkaException as failure:
            self._timeout.note(began_s, time.monotonic(), has_failed=True)
            if self._is_transactional and self._producer is not None:
                # Frees readers at once if the cluster is there to hear it.
                with suppress(KafkaException):
                    self._producer.abort_transaction(2)
            self.discard()
            if self._topics.limits.give_way(error := failure.args[0]):
                raise
            if is_denied(error) or error.code() in _LASTING:
                raise self._cluster.explain(error, "publish the job's output") from None
            raise
        self._timeout.note(began_s, time.monotonic(), has_failed=False)

    def discard(self) -> None:
        if self._producer is not None:
            self._producer.purge(blocking=False)
            close_within(0.1, self._producer.close)
        self._producer = None

    def _in_transaction(self, deliveries: Sequence[Delivery], group: Group) -> None:
        producer = self._producer
        assert producer is not None
        deadline_s = time.monotonic() + self._timeout_s
        producer.begin_transaction()
        try:
            self._send(self._outputs(deliveries))
            self._send(self._snapshots(deliveries))
        except KafkaException as failure:
            # This only says that the transaction has already failed; the next call says why.
            if failure.args[0].code() not in (KafkaError._STATE, KafkaError._FATAL):
                raise
            self._send_offsets(deliveries, group)
            raise
        _repeat(lambda: self._send_offsets(deliveries, group), deadline_s)
        _repeat(lambda: producer.commit_transaction(2), deadline_s)
        producer.poll(0)

    def _send_offsets(self, deliveries: Sequence[Delivery], group: Group) -> None:
        """Also the only step at which the group can fence a stale worker."""
        assert self._producer is not None
        send = self._producer.send_offsets_to_transaction
        wait_s = self._timeout_s * OFFSETS_SHARE
        if not finishes_within(
            wait_s + 1, partial(send, group.places(_commits(deliveries)), group.metadata, wait_s)
        ):
            # Left to its thread. Its successor fences it before any offset is looked at.
            self._producer = None
            raise KafkaException(KafkaError(KafkaError._TIMED_OUT, "the offsets got no answer"))

    def _in_order(self, deliveries: Sequence[Delivery], group: Group) -> None:
        self._deliver(self._outputs(deliveries))
        if any(one.pending.state for one in deliveries):
            # Committing the old offsets again fails if the partitions have gone to another worker.
            group.commit({one.origin: one.before for one in deliveries if one.before})
            self._deliver(self._snapshots(deliveries))
        group.commit(_commits(deliveries))

    def _outputs(self, deliveries: Sequence[Delivery]) -> Iterator[Record]:
        encode = msgspec.json.encode
        for one in deliveries:
            pending = one.pending
            by_role: dict[str, Sequence[object]] = {
                "alerts": pending.alerts,
                "incidents": pending.incidents,
                "rejects": pending.rejects,
            }
            for role, messages in by_role.items():
                topic = self._topics[role]
                partition = one.origin.partition % self._topics.partitions[role]
                owner = [(PARTITION_HEADER, str(one.origin.partition))]
                headers: Headers = [*owner] if role == "incidents" else None
                for message in messages:
                    value = encode(message)
                    key = self._key(topic, getattr(message, "key", None), value)
                    yield topic, partition, key, value, headers
            if count := self._topics.partitions.get(EXAMPLES):
                topic, partition = self._topics[EXAMPLES], one.origin.partition % count
                for name, example in pending.examples.items():
                    yield topic, partition, name, example, None
            if pending.score_messages:
                topic = self._topics[SCORES]
                partition = one.origin.partition % self._topics.partitions[SCORES]
                for key, value in pending.score_messages:
                    yield topic, partition, self._key(topic, key, value), value, None
            for partition, value in pending.regrouped_messages:
                yield self._topics.regrouped, partition, None, value, None

    def _key(self, topic: str, key: str | None, value: bytes) -> str | None:
        if key is None and self._topics.limits.needs_keys(topic):
            return str(msgspec.json.decode(value)["id"])
        return key

    def _snapshots(self, deliveries: Sequence[Delivery]) -> Iterator[Record]:
        for one in deliveries:
            for key, value in one.pending.state:
                yield self._topics[STATE], one.origin.partition, key, value, None

    def _send(self, records: Iterable[Record]) -> None:
        producer = self._producer
        assert producer is not None
        for topic, partition, key, value, headers in records:
            while True:
                try:
                    if headers:
                        producer.produce(topic, value, key, partition, headers=headers)
                    else:  # The client takes much longer over a call with a keyword.
                        producer.produce(topic, value, key, partition)
                    break
                except BufferError:
                    producer.poll(0.01)

    def _deliver(self, records: Iterable[Record]) -> None:
        assert self._producer is not None
        self._send(records)
        if self._producer.flush(self._timeout_s + 2):
            raise KafkaException(KafkaError(KafkaError._MSG_TIMED_OUT))
        for error in self._reports - {None}:
            raise KafkaException(error)


def _commits(deliveries: Sequence[Delivery]) -> dict[Origin, Commit]:
    return {one.origin: one.after for one in deliveries}


def _repeat(call: Callable[[], None], deadline_s: float) -> None:
    """A call that timed out is still under way, and must be repeated rather than aborted."""
    while True:
        try:
            return call()
        except KafkaException as failure:
            if not failure.args[0].retriable() or time.monotonic() > deadline_s:
                raise
