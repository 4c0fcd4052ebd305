"""This worker's membership of the job's consumer group.

The member takes no records: a separate reader does. So a rebalance can neither lose a batch nor
discard what was fetched ahead, and the worker can keep its place while it restores or waits.
"""

import logging
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from confluent_kafka import Consumer, ConsumerGroupState, KafkaError, KafkaException, TopicPartition

from streamdet.config.job import Settings
from streamdet.core.records import Origin
from streamdet.kafka.client.clients import Cluster, input_topic, is_denied, job_name
from streamdet.kafka.client.hangs import close_within
from streamdet.kafka.client.stamp import Commit

log = logging.getLogger(__name__)

_DEFAULTS = {
    # A dead worker's partitions wait this long; the client's own default is 45 s.
    "session.timeout.ms": 10_000,
    "heartbeat.interval.ms": 500,
    # Added partitions are noticed this soon.
    "topic.metadata.refresh.interval.ms": 5000,
}
_REFUSALS = (KafkaError.INVALID_SESSION_TIMEOUT, KafkaError.INCONSISTENT_GROUP_PROTOCOL)
_ABOUT_THE_TOPIC = (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError.TOPIC_AUTHORIZATION_FAILED)
_OCCUPIED = (
    ConsumerGroupState.STABLE,
    ConsumerGroupState.PREPARING_REBALANCING,
    ConsumerGroupState.COMPLETING_REBALANCING,
)
_COORDINATOR_WAIT_S = 20.0


def has_workers(cluster: Cluster, job: str, wait_s: float) -> bool:
    """False too if the brokers do not say within that time, or are too old to.

    It lists the groups, as describing one can abort the process when its coordinator is slow
    (confluentinc/librdkafka 4605 and 5397).
    """
    if cluster.is_embedded:
        return False
    try:
        groups = cluster.admin.list_consumer_groups(request_timeout=wait_s).result().valid
    except KafkaException:
        return False
    return any(group.group_id == job and group.state in _OCCUPIED for group in groups)


class Group:
    def __init__(self, cluster: Cluster, settings: Settings) -> None:
        self._cluster = cluster
        self._topic = input_topic(settings)
        self._job = job_name(settings)
        self._consumer = cluster.consumer(defaults=_DEFAULTS)
        self._before_revoke: Callable[[], None] = lambda: None
        self._failure: Exception | None = None
        self.partitions: frozenset[int] | None = None
        """None during a rebalance."""
        self.epoch = 0
        """Rises whenever `partitions` is set."""
        self.metadata: Any = None
        """The generation that was given `partitions`. Once it is over, its commits are refused."""

    def join(self, before_revoke: Callable[[], None]) -> None:
        self._before_revoke = before_revoke
        self._consumer.subscribe(
            [self._topic], on_assign=self._assigned, on_revoke=self._revoked, on_lost=self._lost
        )

    def poll(self, wait_s: float = 0.0) -> None:
        with self._cluster.explained(f"take part in the group {self._job}", self._topic):
            event = self._consumer.poll(wait_s)
            if self._failure:
                raise self._failure
            if event is not None and (error := event.error()) is not None:
                if error.fatal() or is_denied(error) or error.code() in _REFUSALS:
                    raise KafkaException(error)
                log.warning("Group %s: %s", self._job, error.str())

    def committed(
        self, topic: str, partitions: Iterable[int], wait_s: float = 2.0
    ) -> dict[int, Commit | None]:
        """Times out while another worker's open transaction holds one of the offsets."""
        return read_commits(self._consumer, topic, partitions, wait_s)

    def require_access(self) -> None:
        """Raises unless the group's coordinator answers this user. It does not join."""
        deadline_s = time.monotonic() + _COORDINATOR_WAIT_S
        while True:
            try:
                # An offset that no transaction can be holding.
                self.committed(self._topic, [2**31 - 1], 0.5)
                return
            except KafkaException as failure:
                error = failure.args[0]
            if error.code() in _ABOUT_THE_TOPIC:
                return
            self.poll()  # A refusal to name the coordinator arrives here.
            if is_denied(error) or time.monotonic() > deadline_s:
                raise self._cluster.explain(error, f"look up the group {self._job}")
            time.sleep(0.1)

    def places(self, commits: Mapping[Origin, Commit]) -> list[TopicPartition]:
        return [TopicPartition(at.topic, at.partition, *commit) for at, commit in commits.items()]

    def commit(self, commits: Mapping[Origin, Commit]) -> None:
        """Outside any transaction."""
        if commits:
            _checked(self._consumer.commit(offsets=self.places(commits), asynchronous=False))

    def close(self) -> None:
        self._before_revoke = lambda: None
        close_within(10, self._consumer.close)

    def _assigned(self, consumer: Consumer, places: list[TopicPartition]) -> None:
        self.metadata = consumer.consumer_group_metadata()
        # Brokers check nothing for a member without an id, and one that has just lost its id is
        # about to join again.
        is_member = bool(consumer.memberid())
        self._hold(frozenset(place.partition for place in places) if is_member else None)
        consumer.assign([])

    def _revoked(self, _consumer: Consumer, _places: list[TopicPartition]) -> None:
        try:
            self._before_revoke()
        except Exception as failure:
            self._failure = failure
        self._hold(None)

    def _lost(self, _consumer: Consumer, _places: list[TopicPartition]) -> None:
        log.warning("The group gave this worker up for dead; joining again")
        self._hold(None)

    def _hold(self, partitions: frozenset[int] | None) -> None:
        self.partitions = partitions
        self.epoch += 1


def read_commits(
    consumer: Consumer, topic: str, partitions: Iterable[int], wait_s: float
) -> dict[int, Commit | None]:
    if not (places := [TopicPartition(topic, partition) for partition in partitions]):
        return {}
    return {
        place.partition: Commit(place.offset, place.metadata or "") if place.offset >= 0 else None
        for place in _checked(consumer.committed(places, wait_s))
    }


def _checked(places: list[TopicPartition]) -> list[TopicPartition]:
    for place in places:
        if place.error is not None:
            raise KafkaException(place.error)
    return places
