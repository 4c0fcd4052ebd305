"""The worker's loop: keep in step with the group, read, score, commit."""

import logging
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

from confluent_kafka import KafkaError, KafkaException

from streamdet.config.job import Settings
from streamdet.errors import StreamdetError
from streamdet.ingest.refusals import RegistryUnavailable
from streamdet.kafka.client.clients import is_denied
from streamdet.kafka.client.group import Group
from streamdet.kafka.client.reader import Fetched
from streamdet.kafka.client.topics import STATE, JobTopics
from streamdet.kafka.worker.accounts import Accounts
from streamdet.kafka.worker.assignment import Assignment, Interrupted
from streamdet.kafka.worker.commits import Committer
from streamdet.kafka.worker.memory import MemorySharing
from streamdet.kafka.worker.overseer import Overseer
from streamdet.kafka.worker.publisher import Publisher
from streamdet.kafka.worker.quality import RejectWatch
from streamdet.kafka.worker.regrouping.steps import Regrouping
from streamdet.kafka.worker.task import PartitionTask
from streamdet.kafka.worker.upkeep import Upkeep
from streamdet.kafka.worker.watch import InputWatch
from streamdet.service import metrics as m
from streamdet.service.health import Health

log = logging.getLogger(__name__)

_REPORT_S = 0.25
_RETRY_S = 0.2
# A poll waits out its time even after it has brought the partitions.
_REBALANCE_POLL_S = 0.005
_FRESH_S = 5.0
_REPEAT_WARNING_S = 30.0


@dataclass(eq=False)
class Loop:
    settings: Settings
    topics: JobTopics
    watch: InputWatch
    upkeep: Upkeep
    group: Group
    assignment: Assignment
    regrouping: Regrouping
    overseer: Overseer
    memory: MemorySharing
    publisher: Publisher
    committer: Committer
    accounts: Accounts
    metrics: m.Metrics
    health: Health

    def __post_init__(self) -> None:
        self._quality = RejectWatch()
        self._stopping = threading.Event()
        self._reported_s = time.monotonic()
        self._warned_s: dict[str, float] = {}
        self._earlier_ends = self.watch.ends

    @property
    def _ends(self) -> dict[int, int]:
        """Those of the topic that the tasks read."""
        return self.watch.regrouped_ends if self.regrouping.topic else self.watch.ends

    @property
    def _is_first_step_behind(self) -> bool:
        return (step := self.regrouping.first_step) is not None and step.is_behind

    def run(self, stopping: threading.Event, ends: dict[int, int] | None) -> None:
        """Until `stopping` is set or, given `ends`, all is committed up to those offsets."""
        self._stopping = stopping
        self.health.note_well()
        self.group.join(before_revoke=self._before_revoke)
        while not stopping.is_set():
            self.group.poll(0.0 if self.group.partitions is not None else _REBALANCE_POLL_S)
            self.watch.check()
            try:
                if self._step(ends):
                    break
            except Interrupted:
                continue
            except RegistryUnavailable as outage:
                self.metrics.add(m.REGISTRY_WAITS)
                self._wait("Waiting for the Schema Registry", str(outage))
                self._commit()
            except KafkaException as failure:
                if is_denied(failure.args[0]):
                    raise
                self._wait("Waiting for Kafka", failure.args[0].str())
            self._report()
        else:
            self._finish()
        self._report(at_once=True)
        self.accounts.log_totals("Stopped")

    def _finish(self) -> None:
        tasks = self.assignment.tasks.values()
        is_holding = bool(tasks) and self.group.partitions is not None
        if is_holding:
            self.upkeep.look()
            if self.upkeep.has_news or not self.assignment.is_settled:
                self.assignment.doubt()
                with suppress(Interrupted, KafkaException):
                    self._settle()
        if self.assignment.is_settled:
            is_done = self._commit_last()
        else:
            is_done = not (is_holding and any(task.pending.outputs for task in tasks))
        if tasks and self.upkeep.is_state_lost:
            raise StreamdetError(
                f"stopped with its models unsaved, as {self.topics[STATE]} was deleted; to go on "
                "without them, run `streamdet reset`"
            )
        if not is_done:
            raise StreamdetError(
                "stopped without its last commit; nothing is lost, as the next worker to run "
                "does that work again"
            )

    def _step(self, ends: dict[int, int] | None) -> bool:
        """True when the work is finished."""
        if self.group.partitions is None:
            return False
        self.upkeep.glance()
        if self.regrouping.has_news() or self.upkeep.has_news:
            self.assignment.doubt()
        if not self.assignment.is_settled:
            self._settle()
        if not self._redo_failed_commit():
            return False
        self._read()
        if ends is not None and self._has_reached(ends):
            self._quality.judge(is_last=True)
            self.upkeep.look()
            return not self.upkeep.has_news and self._commit_last()
        if self._is_commit_due():
            self._commit()
        return False

    def _settle(self) -> None:
        self.health.ready.clear()
        epoch = self.group.epoch

        def on_read(is_progress: bool) -> None:
            if is_progress:
                self.health.note_well()
            self.group.poll()
            if self._stopping.is_set():
                self._commit_last()  # for the tasks that were served meanwhile
                raise Interrupted
            if self.group.epoch != epoch:
                raise Interrupted

        self.watch.look()
        self.watch.check()
        source = self.watch.source
        self.upkeep.look()
        self.upkeep.mend(self.assignment.tasks.values(), source.partitions)
        if source.partitions > self.topics.partitions[STATE]:
            log.warning("%s has grown to %d partitions", source.name, source.partitions)
            self.topics.prepare(source.partitions)
            self.publisher.discard()
        self.publisher.recover()
        if regrouped := self.watch.regrouped:
            self.regrouping.settle(regrouped, on_read)
        self.assignment.settle(regrouped or source, on_read, self._serve)
        self.regrouping.follow_host()
        self._quality.on_probation &= self.assignment.is_job_new
        self._report(at_once=True)

    def _serve(self) -> None:
        """Keeps the tasks that stayed going while others are restored."""
        if self._quality.on_probation:
            return
        self.regrouping.follow_host()
        if self._redo_failed_commit():
            self._read(may_idle=False)
            if self._is_commit_due():
                self._commit()

    def _redo_failed_commit(self) -> bool:
        """False if it fails again. Reading on would make each try larger than the last."""
        return not self.committer.has_failed or self._commit()

    def _read(self, *, may_idle: bool = True) -> None:
        self.regrouping.advance(self._quality.add)
        backlog = self.assignment.backlog
        if not backlog:
            backlog += self.assignment.reader.read(
                may_idle=may_idle and not self._is_first_step_behind
            )
        self.overseer.advance(self.assignment.tasks, self._caught_up)
        self.memory.advance()
        self._quality.on_probation &= not self.memory.has_lent
        while backlog:
            self._feed(backlog[0])
            del backlog[0]
        # One bad partition proves nothing about the settings while others are still unread.
        if not self._quality.on_probation or self._has_tried_all():
            self._quality.judge()
        self.assignment.note_replays()

    def _feed(self, fetched: Fetched) -> None:
        task = self.assignment.tasks[fetched.partition]
        if fetched.messages:
            if not self.regrouping.topic:
                self.regrouping.need.look_before(task, fetched.messages, self.assignment.is_job_new)
                if self.regrouping.need.cause:
                    raise Interrupted
            began_s = time.monotonic()
            intake = task.feed(fetched.messages, self.overseer.attend)
            # Regrouped records are all usable, and would hide the rejects of the first step.
            if not self.regrouping.topic or self._quality.on_probation:
                self._quality.add(intake)
            if intake.replayed:
                self.metrics.add(m.REPLAYED, intake.replayed)
                self.health.note_well()
            self.metrics.observe(m.BATCH_TIME, time.monotonic() - began_s)
        if fetched.end is not None:
            task.pass_to(fetched.end)
        if fetched.out_of_range:
            self.watch.look()
            self.watch.check()
            self.assignment.restart(self.regrouping.topic or self.watch.source, task)
        self.overseer.attend(task)

    def _caught_up(self) -> list[PartitionTask]:
        """The tasks that have read all that the cluster has just been seen to hold."""
        # The first step holds records back for a moment, so it is judged by older ends.
        ends, self._earlier_ends = self._earlier_ends, self.watch.ends
        if time.monotonic() - self.watch.looked_s > _FRESH_S or (
            self.regrouping.topic and not self.regrouping.has_committed(ends)
        ):
            return []
        tasks = self.assignment.tasks.values()
        return [
            t for t in tasks if not t.is_replaying and t.position >= self._ends.get(t.partition, 0)
        ]

    def _has_tried_all(self) -> bool:
        if self.regrouping.topic:
            return (step := self.regrouping.first_step) is None or step.has_tried_all()
        tasks = self.assignment.tasks.items()
        return all(t.has_read or t.position >= self._ends.get(p, 0) for p, t in tasks)

    def _has_reached(self, input_ends: dict[int, int]) -> bool:
        if (step := self.regrouping.first_step) and step.has_read(input_ends):
            step.end_opening()
            self._quality.judge(is_last=True)
        ends = self.regrouping.last_ends(input_ends) if self.regrouping.topic else input_ends
        return ends is not None and all(
            task.position >= ends.get(partition, 0) and not task.is_replaying
            for partition, task in self.assignment.tasks.items()
        )

    def _is_commit_due(self) -> bool:
        tasks, ends = self.assignment.tasks, self._ends
        is_behind = self.assignment.reader.is_behind or self._is_first_step_behind
        is_behind |= any(task.position < ends.get(p, 0) for p, task in tasks.items())
        return self.committer.is_due([*tasks.values(), *self.regrouping.lanes], is_behind=is_behind)

    def _may_commit(self) -> bool:
        if not self._quality.on_probation:
            return True
        # "Latest" must be pinned, or a restart would skip what came in between.
        is_untouched = not any(t.is_replaying or t.has_read for t in self.assignment.tasks.values())
        is_pinned = self.regrouping.topic is not None
        return self.settings.worker.start == "latest" and is_untouched and not is_pinned

    def _before_revoke(self) -> None:
        self._commit()
        self.metrics.add(m.REBALANCES)

    def _commit_last(self) -> bool:
        """Saves all models too, so that the next start replays nothing."""
        while self._commit(is_last=True):
            tasks = self.assignment.tasks.values()
            if not self._may_commit() or all(task.unsaved_since_s is None for task in tasks):
                return True
        return False

    def _commit(self, *, is_last: bool = False) -> bool:
        """False if it failed. The tasks then keep their output, and are in doubt until settled."""
        if not self.assignment.is_settled:
            return False
        self.committer.note_attempt()
        if not self._may_commit():
            self.upkeep.is_state_lost = False  # It has saved nothing yet.
            return True
        tasks = self.assignment.tasks.values()
        try:
            committed = self.committer.commit(tasks, self.regrouping.lanes, is_last=is_last)
        except KafkaException as failure:
            self._note_abort(failure.args[0])
            return False
        self.upkeep.is_state_lost &= self.upkeep.has_news
        if committed:
            # First, so that no scrape shows a record as both counted and waiting.
            self.metrics.set(m.LAG, self._lags())
            self.committer.count(committed)
            self.health.note_well()
        return True

    def _note_abort(self, error: KafkaError) -> None:
        self.assignment.doubt()
        self.metrics.add(m.ABORTS)
        cause = error.str()
        if error.code() == KafkaError._FENCED and self.settings.worker.id:
            cause += f" (does another worker have the worker.id {self.settings.worker.id}?)"
        self._wait("A commit failed, and will be made again", cause)

    def _wait(self, what: str, cause: str) -> None:
        now_s = time.monotonic()
        if now_s - self._warned_s.get(what, -_REPEAT_WARNING_S) >= _REPEAT_WARNING_S:
            self._warned_s[what] = now_s
            log.warning("%s: %s", what, cause)
        # Not the event's own wait, whose lock a signal handler in this thread could not take.
        time.sleep(_RETRY_S)

    def _report(self, *, at_once: bool = False) -> None:
        step = self.regrouping.first_step
        is_ready = self.assignment.is_ready and not (step and step.is_warming_up)
        if is_ready != self.health.ready.is_set():
            (self.health.ready.set if is_ready else self.health.ready.clear)()
        if not at_once and time.monotonic() - self._reported_s < _REPORT_S:
            return
        self._reported_s = time.monotonic()
        tasks = self.assignment.tasks
        lags = self._lags()
        if (tasks or self.assignment.is_settled) and not any(lags.values()):
            self.health.note_well()
        self.health.complaint = self.upkeep.complaint or self._quality.complaint
        self.metrics.set(m.LAG, lags)
        self.accounts.report(tasks)
        self.health.starvation = self.accounts.starvation

    def _lags(self) -> dict[str, int]:
        tasks = self.assignment.tasks.items()
        if not self.regrouping.topic:
            return {str(partition): self._lag(task) for partition, task in tasks}
        lags = {str(partition): lag for partition, lag in self.regrouping.lags().items()}
        return lags | {
            f"regrouped-{p}": round(self._lag(t) * t.records_per_message) for p, t in tasks
        }

    def _lag(self, task: PartitionTask) -> int:
        done = task.position
        if task.commit and not self._quality.on_probation:
            done = min(done, task.commit.offset)
        return max(self._ends.get(task.partition, 0), task.position) - done
