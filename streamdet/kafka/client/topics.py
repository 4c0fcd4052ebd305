"""A job's topics: their names, and making sure that they exist and are fit for use."""

import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    NewPartitions,
    NewTopic,
    TopicDescription,
)

from streamdet.config.job import Settings
from streamdet.errors import StreamdetError, UsageError
from streamdet.kafka.client.clients import (
    REQUEST_TIMEOUT_S,
    Cluster,
    input_topic,
    is_denied,
    job_name,
)
from streamdet.kafka.client.limits import OutputLimits

log = logging.getLogger(__name__)

OUTPUTS = ("alerts", "incidents", "rejects")
SCORES = "scores"
STATE = "state"
REGROUPED, COMMANDS, EXAMPLES = "regrouped", "commands", "examples"
_YEAR_MS = 366 * 86_400_000
CONFIGS = {
    # The brokers' default may be to compact.
    REGROUPED: {"cleanup.policy": "delete"},
    COMMANDS: {"cleanup.policy": "delete", "retention.ms": "-1"},
    # Its readers learn from it what is open, however long ago that opened.
    "incidents": {"retention.ms": str(_YEAR_MS)},
    # Only closed segments are compacted, and a restore reads all of the open one.
    STATE: {"cleanup.policy": "compact", "segment.bytes": str(64 * 2**20)},
}
_FORBIDDEN = (KafkaError.POLICY_VIOLATION, KafkaError.INVALID_CONFIG)
_CLIENT_MESSAGE_BYTES = 1_000_000
_NO_TOPIC_ID = "AAAAAAAAAAAAAAAAAAAAAA"


@dataclass(frozen=True)
class InputTopic:
    name: str
    partitions: int
    id: str | None
    """Changes when the topic is re-created. None on brokers that have no topic ids."""


def describe_input(cluster: Cluster, topic: str) -> InputTopic:
    """Raises the client's exception if the cluster does not answer."""
    if cluster.is_embedded:
        return InputTopic(topic, cluster.require_topic(topic), None)
    found = cluster.describe_topic(topic)
    return InputTopic(topic, len(found.partitions), id_of(found))


def id_of(found: TopicDescription) -> str | None:
    return None if (topic_id := str(found.topic_id)) == _NO_TOPIC_ID else topic_id


def is_same_topic(one_id: str | None, other_id: str | None) -> bool:
    """Topics gain their ids in an upgrade, during which only some of the brokers tell them."""
    return one_id is None or other_id is None or one_id == other_id


def describe_regrouped(cluster: Cluster, topic: str) -> InputTopic | None:
    """None unless the topic exists. A job that never regroups need not be allowed to ask."""
    if cluster.is_embedded:
        return None
    try:
        return describe_input(cluster, topic)
    except KafkaException as failure:
        absent = KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError.TOPIC_AUTHORIZATION_FAILED
        if failure.args[0].code() in absent:
            return None
        raise


def create_topic(
    cluster: Cluster,
    name: str,
    partitions: int,
    config: Mapping[str, str] | None = None,
    replicas: int | None = None,
    *,
    dry_run: bool = False,
) -> None:
    """Does nothing if the topic exists. Raises the client's exception if the cluster refuses.

    A managed service may forbid some settings. Only the cleanup policy is insisted on.
    """
    if cluster.is_embedded:
        if not dry_run:
            cluster.producer({"allow.auto.create.topics": True}).list_topics(name, timeout=10)
        return
    topic = NewTopic(name, partitions, replicas or -1, config=dict(config or {}))
    create = partial(cluster.admin.create_topics, [topic], request_timeout=REQUEST_TIMEOUT_S)
    try:
        cluster.ask_controller(lambda: create(validate_only=dry_run)[name], name)
    except KafkaException as failure:
        needed = _fewer(config or {})
        if failure.args[0].code() in _FORBIDDEN and needed != (config or {}):
            log.warning("Creating %s with fewer settings, as Kafka says: %s", name, _cause(failure))
            create_topic(cluster, name, partitions, needed, replicas, dry_run=dry_run)
        elif failure.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
            raise
    if not dry_run:
        _await_partitions(cluster, name, 1)


def _fewer(config: Mapping[str, str]) -> dict[str, str]:
    """The segment's size goes first and alone: it is often forbidden, and only saves time."""
    if "segment.bytes" in config:
        return {key: text for key, text in config.items() if key != "segment.bytes"}
    return {key: text for key, text in config.items() if key == "cleanup.policy"}


def _await_partitions(cluster: Cluster, name: str, count: int) -> int:
    """The number of partitions. The controller answers before all of the brokers know."""
    deadline = time.monotonic() + REQUEST_TIMEOUT_S
    while time.monotonic() < deadline:
        if (found := cluster.partition_count(name) or 0) >= count:
            return found
        time.sleep(0.05)
    return cluster.require_topic(name)


class JobTopics:
    """The topics that a job writes, by role: `topics["alerts"]` is the name."""

    def __init__(self, cluster: Cluster, settings: Settings) -> None:
        self._cluster = cluster
        self._settings = settings
        self.outputs = (*OUTPUTS, SCORES) if settings.output.scores else OUTPUTS
        self.names = {role: f"{job_name(settings)}.{role}" for role in (*self.outputs, STATE)}
        self.regrouped = f"{job_name(settings)}.{REGROUPED}"
        """Exists only if the job regroups its input."""
        self.is_regrouping = False
        self.partitions: dict[str, int] = {}
        self.message_bytes = int(settings.kafka.get("message.max.bytes", _CLIENT_MESSAGE_BYTES))
        """The largest message that the client, the state topic and the regrouped one take."""
        self.limits = OutputLimits(cluster, int(settings.kafka.get("batch.size", 0)))
        if input_topic(settings) in [self[r] for r in (*self.names, REGROUPED, COMMANDS, EXAMPLES)]:
            raise UsageError("the job would read its own output; give it another --name")

    def __getitem__(self, role: str) -> str:
        return f"{job_name(self._settings)}.{role}"

    @property
    def written(self) -> list[str]:
        further = [REGROUPED] * self.is_regrouping + [EXAMPLES] * (EXAMPLES in self.partitions)
        return [self[role] for role in (*self.names, *further)]

    def create_optional(self, role: str, partitions: int) -> int | None:
        """Its count of partitions; None if it cannot be created, as a job can do without it."""
        try:
            if not self._cluster.partition_count(self[role]):
                self._create([role], partitions, dry_run=False)
            return _await_partitions(self._cluster, self[role], 1)
        except StreamdetError as error:
            log.warning("Mutes or lessons will not work, as streamdet %s", error)
            return None

    def prepare(self, input_partitions: int, *, dry_run: bool = False) -> None:
        """Creates what is missing, and gives the state topic a partition per input partition."""
        missing = [role for role in self.names if not self._cluster.partition_count(self[role])]
        self._create(missing, input_partitions, dry_run)
        self._check_outputs()
        if dry_run and STATE in missing:
            return
        self._check_state_config()
        if _await_partitions(self._cluster, self[STATE], 1) < input_partitions:
            self._grow_state(input_partitions, dry_run)
        if not dry_run:
            for role, name in self.names.items():
                # Kept once known, since each input partition's output must stay in one partition.
                self.partitions.setdefault(role, _await_partitions(self._cluster, name, 1))
            self.partitions[STATE] = input_partitions

    def create_regrouped(self, partitions: int, cause: str, *, dry_run: bool = False) -> None:
        try:
            self._create([REGROUPED], partitions, dry_run)
        except StreamdetError as error:
            topic = input_topic(self._settings)
            raise StreamdetError(f"{topic} must be regrouped, as {cause}, but {error}") from None

    def _config(self, role: str) -> dict[str, str]:
        config = dict(CONFIGS.get(role, {}))
        if role == STATE and self._settings.worker.guarantee == "at_least_once":
            # Keeps the last whole snapshot from being compacted away by a half-written one.
            config["min.compaction.lag.ms"] = str(6 * 3_600_000)
        return config

    def _create(self, roles: list[str], partitions: int, dry_run: bool) -> None:
        replicas = self._settings.output.replication_factor
        for done, role in enumerate(roles):
            name, config = self[role], self._config(role)
            try:
                create_topic(self._cluster, name, partitions, config, replicas, dry_run=dry_run)
            except KafkaException as failure:
                self._cluster.failover.pass_on(failure)
                commands = " && ".join(self._create_command(r, partitions) for r in roles[done:])
                cure = self._creation_cure(failure.args[0], commands)
                raise StreamdetError(
                    f"cannot create the topic {name} ({_cause(failure)}); {cure}"
                ) from None
        if roles and not dry_run:
            log.info("Created %s", ", ".join(self[role] for role in roles))

    def _creation_cure(self, error: KafkaError, commands: str) -> str:
        if is_denied(error):
            prefix = f"{job_name(self._settings)}."
            return f"grant this user Create on topics with the prefix {prefix} or run: {commands}"
        if error.code() == KafkaError.INVALID_REPLICATION_FACTOR:
            return "set output.replication_factor to a number that the running brokers can hold"
        # MSK Serverless answers INVALID_REQUEST when its quota of partitions is used up.
        if error.code() in (*_FORBIDDEN, KafkaError.INVALID_PARTITIONS, KafkaError.INVALID_REQUEST):
            return (
                "the cluster's rules forbid it, so check its quotas and output.replication_factor, "
                f"or create it in the service's own way, like: {commands}"
            )
        return f"check the brokers and try again, or run: {commands}"

    def _create_command(self, role: str, partitions: int) -> str:
        config = "".join(f" --config {name}={value}" for name, value in self._config(role).items())
        topic = f"--topic {self[role]} --partitions {partitions}"
        return f"{self._tool('topics')} --create {topic}{config}"

    def _grow_state(self, partitions: int, dry_run: bool) -> None:
        name = self[STATE]
        try:
            if self._cluster.is_embedded:
                raise KafkaException(KafkaError(KafkaError._UNSUPPORTED_FEATURE))
            grow = partial(
                self._cluster.admin.create_partitions,
                [NewPartitions(name, partitions)],
                request_timeout=REQUEST_TIMEOUT_S,
                validate_only=dry_run,
            )
            self._cluster.ask_controller(lambda: grow()[name], name)
        except KafkaException as failure:
            self._cluster.failover.pass_on(failure)
            # INVALID_PARTITIONS: another worker was quicker.
            if failure.args[0].code() != KafkaError.INVALID_PARTITIONS:
                raise StreamdetError(
                    f"{name} needs {partitions} partitions, as many as the input, and they cannot "
                    f"be added ({_cause(failure)}); run: {self._tool('topics')} --alter "
                    f"--topic {name} --partitions {partitions}"
                ) from None
        if not dry_run:
            _await_partitions(self._cluster, name, partitions)

    def _check_outputs(self) -> None:
        for role in (*self.outputs, EXAMPLES):
            self.limits.look(self[role])
        if limit := self.limits.look(self.regrouped):
            self.message_bytes = min(self.message_bytes, limit)
            if self.limits.needs_keys(self.regrouped):
                raise UsageError(
                    f"{self.regrouped} is compacted, so it would refuse the job's records; run: "
                    f"{self._tool('configs')} --alter --topic {self.regrouped} "
                    "--add-config cleanup.policy=delete"
                )

    def _check_state_config(self) -> None:
        if self._cluster.is_embedded:
            return
        name = self[STATE]
        try:
            entries = self._cluster.topic_config(name)
        except KafkaException as failure:
            if failure.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                return  # just created, with the right settings, and this broker has yet to hear
            if failure.args[0].code() != KafkaError.TOPIC_AUTHORIZATION_FAILED:
                raise
            raise StreamdetError(
                f"cannot check that {name} is compacted: access is denied; grant this user "
                f"DescribeConfigs on the topic {name}"
            ) from None
        if entries.get("cleanup.policy", "compact") != "compact":
            raise UsageError(
                f"{name} is not only compacted, so Kafka would delete the job's models; run: "
                f"{self._tool('configs')} --alter --topic {name} "
                "--add-config cleanup.policy=compact"
            )
        limit = int(entries.get("max.message.bytes") or self.message_bytes)
        self.message_bytes = min(self.message_bytes, limit)

    def _tool(self, name: str) -> str:
        return f"kafka-{name}.sh --bootstrap-server {self._cluster.servers}"


def _cause(failure: KafkaException) -> str:
    return str(failure.args[0].str()).rstrip(".")
