"""Keeps the worker's tasks in step with what the group gives it.

One rule covers rebalances, failed commits and lost sessions: a task, with its unpublished output,
is still good if the group's offset and stamp are the ones that it last saw. Otherwise someone has
moved on, perhaps this worker in a commit of unknown fate, and the partition is restored.
"""

import logging
import time
from collections.abc import Callable, Iterable

from streamdet.errors import SnapshotError
from streamdet.kafka.client.group import Group
from streamdet.kafka.client.reader import Fetched, Reader
from streamdet.kafka.client.stamp import Commit, Stamp
from streamdet.kafka.client.topics import InputTopic
from streamdet.kafka.worker.restore import Restorer
from streamdet.kafka.worker.task import PartitionTask
from streamdet.service import metrics as m

log = logging.getLogger(__name__)


class Interrupted(Exception):
    """The assignment changed, or the worker is stopping."""


class Assignment:
    def __init__(
        self, group: Group, reader: Reader, restorer: Restorer, metrics: m.Metrics
    ) -> None:
        self._group = group
        self._reader = reader
        self._restorer = restorer
        self._metrics = metrics
        self._settled_epoch: int | None = None
        self._restoring_since_s: dict[int, float] = {}
        self._announced: frozenset[int] | None = None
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

    def doubt(self) -> None:
        self._settled_epoch = None

    def settle(self, source: InputTopic, on_read: Callable[[bool], None]) -> None:
        """After Interrupted or the client's exception, call again; what was restored is kept."""
        epoch, partitions = self._group.epoch, self._group.partitions
        assert partitions is not None
        self._drop(self.tasks.keys() - partitions)
        commits = self._group.committed(partitions)
        self._drop([p for p, task in self.tasks.items() if task.commit != commits[p]])
        stamps = _stamps(commits.values())
        if partitions and not _any_progress(stamps):
            stamps = _stamps(self._group.committed(range(source.partitions)).values())
        self.is_job_new &= not _any_progress(stamps)
        first_partitions = min((stamp.partitions for stamp in stamps), default=source.partitions)
        for partition in sorted(partitions - self.tasks.keys()):
            on_read(False)
            began_s, commit = time.monotonic(), commits[partition]
            try:
                task = self._restorer.resume(source, partition, commit, first_partitions, on_read)
            except SnapshotError:
                # A worker that was paused may have read while the next owner wrote.
                if self._group.committed([partition])[partition] != commit:
                    raise Interrupted from None
                raise
            self._take_up(task, began_s)
        self._settled_epoch = epoch
        if partitions != self._announced:
            self._announced = partitions
            held = ", ".join(map(str, sorted(partitions))) or "none"
            log.info("Reading %s; this worker's partitions: %s", source.name, held)
        self.note_replays()

    def restart(self, source: InputTopic, task: PartitionTask) -> None:
        """After the reader found the task's next offset out of range."""
        self._restorer.keep_in_range(source, task)
        self._reader.start(task.partition, task.position)

    def note_replays(self) -> None:
        for partition in [p for p in self._restoring_since_s if not self.tasks[p].is_replaying]:
            began_s = self._restoring_since_s.pop(partition)
            self._metrics.observe(m.RESTORE_TIME, time.monotonic() - began_s)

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
        self._reader.start(task.partition, task.position)

    def _drop(self, partitions: Iterable[int]) -> None:
        for partition in list(partitions):
            del self.tasks[partition]
            self._restoring_since_s.pop(partition, None)
            self._reader.stop(partition)
        self.backlog = [fetched for fetched in self.backlog if fetched.partition in self.tasks]


def _stamps(commits: Iterable[Commit | None]) -> list[Stamp]:
    stamps = []
    for commit in commits:
        try:
            stamps.append(commit.stamp() if commit else None)
        except SnapshotError:
            continue  # restoring that partition will say so
    return [stamp for stamp in stamps if stamp]


def _any_progress(stamps: list[Stamp]) -> bool:
    return any(stamp.tally and stamp.tally.messages for stamp in stamps)
