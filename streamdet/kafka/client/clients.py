"""Builds every Kafka client from the job's settings, and puts their errors into plain words."""

import re
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicCollection
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AdminClient,
    ClusterMetadata,
    ConfigResource,
    ResourceType,
    TopicDescription,
)

from streamdet.config.job import Settings
from streamdet.config.kafka import nearest_client_setting
from streamdet.errors import DeniedError, StreamdetError, UsageError
from streamdet.kafka.client.defaults import for_every_client, session_timeout_ms
from streamdet.kafka.client.failover import Failover
from streamdet.kafka.client.hangs import DestroyedAside
from streamdet.kafka.client.login import lacks_token_source, login_cure, with_login
from streamdet.service.logs import client_logger, hide_secrets

CONNECT_TIMEOUT_S = 6.0
REQUEST_TIMEOUT_S = 30.0
_FIRST_TRANSACTION_S = 20.0
_SLOW_ANSWER_S = 1.0

Config = Mapping[str, Any] | None

_CONSUMER_DEFAULTS = {
    # The defaults, 1 s and 0.5 s, idle a busy consumer and delay a quiet one.
    "fetch.queue.backoff.ms": 10,
    "fetch.wait.max.ms": 100,
}
_CONSUMER_FIXED = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "auto.offset.reset": "error",
    "isolation.level": "read_committed",
}
_DENIED = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED: "Read, Write or Describe on {topics}",
    KafkaError.GROUP_AUTHORIZATION_FAILED: "Read on the group {job}",
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED: (
        "Write on transactional ids with the prefix {job}. (or set worker.guarantee: at_least_once)"
    ),
    KafkaError.CLUSTER_AUTHORIZATION_FAILED: "Write on {topics}, or IdempotentWrite on the cluster",
}


def is_denied(error: KafkaError) -> bool:
    """Whether the cluster's authoriser refused; trying again will not help."""
    return error.code() in _DENIED


def input_topic(settings: Settings) -> str:
    if not settings.input.topic:
        raise UsageError("no topic is set; pass -t TOPIC or set input.topic")
    return settings.input.topic


def job_name(settings: Settings) -> str:
    return settings.name or input_topic(settings)


class Cluster:
    """The way to one Kafka cluster. Constructing it proves that a broker answers."""

    def __init__(self, settings: Settings) -> None:
        servers = settings.kafka.get("bootstrap.servers")
        if not (servers := servers or settings.kafka.get("metadata.broker.list")):
            near = [n for n in settings.kafka if nearest_client_setting(n) == "bootstrap.servers"]
            typo = "".join(f", not {name}" for name in near if name != "bootstrap.servers")
            raise UsageError(
                f"no broker is set; pass -b HOST:PORT or set kafka.bootstrap.servers{typo}"
            )
        if lacks_token_source(settings.kafka):
            raise UsageError(
                "the OAUTHBEARER login has no source of tokens; set kafka.sasl.oauthbearer.method: "
                "oidc and its token.endpoint.url, or for Amazon MSK, sasl.mechanism: AWS_MSK_IAM"
            )
        self._settings = settings
        self._user = with_login(settings.kafka, str(servers))
        self.servers = servers
        self.failover = Failover()
        self._last_error: deque[KafkaError] = deque(maxlen=1)
        quiet = {"logger": client_logger(quiet=True)}
        self._admin = DestroyedAside(self._build(AdminClient, {}, quiet))
        # librdkafka's built-in broker never answers most administrative requests.
        self.is_embedded = (self._connect().cluster_id or "").startswith("mockCluster")

    @property
    def admin(self) -> AdminClient:
        return self._admin.get()

    def leaves_fetch_size(self, topic: str) -> bool:
        """Whether the topic is the input, and the user has left the size of its fetches to us."""
        is_set = self._user.keys() & {"fetch.max.bytes", "receive.message.max.bytes"}
        return topic == self._settings.input.topic and not is_set

    def producer(self, overrides: Config = None, *, defaults: Config = None) -> Producer:
        """Idempotent by default. The user's settings beat `defaults`, and lose to `overrides`."""
        return self._build(
            Producer, {"enable.idempotence": True, **(defaults or {})}, overrides or {}
        )

    def consumer(self, overrides: Config = None, *, defaults: Config = None) -> Consumer:
        """A read_committed consumer that never commits or changes its position by itself.

        It joins no group unless it subscribes, but the client needs a group's name regardless, and
        the job's is the one that its ACLs allow.
        """
        fixed = {"group.id": job_name(self._settings), **_CONSUMER_FIXED, **(overrides or {})}
        ours = {**_CONSUMER_DEFAULTS, **(defaults or {})}
        ours["session.timeout.ms"] = session_timeout_ms(self._user, ours.get("session.timeout.ms"))
        return self._build(Consumer, ours, fixed)

    def partition_count(self, topic: str) -> int | None:
        """None if the topic does not exist. Asking never creates it."""

        def ask() -> int | None:
            found = self.admin.list_topics(topic, timeout=REQUEST_TIMEOUT_S).topics[topic]
            if found.error is None:
                return len(found.partitions)
            if found.error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                return None
            raise KafkaException(found.error)

        with self.explained(f"look up the topic {topic}", topic):
            return self.failover.outlast(ask)

    def topic_config(self, topic: str) -> dict[str, str | None]:
        """Raises the client's exception if the topic is missing, or may not be described."""
        resource = ConfigResource(ResourceType.TOPIC, topic)
        entries = self.ask_controller(
            lambda: self.admin.describe_configs([resource], request_timeout=10)[resource], topic
        )
        return {name: entry.value for name, entry in entries.items()}

    def describe_topic(self, topic: str, *, with_rights: bool = False) -> TopicDescription:
        """Raises the client's exception likewise."""
        ask = partial(
            self.admin.describe_topics,
            TopicCollection([topic]),
            include_authorized_operations=with_rights,
            request_timeout=5,
        )
        found: TopicDescription = self.ask_controller(lambda: ask()[topic], topic)
        return found

    def ask_controller[Answer](self, request: Callable[[], Future[Answer]], topic: str) -> Answer:
        """The answer to an administrative request about the topic.

        The client waits for the broker that was last named as the controller. It would learn that
        this one is gone only at its next look at the metadata, which may be minutes away.
        """

        def ask() -> Answer:
            answer = request()
            while not wait([answer], _SLOW_ANSWER_S).done:
                with suppress(KafkaException):
                    self.admin.list_topics(topic, timeout=_SLOW_ANSWER_S)
            return answer.result()

        return self.failover.outlast(ask)

    def require_topic(self, topic: str) -> int:
        """The topic's number of partitions."""
        if count := self.partition_count(topic):
            return count
        raise UsageError(
            f"the topic {topic} does not exist at {self.servers}; check its name, or create it"
        )

    @contextmanager
    def explained(self, doing: str, topic: str | None = None) -> Iterator[None]:
        """Turns the client's exceptions into "cannot <doing>: <cause and cure>"."""
        try:
            yield
        except KafkaException as failure:
            self.failover.pass_on(failure)
            raise self.explain(failure.args[0], doing, topic) from None

    @contextmanager
    def starting_transactions(self) -> Iterator[float]:
        """Like `explained`, for a first `init_transactions`; gives the time to allow it."""
        try:
            yield _FIRST_TRANSACTION_S
        except KafkaException as failure:
            if is_denied(error := failure.args[0]):
                raise self.explain(error, "start transactions") from None
            raise StreamdetError(
                f"cannot start transactions ({error.str()}); check the brokers' "
                "transaction.state.log settings, or set worker.guarantee: at_least_once"
            ) from None

    def explain(self, error: KafkaError, doing: str, topic: str | None = None) -> StreamdetError:
        if needed := _DENIED.get(error.code()):
            job = self._settings.name or self._settings.input.topic
            topics = f"the topic {topic}" if topic else f"the topics with the prefix {job}."
            cause = f"access is denied; grant this user {needed.format(job=job, topics=topics)}"
        else:
            cause = f"{hide_secrets(error.str(), self._settings).rstrip(': ')} ({error.name()})"
        return (DeniedError if needed else StreamdetError)(f"cannot {doing}: {cause}")

    def _build[Client](
        self,
        kind: Callable[[dict[str, Any]], Client],
        defaults: Mapping[str, Any],
        fixed: Mapping[str, Any],
    ) -> Client:
        config = {
            **for_every_client(self._user),
            **defaults,
            **self._user,
            "allow.auto.create.topics": False,
            "error_cb": partial(_note_error, self._last_error),
            "logger": client_logger(),
            **fixed,
        }
        try:
            return kind(config)
        except (KafkaException, TypeError, ValueError) as failure:
            error = failure.args[0]
            text = error.str() if isinstance(error, KafkaError) else str(error)
            # The client quotes the value that it refuses, and that may be a secret.
            text = hide_secrets(re.sub(r'value ".*" for', "value for", text), self._settings)
            unknown = re.search(r'No such configuration property: "(.*)"', text)
            if near := unknown and nearest_client_setting(unknown[1]):
                text += f"; did you mean {near}?"
            raise UsageError(f"the Kafka client refuses a setting under kafka: {text}") from None

    def _connect(self) -> ClusterMetadata:
        deadline = time.monotonic() + CONNECT_TIMEOUT_S
        wait_s = 0.5
        while True:
            try:
                # Naming a topic keeps the reply small on a cluster that has thousands.
                return self.admin.list_topics(self._settings.input.topic, timeout=wait_s)
            except KafkaException:
                self.admin.poll(0)
            error = self._last_error[0] if self._last_error else None
            is_final = error is not None and _is_refusal(error)
            if is_final or time.monotonic() >= deadline:
                raise StreamdetError(self._describe_unreachable(error))
            wait_s = min(2 * wait_s, max(deadline - time.monotonic(), 0.5))

    def _describe_unreachable(self, error: KafkaError | None) -> str:
        detail = "no answer" if error is None else hide_secrets(error.str(), self._settings)
        detail = re.sub(r"^\S+://\S+ |^\S+/bootstrap: | \(after \d+ms.*", "", detail)
        if error is not None and error.code() == KafkaError._AUTHENTICATION:
            cure = login_cure(self._settings.kafka)
            if "Failed to acquire" in detail:
                return f"cannot get a token for the login to Kafka ({detail}); {cure}"
            return f"Kafka at {self.servers} refused the login ({detail}); {cure}"
        if "certificate verify failed" in detail:
            return (
                f"the TLS certificate of Kafka at {self.servers} is not trusted, or names another "
                "host; set kafka.ssl.ca.location to the certificate of its authority"
            )
        cure = "check the address, that the broker runs, and kafka.security.protocol"
        return f"cannot reach Kafka at {self.servers} ({detail}); {cure}"


def _note_error(errors: deque[KafkaError], error: KafkaError) -> None:
    # A refusal is the cause of the disconnections that follow it.
    if error.code() != KafkaError._ALL_BROKERS_DOWN and not any(map(_is_refusal, errors)):
        errors.append(error)


def _is_refusal(error: KafkaError) -> bool:
    return error.code() == KafkaError._AUTHENTICATION or "certificate verify failed" in error.str()
