"""Looks at how a backlog ends, which may be far from how it begins."""

import time
from collections.abc import Iterator, Mapping

from confluent_kafka import Consumer, Message, TopicPartition

_FEWEST_WAITING = 100
_MOST_PARTITIONS = 8
"""Each costs a whole batch, and a producer that changes does so on all of its partitions."""
_LAST_OFFSETS = 8
"""Transaction markers take offsets too."""
_WAIT_S = 0.5


def last_messages(
    consumer: Consumer, topic: str, positions: Mapping[int, int]
) -> Iterator[Message]:
    """One from near the end of each of the longest backlogs, unless it is slow to come.

    The consumer has been reading from these positions, and is of no further use.
    """
    ends = {
        partition: consumer.get_watermark_offsets(TopicPartition(topic, partition), cached=True)[1]
        for partition in positions
    }
    longest = sorted(ends, key=lambda p: positions[p] - ends[p])[:_MOST_PARTITIONS]
    if not (awaited := {p for p in longest if ends[p] - positions[p] >= _FEWEST_WAITING}):
        return
    consumer.incremental_unassign([TopicPartition(topic, partition) for partition in positions])
    consumer.incremental_assign(
        [TopicPartition(topic, p, ends[p] - _LAST_OFFSETS) for p in awaited]
    )
    deadline_s = time.monotonic() + _WAIT_S
    while awaited and (left_s := deadline_s - time.monotonic()) > 0:
        if (message := consumer.poll(left_s)) is not None and message.partition() in awaited:
            awaited -= {message.partition()}
            # An error that lasts will come again, to the reader's next consumer.
            if not message.error():
                yield message
