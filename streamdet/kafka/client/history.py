"""Reads what a topic already holds. Joins no group and commits nothing."""

import time
from collections.abc import Callable, Collection, Generator, Iterator, Mapping
from contextlib import closing

import numpy as np
from confluent_kafka import KafkaError, KafkaException, Message

from streamdet.config.job import Settings
from streamdet.core.records import Messages
from streamdet.errors import StreamdetError
from streamdet.kafka.client import offsets
from streamdet.kafka.client.clients import REQUEST_TIMEOUT_S, Cluster, input_topic
from streamdet.kafka.client.columns import offset_of, to_columns
from streamdet.kafka.client.reader import Reader


def history_spans(cluster: Cluster, topic: str, since_s: float | None) -> dict[int, range]:
    """Each partition's offsets of the last `since_s` seconds; None means all."""
    partitions = range(cluster.require_topic(topic))
    with cluster.explained(f"find the offsets of {topic}", topic):
        ends = offsets.stable_ends(cluster, topic, partitions)
        if since_s is None:
            starts = offsets.earliest(cluster, topic, partitions)
        else:
            starts = offsets.first_since(cluster, topic, ends, time.time() - since_s)
    return {partition: range(starts[partition], ends[partition]) for partition in partitions}


def whole_spans(cluster: Cluster, topic: str) -> dict[int, range]:
    """As `history_spans`, for one of a job's topics, which may not exist."""
    return history_spans(cluster, topic, None) if cluster.partition_count(topic) else {}


def read_messages(cluster: Cluster, topic: str, spans: Mapping[int, range]) -> Iterator[Message]:
    """Each partition in order. It may go past a span's end, and passes over what expires.

    Raises the client's exception if nothing comes for long.
    """
    if not (ends := {partition: span.stop for partition, span in spans.items() if span}):
        return
    with closing(Reader(cluster, topic, fetch_wait_ms=10)) as reader:
        reader.read_only({partition: spans[partition].start for partition in ends})
        heard_s = time.monotonic()
        while ends:
            for fetched in reader.read():
                heard_s, partition, messages = time.monotonic(), fetched.partition, fetched.messages
                yield from messages
                reached = fetched.end or (offset_of(messages[-1]) + 1 if messages else 0)
                if fetched.out_of_range:
                    reached = offsets.earliest(cluster, topic, [partition])[partition]
                    reader.start(partition, reached)
                if reached >= ends[partition]:
                    reader.stop(partition)
                    del ends[partition]
            if time.monotonic() - heard_s > REQUEST_TIMEOUT_S:
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT, "Kafka stopped sending"))


def read_spans(
    cluster: Cluster,
    settings: Settings,
    spans: dict[int, range],
    *,
    in_full: bool = False,
    paused: Callable[[], Collection[int]] = tuple,
) -> Generator[tuple[int, Messages]]:
    """Batches by partition, each partition in order.

    `in_full` adds keys and timestamps, and ends each partition with a batch of no messages.
    """
    topic = input_topic(settings)
    ends = {partition: span.stop for partition, span in spans.items() if span}
    with closing(Reader(cluster, topic)) as reader:
        positions = {partition: spans[partition].start for partition in ends}
        heard_s = time.monotonic()
        while ends:
            reader.read_only({p: positions[p] for p in ends.keys() - paused()})
            for fetched in reader.read():
                partition, messages = fetched.partition, fetched.messages
                end = ends[partition]
                reached = fetched.end or (offset_of(messages[-1]) + 1 if messages else 0)
                if reached > end:
                    messages = [message for message in messages if offset_of(message) < end]
                if messages:
                    positions[partition] = offset_of(messages[-1]) + 1
                    columns = to_columns(messages, settings.input, timed=in_full, keyed=in_full)
                    yield partition, columns
                if reached >= end:
                    del ends[partition]
                    if in_full:
                        yield partition, Messages([], np.empty(0, np.int64))
                elif fetched.out_of_range:
                    raise StreamdetError(
                        f"records of {topic} expired while they were being read; "
                        "ask for a shorter history with --since"
                    )
                heard_s = time.monotonic()
            if time.monotonic() - heard_s > REQUEST_TIMEOUT_S:
                raise StreamdetError(f"Kafka stopped sending {topic}; check the brokers and retry")
