"""Asks where partitions start and end. Failures are the client's own exceptions."""

from collections.abc import Iterable

from confluent_kafka import IsolationLevel, TopicPartition
from confluent_kafka.admin import OffsetSpec  # type: ignore[attr-defined]

from streamdet.kafka.clients import Cluster

_TIMEOUT_S = 5.0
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
    """The first offset stamped at or after the moment, or the given end if there is none."""
    spec = OffsetSpec.for_timestamp(max(int(moment_s * 1000), 0))
    found = _ask(cluster, topic, ends, spec, IsolationLevel.READ_COMMITTED)
    return {p: end if found[p] < 0 else min(found[p], end) for p, end in ends.items()}


def _ask(
    cluster: Cluster,
    topic: str,
    partitions: Iterable[int],
    spec: OffsetSpec,
    isolation: IsolationLevel,
) -> dict[int, int]:
    if not (wanted := {TopicPartition(topic, partition): spec for partition in partitions}):
        return {}
    answers = cluster.admin.list_offsets(
        wanted, isolation_level=isolation, request_timeout=_TIMEOUT_S
    )
    return {place.partition: answer.result().offset for place, answer in answers.items()}
