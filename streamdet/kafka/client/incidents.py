"""Reads a job's incidents topic, and tells which incidents are open according to it."""

import logging
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, cast

import msgspec
from confluent_kafka import Message

from streamdet.core.series import Series
from streamdet.kafka.client import offsets
from streamdet.kafka.client.clients import Cluster
from streamdet.kafka.client.columns import offset_of
from streamdet.kafka.client.history import read_messages

log = logging.getLogger(__name__)

PARTITION_HEADER = "streamdet.partition"
"""Names the partition whose models an incident belongs to."""
_MOST_UNMATCHED = 10_000


class IncidentView(msgspec.Struct, frozen=True):
    """The members that readers need. It takes types and resolutions of any release."""

    id: str
    status: Literal["open", "resolved"] | None = None
    """None in a discontinuity, which shares the topic."""
    type: str = "outliers"
    resolution: str | None = None
    key: str | None = None
    start: str | None = None
    end: str | None = None
    fields: list[str] = []
    summary: str = ""
    source: dict[str, Any] = {}
    series: Series | None = None


@dataclass(frozen=True, slots=True)
class IncidentMessage:
    """An opening or a resolution, and its place in the incidents topic."""

    incident: IncidentView
    value: bytes
    """The whole JSON, as it was published."""
    partition: int
    offset: int
    published_s: float
    headers: list[tuple[str, bytes | None]]

    @property
    def is_opening(self) -> bool:
        return self.incident.status == "open"


def incidents_topic(job: str) -> str:
    return f"{job}.incidents"


def parse_incidents(messages: Iterable[Message]) -> Iterator[IncidentMessage]:
    """Leaves out discontinuities, and whatever else is no incident."""
    for message in messages:
        value, partition, offset = message.value() or b"", message.partition(), offset_of(message)
        try:
            incident = msgspec.json.decode(value, type=IncidentView)
        except ValueError, RecursionError:
            log.warning("Skipped %s/%s/%d: it is no incident", message.topic(), partition, offset)
            continue
        if incident.status:
            stamp_ms, now_s = message.timestamp()[1], time.time()
            published_s = min(stamp_ms / 1000, now_s) if stamp_ms > 0 else now_s
            headers = cast("list[tuple[str, bytes | None]]", message.headers() or [])
            yield IncidentMessage(incident, value, partition or 0, offset, published_s, headers)


class Ledger:
    """The open incidents, given each partition's messages in order."""

    def __init__(self) -> None:
        self.open: dict[str, IncidentMessage] = {}
        self._unmatched: dict[str, tuple[int, float]] = {}

    def note(self, message: IncidentMessage) -> bool:
        """False for an opening that is a repeat, or whose resolution was read first."""
        name = message.incident.id
        if not message.is_opening:
            if self.open.pop(name, None) is None:
                self._unmatched[name] = message.partition, message.published_s
                if len(self._unmatched) > _MOST_UNMATCHED:
                    del self._unmatched[next(iter(self._unmatched))]
            return True
        # If the topic gained partitions in between, the two messages lie in different ones.
        partition, resolved_s = self._unmatched.pop(name, (message.partition, 0.0))
        if partition != message.partition and resolved_s >= message.published_s:
            return False
        return self.open.setdefault(name, message) is message


def read_open_incidents(cluster: Cluster, job: str) -> list[IncidentMessage]:
    """Their openings, oldest first. Joins no group, and gives none if there is no topic.

    It reads to the true end, so it waits for open transactions; the caller must hold none. An
    opening that the topic's retention has deleted is not found.
    """
    topic = incidents_topic(job)
    with cluster.explained(f"read the topic {topic}", topic):
        return open_incidents_in(cluster, topic, range(cluster.partition_count(topic) or 0))


def open_incidents_in(cluster: Cluster, topic: str, partitions: range) -> list[IncidentMessage]:
    """The same, with the client's own exceptions."""
    starts = offsets.earliest(cluster, topic, partitions)
    ends, ledger = offsets.true_ends(cluster, topic, partitions), Ledger()
    spans = {partition: range(starts[partition], ends[partition]) for partition in partitions}
    for message in parse_incidents(read_messages(cluster, topic, spans)):
        ledger.note(message)
    return sorted(ledger.open.values(), key=lambda m: (m.published_s, m.partition, m.offset))
