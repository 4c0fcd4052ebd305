"""Decides when to commit and what, and makes the commit."""

import time
from collections.abc import Iterable, Sequence
from typing import Protocol

from streamdet.core.records import Origin
from streamdet.kafka.client.group import Group
from streamdet.kafka.client.stamp import Commit
from streamdet.kafka.worker.accounts import Accounts
from streamdet.kafka.worker.pending import Delivery, Pending
from streamdet.kafka.worker.publisher import Publisher
from streamdet.kafka.worker.task import PartitionTask
from streamdet.service import metrics as m

# Output is committed at once, unless records are waiting; offsets alone can wait longer.
_BEHIND_COMMIT_S = 0.25
_QUIET_COMMIT_S = 1.0
_MOST_PENDING_OUTPUTS = 20_000
_SNAPSHOT_BYTES_PER_COMMIT = 64 * 2**20


class Progress(Protocol):
    """A partition that is being read."""

    origin: Origin
    commit: Commit | None
    pending: Pending

    def next_commit(self) -> Commit: ...


class Committer:
    """A commit that fails raises the client's exception, and leaves all output pending."""

    def __init__(
        self, publisher: Publisher, group: Group, accounts: Accounts, metrics: m.Metrics
    ) -> None:
        self._publisher = publisher
        self._group = group
        self._accounts = accounts
        self._metrics = metrics
        self._committed_s = time.monotonic()
        self.has_failed = False
        """Whether the last `commit` did."""

    def is_due(self, partitions: Iterable[Progress], *, is_behind: bool) -> bool:
        waited_s = time.monotonic() - self._committed_s
        if not (outputs := sum(partition.pending.outputs for partition in partitions)):
            return waited_s >= _QUIET_COMMIT_S
        return waited_s >= _BEHIND_COMMIT_S or outputs >= _MOST_PENDING_OUTPUTS or not is_behind

    def note_attempt(self) -> None:
        self._committed_s = time.monotonic()

    def commit(
        self, tasks: Iterable[PartitionTask], others: Iterable[Progress], *, is_last: bool
    ) -> list[Delivery]:
        """What was committed, which is yet to be counted."""
        news = [*_prepare(tasks, is_last), *(p for p in others if _has_news(p))]
        deliveries = [Delivery(p.origin, p.pending, p.commit, p.next_commit()) for p in news]
        self.has_failed = True
        if deliveries:
            self.publish(deliveries)
        self.has_failed = False
        for partition, delivery in zip(news, deliveries, strict=True):
            partition.commit, partition.pending = delivery.after, Pending()
        return deliveries

    def publish(self, deliveries: Sequence[Delivery]) -> None:
        began_s = time.monotonic()
        self._publisher.publish(deliveries, self._group)
        self._committed_s = time.monotonic()
        self._metrics.add(m.COMMITS)
        self._metrics.observe(m.COMMIT_TIME, self._committed_s - began_s)

    def count(self, deliveries: Iterable[Delivery]) -> None:
        for delivery in deliveries:
            self._accounts.count_committed(delivery.pending)


def _has_news(partition: Progress) -> bool:
    return bool(partition.pending.outputs) or partition.next_commit() != partition.commit


def _prepare(tasks: Iterable[PartitionTask], is_last: bool) -> list[PartitionTask]:
    """Takes the snapshots that are due, a few at a time, and gives the tasks with news."""
    size = 0
    for task in sorted(tasks := list(tasks), key=lambda task: task.unsaved_since_s or 0):
        has_room = size < _SNAPSHOT_BYTES_PER_COMMIT
        if task.must_snapshot or (has_room and task.is_snapshot_due(is_last=is_last)):
            task.snapshot()
        size += task.pending.state_bytes
    changed = [task for task in tasks if _has_news(task)]
    for task in changed:
        task.take_census()
    return changed
