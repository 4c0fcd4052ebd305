"""Turns the client's message objects into columns, with no Python loop over messages."""

from collections.abc import Iterator
from itertools import pairwise
from operator import itemgetter

import numpy as np
from confluent_kafka import Message

from streamdet.config.input import InputSettings
from streamdet.records import Messages


def by_partition(batch: list[Message]) -> Iterator[tuple[int, list[Message]]]:
    """Each partition's messages, in order. The client delivers them in long runs."""
    if not batch:
        return
    partitions = np.fromiter(map(Message.partition, batch), np.int32, len(batch))
    starts = np.flatnonzero(partitions[1:] != partitions[:-1]) + 1
    grouped: dict[int, list[Message]] = {}
    for start, end in pairwise([0, *starts.tolist(), len(batch)]):
        grouped.setdefault(int(partitions[start]), []).extend(batch[start:end])
    yield from grouped.items()


def to_columns(messages: list[Message], settings: InputSettings) -> Messages:
    """One partition's messages, with only the columns that the settings need."""
    count = len(messages)
    first, last = offset_of(messages[0]), offset_of(messages[-1])
    if last - first + 1 == count:
        offsets = np.arange(first, last + 1, dtype=np.int64)
    else:
        offsets = np.fromiter(map(Message.offset, messages), np.int64, count)
    timestamps_s = None
    if settings.time in (None, "kafka"):
        stamps = map(itemgetter(1), map(Message.timestamp, messages))
        milliseconds = np.fromiter(stamps, np.int64, count)
        timestamps_s = np.where(milliseconds < 0, np.nan, milliseconds / 1000)
    return Messages(
        values=list(map(Message.value, messages)),
        offsets=offsets,
        timestamps_s=timestamps_s,
        keys=list(map(Message.key, messages)) if settings.key == "kafka" else None,
        headers=list(map(Message.headers, messages)) if settings.needs_registry else None,  # type: ignore[arg-type]
    )


def offset_of(message: Message) -> int:
    return message.offset() or 0
