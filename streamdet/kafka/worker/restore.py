"""Takes up a partition where the job left it: from its snapshot, or from the start."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping

import msgspec

from streamdet.core.records import Origin
from streamdet.engine.partition import Partition, Recipe
from streamdet.engine.shares import first_share
from streamdet.errors import IncompatibleStateError, SnapshotError
from streamdet.kafka.client import offsets
from streamdet.kafka.client.clients import Cluster, job_name
from streamdet.kafka.client.stamp import Commit, Stamp, Tally
from streamdet.kafka.client.topics import STATE, InputTopic, JobTopics, is_same_topic
from streamdet.kafka.worker import events
from streamdet.kafka.worker.regrouping import saved
from streamdet.kafka.worker.state_log import Entry, Manifest, StateLog
from streamdet.kafka.worker.state_reader import read_state, read_states
from streamdet.kafka.worker.task import PartitionTask

log = logging.getLogger(__name__)


class Restorer:
    def __init__(self, cluster: Cluster, recipe: Recipe, topics: JobTopics) -> None:
        self._cluster = cluster
        self._recipe = recipe
        self._settings = recipe.settings
        self._topics = topics

    def resume(
        self,
        source: InputTopic,
        commits: Mapping[int, Commit | None],
        first_partitions: int,
        on_read: Callable[[bool], None],
    ) -> Iterator[PartitionTask]:
        """A task for each of these partitions, in any order. Writes nothing.

        `first_partitions` is how many the input had when the job began.
        """
        cluster = self._cluster
        on_read(False)
        lows = offsets.earliest(cluster, source.name, commits)
        highs = offsets.true_ends(cluster, source.name, commits)
        for partition, entries in read_states(cluster, self._topics[STATE], commits, on_read):
            on_read(True)
            commit, low = commits[partition], lows[partition]
            task = self._task(source, partition, commit, first_partitions, entries, low)
            # These bounds have aged, so they only say when to ask again.
            if task.position < low or task.live_offset > highs[partition]:
                self.keep_in_range(source, task)
            yield task

    def _task(
        self,
        source: InputTopic,
        partition: int,
        commit: Commit | None,
        first_partitions: int,
        entries: Iterable[Entry],
        earliest: int,
    ) -> PartitionTask:
        state = StateLog(chunk_bytes=self._topics.message_bytes // 2)
        origin = Origin(source.name, partition)
        try:
            stamp = commit.stamp() if commit else None
            manifest, parts = state.read(entries)
            _check(source, partition, manifest, stamp, job_name(self._settings))
            if manifest is None:
                manifest = self._blank(source, partition, commit, first_partitions, earliest)
                models = Partition(self._recipe, origin, manifest.memory_bytes)
            else:
                manifest = msgspec.structs.replace(
                    manifest, topic_id=manifest.topic_id or source.id
                )
                models = Partition.restore(parts, self._recipe, origin, manifest.memory_bytes)
        except (SnapshotError, IncompatibleStateError) as error:
            raise type(error)(self.refusal(partition, error)) from None
        task = PartitionTask(self._settings, models, state, manifest, commit)
        if saved.PART in parts:
            more = {saved.PART: parts[saved.PART]}
            task.more_parts = lambda: more
        if manifest.number:
            self._follow_offsets(task, manifest, stamp)
        return task

    def handed_over(
        self, source: InputTopic, partition: int, on_read: Callable[[bool], None]
    ) -> Manifest | None:
        """The partition's manifest, if it has gone over from this input to the regrouped topic."""
        try:
            entries = read_state(self._cluster, self._topics[STATE], partition, on_read)
            manifest, _ = StateLog(chunk_bytes=0).read(entries)
        except SnapshotError:
            return None  # resuming it will say so
        if not (manifest and manifest.handed_over):
            return None
        try:
            require_input(source, manifest, job_name(self._settings))
        except IncompatibleStateError as error:
            raise IncompatibleStateError(self.refusal(partition, error)) from None
        return manifest

    def keep_in_range(self, source: InputTopic, task: PartitionTask) -> None:
        """Moves a task whose next offset has expired, or lies past the end."""
        partition = task.partition
        low = offsets.earliest(self._cluster, source.name, [partition])[partition]
        high = offsets.true_ends(self._cluster, source.name, [partition])[partition]
        if task.live_offset > high:
            task.jump(high, events.PAST_THE_END)
        elif task.position < low:
            task.skip_expired(low)

    def _blank(
        self,
        source: InputTopic,
        partition: int,
        commit: Commit | None,
        first_partitions: int,
        earliest: int,
    ) -> Manifest:
        cluster, worker = self._cluster, self._settings.worker
        if commit:
            position = silent_until = commit.offset
        elif worker.start == "latest" and partition < first_partitions:
            ends = offsets.stable_ends(cluster, source.name, [partition])
            position = silent_until = ends[partition]
            if worker.warm_up:
                since_s = time.time() - worker.warm_up
                position = offsets.first_since(cluster, source.name, ends, since_s)[partition]
        else:
            position = silent_until = earliest
        return Manifest(
            number=0,
            topic=source.name,
            topic_id=source.id,
            partition=partition,
            partitions=first_partitions,
            memory_bytes=first_share(self._settings.state.max_memory, partition, first_partitions),
            position=position,
            committed=silent_until,
            tally=Tally(),
        )

    def _follow_offsets(self, task: PartitionTask, manifest: Manifest, stamp: Stamp | None) -> None:
        # Without transactions, a crash can leave a snapshot that is newer than the offset.
        if stamp and stamp.snapshot == manifest.number:
            task.replay_to(stamp.offset, stamp.tally)
        if task.commit is None or stamp is None:
            task.is_inexact = True  # Incidents may have been published since the snapshot.
        if task.commit is None:
            log.warning(events.NO_OFFSET, task.partition, manifest.committed)
        elif task.commit.offset != (stamp.offset if stamp else manifest.committed):
            task.jump(task.commit.offset, events.OFFSET_RESET)

    def refusal(self, partition: int, error: Exception) -> str:
        cause = str(error).rstrip(".")
        if "streamdet reset" not in cause:
            cause += "; to forget the models and go on, run `streamdet reset`"
        return f"cannot resume partition {partition} of the job {job_name(self._settings)}: {cause}"


def _check(
    source: InputTopic, partition: int, manifest: Manifest | None, stamp: Stamp | None, job: str
) -> None:
    if stamp and (manifest is None or manifest.number < stamp.snapshot):
        raise SnapshotError("the snapshot that its offset names is missing from the state topic")
    if manifest is None:
        return
    if manifest.handed_over and manifest.handed_over.topic == source.name:
        raise IncompatibleStateError(
            f"it reads {manifest.topic}, which was deleted or which this user may not describe"
        )
    if manifest.handed_over and manifest.topic == source.name:
        _require_id(source, manifest.topic_id)
    else:
        require_input(source, manifest, job)
    if manifest.partition != partition:
        raise SnapshotError(f"the state topic holds partition {manifest.partition} in its place")


def require_input(source: InputTopic, manifest: Manifest, job: str) -> None:
    """Raises unless the job was given this very topic when it took the snapshot."""
    if manifest.input != source.name:
        raise IncompatibleStateError(
            f"its models were learned on the topic {manifest.input}, so {source.name} needs "
            f"another --name; only if the job is to give up {manifest.input} and its models, run "
            f"`streamdet reset -t {manifest.input} --name {job}`"
        )
    _require_id(source, (manifest.handed_over or manifest).topic_id)


def _require_id(source: InputTopic, topic_id: str | None) -> None:
    if not is_same_topic(source.id, topic_id):
        raise IncompatibleStateError(
            f"the topic {source.name} was deleted and created again; to forget the models and go "
            "on, run `streamdet reset`"
        )
