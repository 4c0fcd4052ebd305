"""Keeps the worker's tasks in step with what the group gives it.

One rule covers rebalances, failed commits and lost sessions: a task, with its unpublished output,
is still good if the group's offset and stamp are the ones that it last saw. Otherwise someone has
moved on, perhaps this worker in a commit of unknown fate, and the partition is restored.
"""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping

from streamdet.errors import IncompatibleStateError, SnapshotError
from streamdet.kafka.client.clients import Cluster
from streamdet.kafka.client.group import Group
from streamdet.kafka.client.reader import Fetched, Reader
from streamdet.kafka.client.stamp import Commit, Stamp
from streamdet.kafka.client.topics import InputTopic
from streamdet.kafka.worker.restore import Restorer
from streamdet.kafka.worker.task import PartitionTask
from streamdet.service import metrics as m

log = logging.getLogger(__name__)

_SERVE_S = 0.02


class Interrupted(Exception):
    """The assignment changed, or the worker is stopping."""


class Assignment:
    def __init__(
        self, cluster: Cluster, topic: str, group: Group, restorer: Restorer, metrics: m.Metrics
    ) -> None:
        self._cluster = cluster
        self._input = topic
        self._group = group
        self.reader = Reader(cluster, topic)
        self._restorer = restorer
        self._metrics = metrics
        self._settled_epoch: int | None = None
        self._given = 0
        self._restoring_since_s: dict[int, float] = {}
        self._announced: tuple[str, frozenset[int]] | None = None
        self.tasks: dict[int, PartitionTask] = {}
        self.backlog: list[Fetched] = []
        """Read, but not yet given to the tasks."""
        self.is_job_new = True
        """Whether no worker had committed a record, when last settled."""

    @property
    def is_settled(self) -> bool:
        """Whether the tasks may read and commit."""
        return self._settled_epoch == self._group.epoch

    @property
    def is_ready(self) -> bool:
        return self.is_settled and not self._restoring_since_s

    @property
    def holds_all_given(self) -> bool:
        return len(self.tasks) == self._given

    def close(self) -> None:
        self.reader.close()

    def holds(self, topic: str, partition: int) -> bool:
        return partition in self.tasks and self.reader.topic == topic

    def give_up(self, topic: str) -> dict[int, PartitionTask]:
        """Drops the tasks that read this topic, and gives them."""
        tasks = {p: task for p, task in self.tasks.items() if self.holds(topic, p)}
        self.drop(tasks)
        return tasks

    def doubt(self) -> None:
        self._settled_epoch = None

    def settle(
        self, source: InputTopic, on_read: Callable[[bool], None], serve: Callable[[], None]
    ) -> None:
        """After Interrupted or the client's exception, call again; what was restored is kept.

        `serve` is called now and then during a restore, to read and commit for the kept tasks.
        """
        epoch, partitions = self._group.epoch, self._group.partitions
        assert partitions is not None
        if max(partitions, default=0) >= source.partitions and source.name == self._input:
            raise Interrupted  # The broker that was asked has yet to hear of new partitions.
        # The regrouped topic does not grow with the input.
        partitions = partitions.intersection(range(source.partitions))
        self._given = len(partitions)
        self.drop(self.tasks.keys() - partitions)
        if self.reader.topic != source.name:
            self.reader.close()
            self.reader = Reader(self._cluster, source.name)
        commits = self._group.committed(source.name, partitions)
        self.drop([p for p, task in self.tasks.items() if task.commit != commits[p]])
        known = commits
        if partitions and not _any_progress(commits.values()):
            known = self._group.committed(source.name, range(source.partitions))
        self.is_job_new &= not _any_progress(known.values())
        first_partitions = first_partitions_of(known.values(), source)
        due = {p: commits[p] for p in sorted(partitions - self.tasks.keys())}
        # The kept tasks are known to be good, so they need not wait for the others.
        self._settled_epoch = epoch
        try:
            self._restore(source, due, first_partitions, self._serving(on_read, serve))
        except BaseException:
            self.doubt()
            raise
        if (source.name, partitions) != self._announced:
            self._announced = source.name, partitions
            held = ", ".join(map(str, sorted(partitions))) or "none"
            log.info("Reading %s; this worker's partitions: %s", source.name, held)
        self.note_replays()

    def resume(
        self,
        source: InputTopic,
        commits: Mapping[int, Commit | None],
        first_partitions: int,
        on_read: Callable[[bool], None],
    ) -> Iterator[PartitionTask]:
        try:
            yield from self._restorer.resume(source, commits, first_partitions, on_read)
        except SnapshotError, IncompatibleStateError:
            # A worker that was paused may have read while the next owner wrote.
            if self._group.committed(source.name, commits) != commits:
                raise Interrupted from None
            raise

    def restart(self, source: InputTopic, task: PartitionTask) -> None:
        """After the reader found the task's next offset out of range."""
        self._restorer.keep_in_range(source, task)
        self.reader.start(task.partition, task.position)

    def note_replays(self) -> None:
        for partition in [p for p in self._restoring_since_s if not self.tasks[p].is_replaying]:
            began_s = self._restoring_since_s.pop(partition)
            self._metrics.observe(m.RESTORE_TIME, time.monotonic() - began_s)

    def _serving(
        self, on_read: Callable[[bool], None], serve: Callable[[], None]
    ) -> Callable[[bool], None]:
        served_s = 0.0

        def on_read_and_serve(is_progress: bool) -> None:
            nonlocal served_s
            on_read(is_progress)
            if self.tasks and (not is_progress or time.monotonic() - served_s >= _SERVE_S):
                serve()
                served_s = time.monotonic()
            if not self.is_settled:
                raise Interrupted

        return on_read_and_serve

    def _restore(
        self,
        source: InputTopic,
        commits: Mapping[int, Commit | None],
        first_partitions: int,
        on_read: Callable[[bool], None],
    ) -> None:
        """The new tasks start together, as each start makes the worker read the commands again."""
        began_s, restored = time.monotonic(), []
        try:
            for task in self.resume(source, commits, first_partitions, on_read):
                restored.append(task)
        finally:
            for task in sorted(restored, key=lambda task: task.partition):
                self._take_up(task, began_s)
            self.reader.start_all({task.partition: task.position for task in restored})

    def _take_up(self, task: PartitionTask, began_s: float) -> None:
        if task.has_snapshot:
            log.info(
                "Partition %d: restored the models at offset %d; replaying %d offsets",
                task.partition,
                task.position,
                task.live_offset - task.position,
            )
        if task.has_snapshot or task.is_replaying:
            self._restoring_since_s[task.partition] = began_s
        self.tasks[task.partition] = task

    def drop(self, partitions: Iterable[int]) -> None:
        for partition in list(partitions):
            del self.tasks[partition]
            self._restoring_since_s.pop(partition, None)
            self.reader.stop(partition)
        self.backlog = [fetched for fetched in self.backlog if fetched.partition in self.tasks]


def first_partitions_of(commits: Iterable[Commit | None], source: InputTopic) -> int:
    """How many partitions the input had when the job began."""
    return min((stamp.partitions for stamp in _stamps(commits)), default=source.partitions)


def _stamps(commits: Iterable[Commit | None]) -> list[Stamp]:
    stamps = []
    for commit in commits:
        try:
            stamps.append(commit.stamp() if commit else None)
        except SnapshotError:
            continue  # restoring that partition will say so
    return [stamp for stamp in stamps if stamp]


def _any_progress(commits: Iterable[Commit | None]) -> bool:
    return any(stamp.tally and stamp.tally.messages for stamp in _stamps(commits))
