"""What the topics that a job writes will take: how large a batch, and messages without a key."""

import logging
from collections.abc import Mapping

from confluent_kafka import KafkaError, KafkaException

from streamdet.errors import UsageError
from streamdet.kafka.client.clients import Cluster

log = logging.getLogger(__name__)

# The client's own default for batch.size.
_BATCH_BYTES = 1_000_000
# Batches can be cut down, but an alert cannot.
_LEAST_BYTES = 4096
_TOO_LARGE = (KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE)


class OutputLimits:
    """A job's user need not be allowed to see these settings, so refusals teach them too."""

    def __init__(self, cluster: Cluster, batch_bytes: int | None = None) -> None:
        self._cluster = cluster
        self.batch_bytes = batch_bytes or _BATCH_BYTES
        self._is_compacted: dict[str, bool] = {}
        self._suspects_compaction = False

    def needs_keys(self, topic: str) -> bool:
        """A compacted topic refuses a message without a key."""
        return self._is_compacted.get(topic, self._suspects_compaction)

    def look(self, topic: str) -> int | None:
        """Takes in the topic's settings, and gives its max.message.bytes if that can be seen."""
        if not (config := self._config(topic)):
            return None
        self._is_compacted[topic] = "compact" in (config.get("cleanup.policy") or "")
        if not (limit := int(config.get("max.message.bytes") or 0)):
            return None
        if limit < _LEAST_BYTES:
            raise UsageError(
                f"cannot publish the job's output, as {topic} takes only {limit} bytes at once; "
                f"run: kafka-configs.sh --bootstrap-server {self._cluster.servers} --alter "
                f"--topic {topic} --add-config max.message.bytes={_BATCH_BYTES}"
            )
        self.batch_bytes = min(self.batch_bytes, limit)
        return limit

    def give_way(self, refusal: KafkaError) -> bool:
        """Whether the same output, sent anew within these limits, may now be taken."""
        if refusal.code() in _TOO_LARGE and self.batch_bytes > _LEAST_BYTES:
            self.batch_bytes = max(self.batch_bytes // 4, _LEAST_BYTES)
            log.warning("A batch was too large; sending at most %d bytes at once", self.batch_bytes)
            return True
        if refusal.code() == KafkaError.INVALID_RECORD and not self._suspects_compaction:
            self._suspects_compaction = True
            for topic in [*self._is_compacted]:
                self.look(topic)
            log.warning("An output topic seems compacted; messages without a key get their id")
            return True
        return False

    def _config(self, topic: str) -> Mapping[str, str | None]:
        if self._cluster.is_embedded:
            return {}
        try:
            return self._cluster.topic_config(topic)
        except KafkaException as failure:
            unseen = KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError.TOPIC_AUTHORIZATION_FAILED
            if failure.args[0].code() in unseen:
                return {}
            raise
