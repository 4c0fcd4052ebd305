"""The worker: checks the cluster, prepares the job's topics, and runs the loop until stopped."""

import logging
import threading
from contextlib import ExitStack, closing

from streamdet.config.job import Settings
from streamdet.core.storage import read_model_file
from streamdet.engine.partition import Recipe
from streamdet.ingest.formats.registry import open_registry
from streamdet.kafka.client.access import prepare_examples, require_topic_access
from streamdet.kafka.client.clients import Cluster, input_topic, job_name
from streamdet.kafka.client.group import Group, has_workers
from streamdet.kafka.client.topics import COMMANDS, JobTopics
from streamdet.kafka.worker.accounts import Accounts
from streamdet.kafka.worker.assignment import Assignment
from streamdet.kafka.worker.commits import Committer
from streamdet.kafka.worker.loop import Loop
from streamdet.kafka.worker.memory import MemorySharing
from streamdet.kafka.worker.overseer import Overseer
from streamdet.kafka.worker.publisher import Publisher
from streamdet.kafka.worker.regrouping.steps import Regrouping
from streamdet.kafka.worker.restore import Restorer
from streamdet.kafka.worker.upkeep import Upkeep
from streamdet.kafka.worker.watch import InputWatch
from streamdet.service import metrics as m
from streamdet.service.health import Health, serving
from streamdet.service.terminal import ready_kernels

log = logging.getLogger(__name__)


class Worker:
    """Installs no signal handler and starts no logging, so it can run in any thread."""

    def __init__(self, settings: Settings, *, exit_at_end: bool = False) -> None:
        self._settings = settings
        self._exit_at_end = exit_at_end
        self._stopping = threading.Event()
        self.metrics = m.Metrics()
        self.health = Health(settings.metrics.stall_after)
        self.ready = self.health.ready
        """Set while the worker holds its partitions and has restored them."""
        self.metrics_port: int | None = None
        self.left_compiling = False
        """Whether `run` was stopped during the first compile, whose thread is still at work."""

    def stop(self) -> None:
        """Makes `run` finish its batch, commit and return. For any thread or signal handler."""
        self._stopping.set()

    def run(self) -> None:
        settings = self._settings
        topic, job = input_topic(settings), job_name(settings)
        trained = read_model_file(settings.detector.model) if settings.detector.model else None
        recipe = Recipe(settings, trained, open_registry(settings.input))
        cluster = Cluster(settings)
        topics = JobTopics(cluster, settings)
        require_topic_access(cluster, topic, topics)
        partitions = cluster.require_topic(topic)
        if has_workers(cluster, job, wait_s=2):
            log.warning(
                "Joining the job %s, which other workers are running, and sharing its "
                "partitions; to start a separate job instead, pass --name",
                job,
            )
        self.metrics.set(m.INFO, {job: 1})
        with ExitStack() as stack, cluster.explained(f"run the job {job}"):
            if settings.metrics.enabled:
                server = serving(settings.metrics, self.metrics, self.health)
                self.metrics_port = stack.enter_context(server)
            topics.prepare(partitions)
            require_topic_access(cluster, topic, topics)  # also on those just created
            prepare_examples(cluster, topics, partitions)
            topics.create_optional(COMMANDS, 1)
            publisher = Publisher(cluster, settings, topics)
            stack.callback(publisher.discard)
            publisher.start()
            if not ready_kernels(for_worker=True, is_stopping=self._stopping.is_set):
                log.info("Stopped during the first compile, before reading anything")
                self.left_compiling = True
                return
            watch = stack.enter_context(closing(InputWatch(cluster, topic, topics.regrouped)))
            group = stack.enter_context(closing(Group(cluster, settings)))
            restorer, accounts = Restorer(cluster, recipe, topics), Accounts(self.metrics)
            assignment = Assignment(cluster, topic, group, restorer, self.metrics)
            stack.callback(assignment.close)
            committer = Committer(publisher, group, accounts, self.metrics)
            regrouping = Regrouping(cluster, recipe, topics, watch, group, assignment, committer)
            stack.callback(regrouping.close)
            overseer = stack.enter_context(
                closing(Overseer(cluster, settings, topics, self.metrics))
            )
            stack.callback(self.ready.clear)
            loop = Loop(
                settings,
                topics,
                watch,
                Upkeep(cluster, topics, publisher),
                group,
                assignment,
                regrouping,
                overseer,
                stack.enter_context(closing(MemorySharing(cluster, settings, watch, assignment))),
                publisher,
                committer,
                accounts,
                self.metrics,
                self.health,
            )
            with cluster.failover.left_to_loop():
                loop.run(self._stopping, dict(watch.ends) if self._exit_at_end else None)
