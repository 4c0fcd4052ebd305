"""Forwards the incidents topic to one destination, at that destination's own pace.

Each relay has its own consumer group. The member that is given partition 0 forwards all of the
partitions, because incidents in several of them can share an alert, and the others stand by.
"""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress

from confluent_kafka import KafkaError, KafkaException

from streamdet.config.job import Settings
from streamdet.kafka.client.clients import Cluster, is_denied, job_name
from streamdet.kafka.client.group import Group
from streamdet.kafka.client.incidents import incidents_topic
from streamdet.notify.destination import Destination
from streamdet.notify.feed import Feed
from streamdet.notify.status import Status

log = logging.getLogger(__name__)

_PAUSE_S = 0.5
_REPEAT_S = 60.0


class Relay:
    def __init__(
        self, name: str, settings: Settings, status: Status, connect: Callable[[], Destination]
    ) -> None:
        self.name = name
        self._job = job_name(settings)
        self._topic = incidents_topic(self._job)
        self._status = status
        self._connect = connect
        # To the clients, this is a job of its own whose input is the incidents topic.
        reading = settings.input.model_copy(update={"topic": self._topic})
        own = {"name": f"{self._job}.notify.{name}", "input": reading}
        self._settings = settings.model_copy(update=own)
        self._cluster = Cluster(self._settings)
        self._active: tuple[Feed, Destination] | None = None
        self._epoch = -1
        self._has_history = True
        self._warned_s = -_REPEAT_S
        status.note_alive(name, is_ready=False)

    def run(self, stopping: threading.Event) -> None:
        while not self._has_topic():
            self._status.note_alive(self.name, is_ready=False)
            if stopping.wait(_PAUSE_S):
                return
        with (
            closing(Group(self._cluster, self._settings)) as group,
            self._cluster.failover.left_to_loop(),
        ):
            group.join(before_revoke=self._commit_if_possible)
            try:
                while not stopping.is_set():
                    self._status.note_alive(self.name, is_ready=self._epoch == group.epoch)
                    try:
                        self._turn(group, stopping)
                    except KafkaException as failure:
                        self._bear(failure)
                        stopping.wait(_PAUSE_S)
                self._commit_if_possible()
            finally:
                self._stand_by()

    def _has_topic(self) -> bool:
        try:
            if self._partition_count():
                return True
        except KafkaException as failure:
            self._bear(failure)
        else:
            self._has_history = False
            self._warn(f"Waiting for a worker to create {self._topic}; or check -t and --name")
        return False

    def _partition_count(self) -> int:
        found = self._cluster.admin.list_topics(self._topic, timeout=5).topics[self._topic]
        if found.error is not None and found.error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
            raise KafkaException(found.error)
        return len(found.partitions)

    def _turn(self, group: Group, stopping: threading.Event) -> None:
        group.poll(0 if self._active else 0.1)
        if group.partitions is not None and group.epoch != self._epoch:
            self._take_role(group, is_active=0 in group.partitions)
            self._epoch = group.epoch
        if self._active is None:
            return
        # Without a role, as in an outage of Kafka, what has been read is still delivered.
        feed, destination = self._active
        if destination.is_full():
            stopping.wait(0.02)
        else:
            for change in feed.read():
                destination.take(change)
        destination.work()
        if group.partitions is not None:
            feed.commit(destination.undelivered())

    def _take_role(self, group: Group, *, is_active: bool) -> None:
        if not is_active:
            log.info("Standing by: another notifier forwards %s to %s", self._topic, self.name)
        if not is_active or (self._active and self._active[0].is_overtaken()):
            self._stand_by()
        if is_active:
            if self._active is None:
                self._active = Feed(self._cluster, group, self._job), self._connect()
                log.info("Forwarding %s to %s", self._topic, self.name)
            feed, destination = self._active
            feed.follow_partitions(self._partition_count(), has_history=self._has_history)
            # From here on, a restart is no first start.
            feed.commit(destination.undelivered())
        self._has_history = True

    def _stand_by(self) -> None:
        for part in self._active or ():
            part.close()
        self._active = None

    def _commit_if_possible(self) -> None:
        if self._active:
            feed, destination = self._active
            with suppress(KafkaException):
                feed.commit(destination.undelivered())

    def _bear(self, failure: KafkaException) -> None:
        error = failure.args[0]
        problem = self._cluster.explain(error, f"follow {self._topic}", self._topic)
        if is_denied(error) or error.fatal():
            raise problem from None
        self._warn(f"Trying again, as the notifier {problem}")

    def _warn(self, text: str) -> None:
        if time.monotonic() - self._warned_s >= _REPEAT_S:
            self._warned_s = time.monotonic()
            log.warning("%s", text)
