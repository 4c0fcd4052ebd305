"""Moves memory to the partitions that need it, and keeps the job within `state.max_memory`.

Among a worker's own partitions it moves at once. Workers learn of one another's shares from the
notes on the committed offsets. One gives memory up by committing a smaller share. Another commits
a claim to it, and takes it only if a later reading of all notes shows that the sum fits, so of two
that claim the same bytes at least one sees the other. Each change forces a snapshot.
"""

import logging
import math
import time
from contextlib import suppress
from functools import partial

from confluent_kafka import KafkaException

from streamdet.config.job import Settings
from streamdet.engine import shares
from streamdet.engine.shares import Load, Usage
from streamdet.kafka.client.clients import Cluster
from streamdet.kafka.client.notes import Notes, NoteWatch
from streamdet.kafka.client.stamp import Stamp
from streamdet.kafka.client.topics import InputTopic
from streamdet.kafka.worker.assignment import Assignment
from streamdet.kafka.worker.task import PartitionTask
from streamdet.kafka.worker.watch import InputWatch

log = logging.getLogger(__name__)

_TICK_S = 0.25
_REFUSAL_S = 0.025
"""For each partition, as all of them may be full and asking."""


class MemorySharing:
    def __init__(
        self, cluster: Cluster, settings: Settings, watch: InputWatch, assignment: Assignment
    ) -> None:
        self._cap = int(settings.state.max_memory)
        self._watch, self._assignment = watch, assignment
        self._note_watch = NoteWatch(cluster)
        self._known: set[PartitionTask] = set()
        self._refused_s: dict[int, float] = {}
        self._ticked_s = -math.inf
        self._claims_seen_s = math.inf
        self.has_lent = False
        """Whether it has given memory to another worker, which has thus committed records."""

    def close(self) -> None:
        self._note_watch.close()

    def advance(self) -> None:
        """Call before records are fed."""
        tasks = self._assignment.tasks.values()
        if self._known != set(tasks):
            self._known = set(tasks)
            for task in tasks:
                task.models.call_on_shortage(partial(self._lend, task.partition))
        if tasks and time.monotonic() - self._ticked_s >= _TICK_S:
            self._ticked_s = time.monotonic()
            self._negotiate()

    def _lend(self, short: int, shortage: Usage) -> None:
        """Called within a batch, so it must not raise."""
        tasks, now_s = self._assignment.tasks, time.monotonic()
        if short not in tasks:  # It is being handed over to the regrouped topic.
            return
        tasks[short].shortage = shortage
        wait_s = max(_TICK_S, _REFUSAL_S * len(tasks))
        if now_s < self._refused_s.get(short, -math.inf) + wait_s or short not in self._movable():
            return
        if changes := self._loan_to(short):
            # With ends that have aged, a partition that is about to fill up would seem idle.
            with suppress(KafkaException):
                self._watch.look()
            changes = self._loan_to(short)
        if not changes:
            self._refused_s[short] = now_s
        for partition, share in changes.items():
            _allot(tasks[partition], share)

    def _loan_to(self, short: int) -> dict[int, int]:
        loads = self._loads(self._notes())
        free = max(self._free_bytes(loads), 0) if self._is_alone else 0
        return shares.lend(self._cap, loads, short, set(self._movable()) - {short}, free)

    def _negotiate(self) -> None:
        tasks, notes = self._assignment.tasks, self._notes()
        if not (notes or self._is_alone):
            return
        loads = self._loads(notes)
        free = self._free_bytes(loads)
        if claimants := [task for task in tasks.values() if task.claimed_bytes]:
            self._follow_claims(claimants, notes, fits=free >= 0)
            return
        if free >= 0 and all(load.usage.needed <= load.usage.share for load in loads.values()):
            return
        fair, movable = shares.fair_shares(self._cap, loads), self._movable()
        elsewhere = sum(shares.shortfall(loads[p].usage, fair[p]) for p in loads.keys() - tasks)
        for partition, cut in shares.cuts(elsewhere - free, loads, fair, movable).items():
            _allot(tasks[partition], loads[partition].usage.share - cut)
            self.has_lent |= elsewhere > 0
        for partition in movable if notes else ():
            usage = loads[partition].usage
            if gain := shares.shortfall(usage, min(fair[partition], usage.share + free)):
                tasks[partition].claimed_bytes, free = usage.share + gain, free - gain

    def _follow_claims(
        self, claimants: list[PartitionTask], notes: Notes | None, *, fits: bool
    ) -> None:
        if notes and fits:
            # A transaction's notes may show only a moment after its commit.
            if not all(
                _share_in(task.commit.stamp() if task.commit else None) == task.claimed_bytes
                and _share_in(notes.stamps[task.partition]) == task.claimed_bytes
                for task in claimants
            ):
                return
            self._claims_seen_s = min(self._claims_seen_s, time.monotonic())
            if notes.asked_s < self._claims_seen_s:
                return
        self._claims_seen_s = math.inf
        for task in claimants:
            if fits:
                _allot(task, task.claimed_bytes)
            task.claimed_bytes = 0

    @property
    def _source(self) -> InputTopic:
        watch = self._watch
        is_regrouped = self._assignment.reader.topic != watch.source.name
        return watch.regrouped if is_regrouped and watch.regrouped else watch.source

    @property
    def _is_alone(self) -> bool:
        return len(self._assignment.tasks) == self._source.partitions

    def _notes(self) -> Notes | None:
        if self._is_alone or not self._assignment.holds_all_given:
            return None
        return self._note_watch.latest(self._source)

    def _movable(self) -> list[int]:
        tasks = self._assignment.tasks.items()
        return [p for p, task in tasks if not (task.must_replay_exactly or task.claimed_bytes)]

    def _free_bytes(self, loads: dict[int, Load]) -> int:
        return self._cap - sum(load.usage.share for load in loads.values())

    def _loads(self, notes: Notes | None) -> dict[int, Load]:
        source, tasks, watch = self._source, self._assignment.tasks, self._watch
        ends = watch.ends if source.name == watch.source.name else watch.regrouped_ends
        first_partitions = min(task.first_partitions for task in tasks.values())
        loads = {}
        for partition in range(source.partitions):
            share = shares.first_share(self._cap, partition, first_partitions)
            end = ends.get(partition, 0)
            if task := tasks.get(partition):
                loads[partition] = task.load(end)
            elif notes and (stamp := notes.stamps[partition]):
                read, unread = stamp.tally.messages if stamp.tally else 0, end - stamp.offset
                loads[partition] = Load(
                    stamp.memory or Usage(share, share, share), read, max(unread, 0)
                )
            else:
                loads[partition] = Load(Usage(share), 0, end)
        return loads


def _share_in(stamp: Stamp | None) -> int | None:
    return stamp.memory.share if stamp and stamp.memory else None


def _allot(task: PartitionTask, share: int) -> None:
    before = task.models.usage
    if share > before.share or share < before.needed:
        message = "Partition %d: its share of memory goes from %d to %d bytes"
        log.info(message, task.partition, before.share, share)
    task.allot(share)
