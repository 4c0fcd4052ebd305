"""A partition that this worker holds: how far its models have read, and what awaits a commit."""

import logging
import time
from bisect import bisect_left
from collections.abc import Callable
from itertools import groupby
from typing import Self

import msgspec
import numpy as np
from confluent_kafka import Message

from streamdet.config.job import Settings
from streamdet.core.outcomes import Outcome
from streamdet.core.records import Floats, Messages
from streamdet.engine.partition import Partition
from streamdet.engine.shares import Load, Usage
from streamdet.engine.starvation import Starvation
from streamdet.ingest.batch import Decoded
from streamdet.ingest.regrouped.messages import is_history, is_regrouped
from streamdet.kafka.client.columns import offset_of, to_columns
from streamdet.kafka.client.stamp import Commit, Handover, Stamp, Tally
from streamdet.kafka.client.topics import InputTopic
from streamdet.kafka.worker import events
from streamdet.kafka.worker.pending import Intake, Pending
from streamdet.kafka.worker.state_log import HandedOver, Manifest, StateLog
from streamdet.regroup.routing import homes

log = logging.getLogger(__name__)

# Saving this many bytes costs a few per cent of reading one record, or of one second.
_SNAPSHOT_BYTES_PER_RECORD = 32
_SNAPSHOT_BYTES_PER_S = 2**20


class PartitionTask:
    """Starts from the snapshot that `manifest` describes; number 0 is a partition with none."""

    def __init__(
        self,
        settings: Settings,
        models: Partition,
        state: StateLog,
        manifest: Manifest,
        commit: Commit | None,
    ) -> None:
        self._settings = settings
        self.models = models
        self._state = state
        self._manifest = manifest
        self.partition = manifest.partition
        self.origin = models.origin
        self.commit = commit
        """What the group held for the partition when this worker last committed or looked."""
        self.position = manifest.position
        """The next offset for the models."""
        self.silent_until = manifest.committed
        """Messages before this offset are learned, but their output was published long ago."""
        self.pending = Pending()
        self.has_read = False
        self.event_age_s = manifest.event_age_s
        self.unsaved_since_s: float | None = None
        self._unsaved_records = 0
        self.must_snapshot = manifest.number == 0
        self._tally = manifest.tally
        self._expected: Tally | None = None
        self.census = models.census()
        self.more_parts: Callable[[], dict[str, bytes]] = dict
        """What its snapshots carry beside the models."""
        self.is_inexact = False
        """Whether its open incidents may differ from those that were published."""
        self.caught_up_s = 0.0
        """For how long it has been known to have nothing left to read."""
        self._messages_read = self._records_read = self._in_hand = 0
        self.starvation = Starvation()
        self.needed_bytes = 0
        """What its models needed in all when they last ran short."""
        self.claimed_bytes = 0
        """A larger share, which holds once the other workers can be seen to have left room."""

    @property
    def has_snapshot(self) -> bool:
        return self._manifest.number > 0

    @property
    def is_blank(self) -> bool:
        """Whether no worker has given the models a message."""
        return not (self._tally.messages or (self._expected and self._expected.messages))

    @property
    def records_per_message(self) -> float:
        return max(self._records_read / max(self._messages_read, 1), 1.0)

    @property
    def is_replaying(self) -> bool:
        return self.position < self.silent_until

    @property
    def must_replay_exactly(self) -> bool:
        return self._expected is not None

    @property
    def usage(self) -> Usage:
        own = self.models.usage
        share, needed = max(own.share, self.claimed_bytes), max(own.needed, self.needed_bytes)
        return Usage(share, needed, own.is_churning)

    @property
    def first_partitions(self) -> int:
        return self._manifest.partitions

    def load(self, end: int) -> Load:
        """A batch that is under way counts as read."""
        unread = max(end - self.position - self._in_hand, 0)
        return Load(self.usage, self._tally.messages + self._in_hand, unread)

    @property
    def live_offset(self) -> int:
        """The first offset whose output is still to come, and so the one to commit."""
        return max(self.position, self.silent_until)

    def replay_to(self, offset: int, expected: Tally | None) -> None:
        self.silent_until, self._expected = offset, expected
        self._check_replay()

    def feed(
        self, messages: list[Message], before_live: Callable[[Self], None] | None = None
    ) -> Intake:
        """After an exception, call again with the same list."""
        start = bisect_left(messages, self.position, key=offset_of)
        live = bisect_left(messages, self.silent_until, lo=start, key=offset_of)
        intake = Intake(replayed=live - start)
        if start < live:
            self._process(messages[start:live], intake, is_live=False)
        if live < len(messages):
            self.pass_to(self.silent_until)
            if before_live:
                before_live(self)
            for is_old, run in _by_age(messages[live:] if live else messages):
                self._process(run, intake, is_live=not is_old)
                intake.replayed += len(run) * is_old
        intake.has_fields = self.models.has_models
        return intake

    def pass_to(self, offset: int) -> None:
        """Moves over offsets that hold no message, such as transaction markers."""
        self.position = max(self.position, offset)
        self._check_replay()

    def skip_expired(self, earliest: int) -> None:
        self.is_inexact |= self.is_replaying
        self._break_off(events.gap(self.origin, self.position, earliest, self.live_offset))

    def jump(self, offset: int, cause: str) -> None:
        self.is_inexact |= self.is_replaying
        start, self.silent_until = self.live_offset, offset
        self._break_off(events.jump(self.origin, start, offset, cause))

    def hand_over(self, topic: InputTopic, start: int) -> Commit:
        """Takes a snapshot that goes on at `start` in the regrouped topic.

        Gives the input's commit. The task is of no further use.
        """
        manifest, silent_until = self._manifest, self.silent_until if self.is_replaying else 0
        handed = HandedOver(manifest.topic, manifest.topic_id, self.position, silent_until)
        decoded, outcome = self.models.regroup(
            lambda hashes: homes(hashes, topic.partitions) != self.partition
        )
        self._tell(Messages([], np.empty(0, np.int64)), decoded, outcome, is_live=True)
        self._manifest = msgspec.structs.replace(
            manifest, topic=topic.name, topic_id=topic.id, handed_over=handed
        )
        self.position = self.silent_until = start
        self.snapshot()
        return Commit.handed_over(handed.offset, manifest.partitions, Handover(silent_until))

    def intervene(self, outcome: Outcome) -> None:
        """Take in what was done to the models between records. No replay may have to cross it."""
        self.pending.incidents += outcome.incidents
        self.pending.examples |= outcome.examples
        self.must_snapshot = True

    def allot(self, memory_bytes: int) -> None:
        if memory_bytes > self.models.usage.share:
            self.starvation = Starvation()
        self.intervene(self.models.oversight.allot(memory_bytes, self.position, time.time()))

    def note_change(self) -> None:
        if self.unsaved_since_s is None:
            self.unsaved_since_s = time.monotonic()

    def save_anew(self) -> None:
        """Makes the next commit bring a whole snapshot, which rests on no earlier one."""
        self._state.forget()
        self.models.mark_all_changed()
        self.must_snapshot = True

    def snapshot(self) -> None:
        self._manifest = msgspec.structs.replace(
            self._manifest,
            number=self._manifest.number + 1,
            position=self.position,
            committed=self.live_offset,
            tally=self._tally,
            memory_bytes=self.models.usage.share,
            event_age_s=self.event_age_s,
        )
        changes = self.models.take_changes() | self.more_parts()
        self.pending.state += self._state.write(changes, self._manifest)
        self.pending.snapshots += 1
        self.must_snapshot, self._unsaved_records, self.unsaved_since_s = False, 0, None

    def next_commit(self) -> Commit:
        tally = self._expected if self.is_replaying else self._tally
        number, partitions = self._manifest.number, self._manifest.partitions
        stamp = Stamp(self.live_offset, number, partitions, tally, memory=self.usage)
        return Commit(stamp.offset, stamp.text())

    def take_census(self) -> None:
        before, self.census = self.census, self.models.census()
        if self.census:
            self.pending.evictions += self.census.evictions - (before.evictions if before else 0)

    def is_snapshot_due(self, *, is_last: bool) -> bool:
        if self.unsaved_since_s is None or is_last:
            return self.unsaved_since_s is not None
        records, age_s = self._unsaved_records, time.monotonic() - self.unsaved_since_s
        limits = self._settings.state
        if records < limits.snapshot_records and age_s < limits.snapshot_interval:
            return False
        size = self.models.changed_bytes()
        by_records = records >= max(limits.snapshot_records, size / _SNAPSHOT_BYTES_PER_RECORD)
        return by_records or age_s >= max(limits.snapshot_interval, size / _SNAPSHOT_BYTES_PER_S)

    def _process(self, raw: list[Message], intake: Intake, *, is_live: bool) -> None:
        messages = to_columns(raw, self._settings.input)
        self.has_read = True
        had_models, self._in_hand = self.models.has_models, len(raw)
        decoded, outcome = self.models.process(messages, explain=is_live)
        self._in_hand = 0
        self.must_snapshot |= self.models.has_models and not had_models
        for keys in outcome.admitted if outcome else ():
            self.starvation.note(keys, time.monotonic())
        self._unsaved_records += max(len(raw), decoded.scored)
        self.note_change()
        self._tally = Tally(
            self._tally.messages + len(raw),
            self._tally.outliers + (int(np.count_nonzero(outcome.outlier)) if outcome else 0),
        )
        intake.usable += decoded.scored
        intake.rejects += decoded.rejects
        self._messages_read += len(raw)
        self._records_read += decoded.scored
        self._note_age(raw[-1], decoded.batch.times_s if decoded.batch else None)
        self._tell(messages, decoded, outcome, is_live=is_live)
        self.pass_to(int(messages.offsets[-1]) + 1)

    def _tell(
        self, messages: Messages, decoded: Decoded, outcome: Outcome | None, *, is_live: bool
    ) -> None:
        for notice in decoded.notices:
            log.info("Partition %d: %s", self.partition, notice)
        payloads = self.models.rejected_payloads(messages, decoded.rejects)
        if not is_live:
            self.census = self.models.census()
            return
        self.pending.add_decoded(decoded, self.origin, payloads)
        if outcome and decoded.batch:
            with_scores = self._settings.output.scores
            self.pending.add_outcome(decoded.batch, outcome, self.origin, with_scores)

    def _note_age(self, last: Message, times_s: Floats | None) -> None:
        has_time = times_s is not None and np.isfinite(times_s[-1])
        moment_s = times_s[-1] if times_s is not None and has_time else last.timestamp()[1] / 1000
        self.event_age_s = max(time.time() - float(moment_s), 0.0)

    def _check_replay(self) -> None:
        if self._expected is None or self.is_replaying:
            return
        expected, self._expected = self._expected, None
        if self._tally != expected:
            log.warning(
                "Partition %d: the replay differs from the first reading (%+d messages, "
                "%+d outliers), as it does after a change of settings or compaction of the input; "
                "going on with the replayed models",
                self.partition,
                self._tally.messages - expected.messages,
                self._tally.outliers - expected.outliers,
            )
            self.pending.inexact_replays += 1
            self.must_snapshot = self.is_inexact = True

    def _break_off(self, event: events.Discontinuity) -> None:
        log.warning("Partition %d: %s", self.partition, event.summary)
        self.pending.incidents.append(event)
        self.position, self._expected = event.to_offset, None
        # No replay may cross the break.
        self.must_snapshot = True


def _by_age(messages: list[Message]) -> list[tuple[bool, list[Message]]]:
    """Runs of messages, each with whether it is regrouped history to warm up on."""
    if not is_regrouped(messages[0].value()):
        return [(False, messages)]
    return [(is_old, [*run]) for is_old, run in groupby(messages, lambda m: is_history(m.value()))]
