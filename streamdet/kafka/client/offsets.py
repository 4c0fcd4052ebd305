"""Asks where partitions start and end. Failures are the client's own exceptions."""

import time
from bisect import bisect_left
from collections.abc import Iterable
from contextlib import closing, suppress

from confluent_kafka import (
    OFFSET_INVALID,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Message,
    TopicPartition,
)
from confluent_kafka.admin import OffsetSpec  # type: ignore[attr-defined]

from streamdet.kafka.client.clients import REQUEST_TIMEOUT_S, Cluster
from streamdet.kafka.client.columns import offset_of
from streamdet.kafka.client.reader import Reader

_TIMEOUT_S = 5.0
_REFRESH_S = 2.0
_PROBE_MESSAGES = 64
_MOST_STRAYS = 0.1
_EARLIEST = OffsetSpec.earliest()  # type: ignore[no-untyped-call]
_LATEST = OffsetSpec.latest()  # type: ignore[no-untyped-call]


def earliest(cluster: Cluster, topic: str, partitions: Iterable[int]) -> dict[int, int]:
    return _ask(cluster, topic, partitions, _EARLIEST, IsolationLevel.READ_UNCOMMITTED)


def stable_ends(cluster: Cluster, topic: str, partitions: Iterable[int]) -> dict[int, int]:
    """How far a read_committed reader can read now."""
    return _ask(cluster, topic, partitions, _LATEST, IsolationLevel.READ_COMMITTED)


def true_ends(cluster: Cluster, topic: str, partitions: Iterable[int]) -> dict[int, int]:
    """The high watermarks. Committed data can lie between an open transaction and these."""
    return _ask(cluster, topic, partitions, _LATEST, IsolationLevel.READ_UNCOMMITTED)


def first_since(
    cluster: Cluster, topic: str, ends: dict[int, int], moment_s: float
) -> dict[int, int]:
    """Where the messages stamped at or after the moment begin, or the given end if none are.

    The broker names the first such message, which may be a stray among far older ones.
    """
    moment_ms = max(int(moment_s * 1000), 0)
    spec = OffsetSpec.for_timestamp(moment_ms)
    found = _ask(cluster, topic, ends, spec, IsolationLevel.READ_COMMITTED)
    starts = dict(ends)
    if spans := {p: range(found[p], end) for p, end in ends.items() if 0 <= found[p] < end}:
        with closing(Reader(cluster, topic, fetch_wait_ms=10)) as reader:
            starts |= {p: _past_strays(reader, p, span, moment_ms) for p, span in spans.items()}
    return starts


def _past_strays(reader: Reader, partition: int, span: range, moment_ms: int) -> int:
    def first_recent(offset: int) -> int | None:
        """None if next to all of the messages that start here are old."""
        messages = _probe(reader, partition, range(offset, span.stop))
        recent = [m for m in messages if m.timestamp()[1] >= moment_ms]
        if len(recent) < _MOST_STRAYS * len(messages):
            return None
        return offset_of(recent[0]) if recent else offset

    if first_recent(span.start) is not None:
        return span.start
    later = span.start + bisect_left(span, True, key=lambda at: first_recent(at) is not None)
    return (first_recent(later) or later) if later in span else span.stop


def _probe(reader: Reader, partition: int, span: range) -> list[Message]:
    """The span's first few messages."""
    reader.start(partition, span.start)
    messages: list[Message] = []
    is_over, deadline = False, time.monotonic() + REQUEST_TIMEOUT_S
    while not is_over and len(messages) < _PROBE_MESSAGES:
        if time.monotonic() > deadline:
            raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
        for fetched in reader.read():
            messages += fetched.messages
            is_over = fetched.end is not None or fetched.out_of_range
    reader.stop(partition)
    return [message for message in messages[:_PROBE_MESSAGES] if offset_of(message) in span]


def _ask(
    cluster: Cluster,
    topic: str,
    partitions: Iterable[int],
    spec: OffsetSpec,
    isolation: IsolationLevel,
) -> dict[int, int]:
    if not (wanted := {TopicPartition(topic, partition): spec for partition in partitions}):
        return {}

    def ask() -> dict[int, int]:
        answers = cluster.admin.list_offsets(
            wanted, isolation_level=isolation, request_timeout=_TIMEOUT_S
        )
        found = {place.partition: answer.result().offset for place, answer in answers.items()}
        # The client reports no error for a partition whose leader it lost or never knew.
        if OFFSET_INVALID in found.values():
            raise KafkaException(KafkaError(KafkaError.LEADER_NOT_AVAILABLE))
        return found

    def ask_afresh() -> dict[int, int]:
        try:
            return ask()
        except KafkaException as failure:
            # The client takes leaders and their epochs from its cache, and no refusal makes it
            # look again. After an election it would be refused until the entry expired.
            with suppress(KafkaException):
                cluster.admin.list_topics(topic, timeout=_REFRESH_S)
            if failure.args[0].code() == KafkaError._TIMED_OUT:
                raise
        return ask()

    return cluster.failover.outlast(ask_afresh)
