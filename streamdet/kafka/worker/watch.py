"""Looks at the input topic every few seconds, from a thread, so that the loop never waits."""

import threading

from confluent_kafka import KafkaError, KafkaException

from streamdet.errors import StreamdetError
from streamdet.kafka.client import offsets
from streamdet.kafka.client.clients import Cluster
from streamdet.kafka.client.topics import describe_input

_INTERVAL_S = 2.0


class InputWatch:
    def __init__(self, cluster: Cluster, topic: str) -> None:
        self._cluster = cluster
        self._first = self.source = describe_input(cluster, topic)
        self.ends = offsets.stable_ends(cluster, topic, range(self.source.partitions))
        self._is_missing = False
        self._stopping = threading.Event()
        threading.Thread(target=self._run, name="input-watch", daemon=True).start()

    def look(self) -> None:
        """Raises the client's exception if the cluster does not answer."""
        name = self._first.name
        self.source = describe_input(self._cluster, name)
        self.ends = offsets.stable_ends(self._cluster, name, range(self.source.partitions))

    def check(self) -> None:
        """Raises if the topic is no longer the one that the models were learned on."""
        if self._is_missing or self.source.id != self._first.id:
            raise StreamdetError(
                f"the topic {self._first.name} was deleted under the running job; once it exists "
                "again, run `streamdet reset` and start anew"
            )

    def close(self) -> None:
        self._stopping.set()

    def _run(self) -> None:
        misses = 0
        while not self._stopping.wait(_INTERVAL_S):
            try:
                self.look()
                misses = 0
            except KafkaException as failure:
                # A broker that is starting may deny a topic that exists.
                is_unknown = failure.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART
                misses = misses + 1 if is_unknown else 0
                self._is_missing = misses >= 5
            except StreamdetError:
                pass
            self._cluster.admin.poll(0)
