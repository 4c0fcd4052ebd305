"""Finds out whether a job could run, without changing a topic, a group or an offset."""

import logging
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import partial

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AclOperation  # type: ignore[attr-defined]

from streamdet.config.job import Settings
from streamdet.errors import StreamdetError
from streamdet.kafka.client.clients import (
    Cluster,
    input_topic,
    is_denied,
    job_name,
)
from streamdet.kafka.client.defaults import commit_timeout_ms, for_output
from streamdet.kafka.client.group import Group
from streamdet.kafka.client.topics import EXAMPLES, STATE, JobTopics, describe_regrouped

log = logging.getLogger(__name__)


def check_access(cluster: Cluster, settings: Settings) -> list[str]:
    """A sentence for each thing that would stop the worker."""
    topic, job = input_topic(settings), job_name(settings)
    topics = JobTopics(cluster, settings)
    checks: list[Callable[[], object]] = [
        *(partial(_require, cluster, *need) for need in _needs(topic, topics).items()),
        lambda: topics.prepare(cluster.require_topic(topic), dry_run=True),
        partial(_try_group, cluster, settings),
        partial(_try_producer, cluster, settings),
    ]
    return _problems(cluster, job, checks)


def check_regrouped_access(cluster: Cluster, settings: Settings, cause: str) -> list[str]:
    """The same for `JOB.regrouped`. `cause` is why it must be created, if it does not exist."""
    topics = JobTopics(cluster, settings)
    partitions = cluster.require_topic(input_topic(settings))

    def try_creating() -> None:
        if not describe_regrouped(cluster, topics.regrouped):
            topics.create_regrouped(partitions, cause, dry_run=True)

    try_using = partial(require_regrouped_access, cluster, topics)
    return _problems(cluster, job_name(settings), [try_using, try_creating])


def require_regrouped_access(cluster: Cluster, topics: JobTopics) -> None:
    with cluster.explained(f"look up the topic {topics.regrouped}", topics.regrouped):
        _require(cluster, topics.regrouped, [AclOperation.READ, AclOperation.WRITE])


def prepare_examples(cluster: Cluster, topics: JobTopics, partitions: int) -> None:
    """A job whose ACLs name each topic may lack this one, and goes on without it."""
    if count := topics.create_optional(EXAMPLES, partitions):
        try:
            _require(cluster, topics[EXAMPLES], [AclOperation.WRITE])
            topics.partitions[EXAMPLES] = count
        except StreamdetError as error:
            log.warning("Alerts cannot be taught, as %s", error)


def _problems(cluster: Cluster, job: str, checks: Iterable[Callable[[], object]]) -> list[str]:
    problems = []
    for check in checks:
        try:
            with cluster.explained(f"check the job {job}"):
                check()
        except StreamdetError as problem:
            problems.append(str(problem))
    return list(dict.fromkeys(problems))


def require_topic_access(cluster: Cluster, topic: str, topics: JobTopics) -> None:
    """Names a missing permission at the start, rather than at the first alert."""
    for name, operations in _needs(topic, topics).items():
        with cluster.explained(f"look up the topic {name}", name):
            _require(cluster, name, operations)


def _needs(topic: str, topics: JobTopics) -> dict[str, list[AclOperation]]:
    read, write = AclOperation.READ, AclOperation.WRITE
    outputs = {topics[role]: [write] for role in topics.outputs}
    return {topic: [read], **outputs, topics[STATE]: [read, write]}


def _require(cluster: Cluster, topic: str, operations: list[AclOperation]) -> None:
    if cluster.is_embedded:
        return
    try:
        granted = cluster.describe_topic(topic, with_rights=True).authorized_operations
    except KafkaException as failure:
        if failure.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
            return
        if not is_denied(failure.args[0]):
            raise
        granted = []
    # None: the broker is too old to say.
    if granted is not None and (missing := [op for op in operations if op not in granted]):
        names = " and ".join(operation.name.title() for operation in missing)
        raise StreamdetError(f"access is denied; grant this user {names} on the topic {topic}")


def _try_group(cluster: Cluster, settings: Settings) -> None:
    with closing(Group(cluster, settings)) as group:
        group.require_access()


def _try_producer(cluster: Cluster, settings: Settings) -> None:
    """With a worker's settings, but an id that no worker can have, so that none is fenced."""
    is_transactional = settings.worker.guarantee == "exactly_once"
    name = f"{job_name(settings)}.(check)" if is_transactional else None
    fixed, defaults = for_output(name, commit_timeout_ms(settings.kafka))
    producer = cluster.producer(fixed, defaults=defaults)
    if is_transactional:
        with cluster.starting_transactions() as wait_s:
            producer.init_transactions(wait_s)
