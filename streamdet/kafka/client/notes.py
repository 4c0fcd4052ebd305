"""Reads the notes on all of a job's committed offsets, again and again, in a thread of its own."""

import threading
import time
from contextlib import suppress
from typing import NamedTuple

from confluent_kafka import KafkaException

from streamdet.errors import SnapshotError
from streamdet.kafka.client.clients import Cluster
from streamdet.kafka.client.group import read_commits
from streamdet.kafka.client.hangs import close_within
from streamdet.kafka.client.stamp import Stamp
from streamdet.kafka.client.topics import InputTopic

_INTERVAL_S = 0.5


class Notes(NamedTuple):
    topic: str
    asked_s: float
    stamps: dict[int, Stamp | None]


class NoteWatch:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._source: InputTopic | None = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="note-watch", daemon=True)
        self._latest: Notes | None = None

    def latest(self, source: InputTopic) -> Notes | None:
        """The first call starts the watch."""
        self._source, notes = source, self._latest
        if self._thread.ident is None:
            self._thread.start()
        is_current = notes and (notes.topic, len(notes.stamps)) == (source.name, source.partitions)
        return notes if is_current else None

    def close(self) -> None:
        self._stopping.set()
        if self._thread.ident is not None:
            self._thread.join(3)

    def _run(self) -> None:
        # A read_committed client would wait until no worker has a transaction open.
        consumer = self._cluster.consumer({"isolation.level": "read_uncommitted"})
        while (source := self._source) and not self._stopping.is_set():
            asked_s = time.monotonic()
            with suppress(KafkaException, SnapshotError):
                commits = read_commits(consumer, source.name, range(source.partitions), 2.0)
                stamps = {p: one.stamp() if one else None for p, one in commits.items()}
                self._latest = Notes(source.name, asked_s, stamps)
            with suppress(KafkaException):
                consumer.poll(0)  # for its log and its logins
            self._stopping.wait(_INTERVAL_S)
        close_within(1, consumer.close)
