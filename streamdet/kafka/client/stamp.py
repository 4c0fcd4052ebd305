"""The note that a worker commits with each offset. An offset without one was set by others."""

from typing import Literal, NamedTuple

import msgspec

from streamdet.engine.shares import Usage
from streamdet.errors import SnapshotError
from streamdet.state.frame import FORMAT_VERSION, refuse_newer

_PREFIX = "streamdet/"


class Tally(msgspec.Struct, frozen=True, array_like=True):
    """Counts since a partition's first record, by which a replay checks itself."""

    messages: int = 0
    outliers: int = 0


class Handover(msgspec.Struct, frozen=True, omit_defaults=True):
    """Marks an input offset as the one from which the job regroups."""

    silent_until: int = 0
    """Records before this offset are history to warm up on."""
    counted_until: int = 0
    """What was skipped before this offset has been counted."""
    cause: Literal["moved", "lost"] | None = None
    """Set if someone else had moved the offset, or if it had expired."""


class Stamp(msgspec.Struct, frozen=True, omit_defaults=True):
    offset: int
    snapshot: int
    """The number of the snapshot from which a replay to `offset` starts."""
    partitions: int
    """How many the input had when the job began; later ones are read from their start."""
    tally: Tally | None
    """None while the worker has itself not yet read as far as `offset`."""
    handover: Handover | None = None
    memory: Usage | None = None
    """Tells the other workers what the partition holds, or is about to take."""

    def text(self) -> str:
        return f"{_PREFIX}{FORMAT_VERSION} {msgspec.json.encode(self).decode()}"


class Commit(NamedTuple):
    """A committed offset, with its metadata."""

    offset: int
    metadata: str

    @classmethod
    def handed_over(cls, offset: int, partitions: int, handover: Handover) -> Commit:
        return cls(offset, Stamp(offset, 0, partitions, None, handover).text())

    def handover(self) -> Handover | None:
        """None too if someone else has moved the offset and left its note."""
        try:
            stamp = self.stamp()
        except SnapshotError:
            return None  # restoring that partition will say so
        return stamp.handover if stamp and stamp.offset == self.offset else None

    def stamp(self) -> Stamp | None:
        if not self.metadata.startswith(_PREFIX):
            return None
        version, _, body = self.metadata.removeprefix(_PREFIX).partition(" ")
        try:
            refuse_newer(int(version))
            return msgspec.json.decode(body, type=Stamp)
        except ValueError:
            raise SnapshotError("the note on the committed offset is damaged") from None
