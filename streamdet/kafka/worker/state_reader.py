"""Reads partitions of the state topic to their true ends."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import closing

from confluent_kafka import Message

from streamdet.kafka.client import offsets
from streamdet.kafka.client.clients import Cluster
from streamdet.kafka.client.columns import offset_of
from streamdet.kafka.client.reader import Reader
from streamdet.kafka.worker.state_log import Compacted, Entry


def read_state(
    cluster: Cluster, topic: str, partition: int, on_read: Callable[[bool], None]
) -> Iterator[Entry]:
    """All committed entries. `on_read` is called often, with whether anything was read."""
    for message in read_messages(cluster, topic, partition, on_read):
        yield message.key() or b"", message.value()


def read_messages(
    cluster: Cluster, topic: str, partition: int, on_read: Callable[[bool], None]
) -> Iterator[Message]:
    """The same with their timestamps."""
    for _, messages, _ in read_batches(cluster, topic, [partition], on_read):
        yield from messages


def read_states(
    cluster: Cluster, topic: str, partitions: Collection[int], on_read: Callable[[bool], None]
) -> Iterator[tuple[int, Compacted]]:
    """Each partition's entries, as soon as they are whole."""
    states: dict[int, Compacted] = defaultdict(Compacted)
    for partition, messages, is_last in read_batches(cluster, topic, partitions, on_read):
        states[partition].extend((message.key() or b"", message.value()) for message in messages)
        if is_last:
            yield partition, states.pop(partition)


def read_batches(
    cluster: Cluster, topic: str, partitions: Collection[int], on_read: Callable[[bool], None]
) -> Iterator[tuple[int, list[Message], bool]]:
    """A partition, its next messages, and whether they are its last. One client reads them all."""
    # Not the stable ends: a dead worker's open transaction may lie before committed snapshots.
    ends = offsets.true_ends(cluster, topic, partitions)
    starts = offsets.earliest(cluster, topic, partitions)
    positions = {p: starts[p] for p in partitions if starts[p] < ends[p]}
    yield from ((p, [], True) for p in partitions if p not in positions)
    if not positions:
        return
    on_read(False)  # A new client takes a while to connect.
    with closing(Reader(cluster, topic, fetch_wait_ms=10)) as reader:
        reader.start_all(positions)
        while positions:
            batches = reader.read()
            on_read(bool(batches))
            for fetched in batches:
                partition, messages = fetched.partition, fetched.messages
                position = offset_of(messages[-1]) + 1 if messages else positions[partition]
                position = max(position, fetched.end or 0)
                if fetched.out_of_range:
                    low = offsets.earliest(cluster, topic, [partition])[partition]
                    reader.start(partition, position := max(position, low))
                positions[partition] = position
                if is_last := position >= ends[partition]:
                    del positions[partition]
                    reader.stop(partition)
                yield partition, messages, is_last
