"""What reaches a partition's models other than records: commands, and the passing of wall time.

No replay meets any of it, since the caller saves a snapshot with whatever it has changed.
"""

from collections.abc import Callable, Collection
from functools import partial

import msgspec
import numpy as np
from msgspec.structs import replace

from streamdet.core.commands import Command, Example, Mute, Teach, Unmute, Unteach
from streamdet.core.outcomes import Outcome
from streamdet.core.records import Batch, Bools, Origin
from streamdet.detection.incidents.events import EXPIRED, MUTED, SILENT
from streamdet.engine.crowds import Crowds
from streamdet.engine.engine import Engine
from streamdet.engine.interventions import Place, accept, end_incident, no_outcome, place_in
from streamdet.engine.kinds import Engines
from streamdet.engine.mutes import Mutes, Span, names
from streamdet.engine.wall_silence import Silence, WallWatch
from streamdet.errors import UsageError
from streamdet.state import frame

_MOST_PINS = 1000


class Pin(msgspec.Struct, array_like=True):
    """Where something took effect: before the message at `offset`."""

    offset: int
    now_s: float
    command: int | None
    """Its offset in the commands topic; None for the end of a mute."""


class Overseen(msgspec.Struct):
    """What is stored."""

    next_command: int = 0
    topic_id: str | None = None
    """That of the commands topic, whose offsets start again if it is created anew."""
    pins: list[Pin] = []
    spans: list[Span] = []
    crowds: Crowds = msgspec.field(default_factory=Crowds)


class Oversight:
    """In each call, `at` is the partition's next message and `now_s` the wall time."""

    def __init__(self, engines: Engines, origin: Origin, saved: bytes | None = None) -> None:
        self._engines, self.origin = engines, origin
        self.state = Overseen() if saved is None else frame.unseal_struct(saved, Overseen)
        engines.crowds = self.state.crowds
        self._mutes = Mutes(self.state.spans)
        self._watches: dict[int, WallWatch] = {}

    def muted(self, batch: Batch) -> Bools:
        return self._mutes.rows(batch)

    def obey(
        self, number: int, command: Command, at: int, now_s: float
    ) -> tuple[Outcome, list[str]]:
        """`number` is the command's offset. Also gives what to log."""
        outcome, notices = no_outcome(), []
        if isinstance(command, Mute | Unmute):
            self._mutes.take(command, now_s)
            self._follow_mutes(at, now_s, outcome)
        elif isinstance(command, Teach):
            try:
                self._teach(command, at, now_s, outcome)
            except UsageError as error:
                notices.append(f"The lesson {command.id!r} is not applied. {error}")
        elif isinstance(command, Unteach):
            for engine in self._engines.by_kind.values():
                engine.teacher.forget(command.id)
        self.state.next_command = number + 1
        return self._pinned(Pin(at, now_s, number), outcome), notices

    def end_mutes(self, at: int, now_s: float) -> Outcome | None:
        """None if no mute has run out."""
        if not self._mutes.expire(now_s):
            return None
        self._follow_mutes(at, now_s, outcome := no_outcome())
        return self._pinned(Pin(at, now_s, None), outcome)

    def allot(self, memory_bytes: int, at: int, now_s: float) -> Outcome:
        """Gives the partition another share of memory."""
        if memory_bytes < self._engines.budget.held_bytes:
            self._watches = {}  # They go by slots, which evictions renumber.
        return self._engines.allot(memory_bytes, partial(self._place, at, now_s))

    def look_for_silence(self, clock_s: float, now_s: float) -> Silence:
        """`clock_s` runs only while the caller has caught up."""
        counts = [
            self._watches.setdefault(number, WallWatch()).look(engine, clock_s, now_s)
            for number, engine in self._engines.by_kind.items()
        ]
        return Silence(*map(sum, zip(*counts, strict=True)))

    def report_silence(self, crowd: Silence, publish: bool, at: int, now_s: float) -> Outcome:
        """Right after a look. Without `publish`, a crowd's incident waits for `crowds.reveal`."""
        outcome = no_outcome()
        for number, watch in self._watches.items():
            watch.report(
                self._engines.by_kind[number], crowd, self._place(at, now_s, number), outcome
            )
        self._engines.touch()
        outcome.incidents = [*self.state.crowds.merge(outcome.incidents, publish)]
        return outcome

    def reconcile(
        self, published: Collection[str], at: int, now_s: float
    ) -> tuple[Outcome, set[str]]:
        """After an inexact replay, end the incidents that are not among those `published` as open,
        so that a fault that goes on opens anew. Also gives the ids that stay open."""
        outcome, kept, crowds = no_outcome(), set(), self.state.crowds
        has_crowd = crowds.first is not None and (
            crowds.first.id in published or not crowds.is_published
        )
        for number, engine in self._engines.by_kind.items():
            for slot, kind, known in engine.incidents.opened():
                if known.id in published or (has_crowd and known.id in crowds.ids):
                    kept.add(known.id)
                else:
                    end_incident(
                        engine, slot, kind, EXPIRED, self._place(at, now_s, number), outcome
                    )
        self._engines.touch()
        outcome.incidents = [*crowds.merge(outcome.incidents)]
        return outcome, kept | ({crowds.first.id} if crowds.first else set())

    def _pinned(self, pin: Pin, outcome: Outcome) -> Outcome:
        self.state.pins = [*self.state.pins, pin][-_MOST_PINS:]
        self._engines.touch()
        outcome.incidents = [*self.state.crowds.merge(outcome.incidents)]
        return outcome

    def _place(self, at: int, now_s: float, kind: int) -> Place:
        return place_in(self.origin, at, now_s, kind)

    def _follow_mutes(self, at: int, now_s: float, outcome: Outcome) -> None:
        """An entity that sends nothing must know of its mute too, and its incidents end."""
        patterns = self._mutes.patterns
        for number, engine in self._engines.by_kind.items():
            pool, place = engine.pool, self._place(at, now_s, number)
            is_named = _naming(patterns, engine)
            muted = np.array([is_named(pool.names.get(slot)) for slot in range(pool.used)])
            flags = pool.models["is_muted"][: pool.used]
            changed = np.flatnonzero(muted != flags)
            flags[changed], pool.arrays.directory.changed[changed] = muted[changed], True
            in_crowd = np.flatnonzero(muted & (pool.models["is_in_crowd"][: pool.used] > 0))
            opened = [(slot, kind) for slot, kind, _ in engine.incidents.opened()]
            for slot, kind in (*opened, *((slot, SILENT) for slot in in_crowd.tolist())):
                if muted[slot]:
                    end_incident(engine, slot, kind, MUTED, place, outcome)

    def _teach(self, lesson: Teach, at: int, now_s: float, outcome: Outcome) -> None:
        crowds, is_learned = self.state.crowds, False
        for engine in self._engines.by_kind.values():
            if (found := engine.incidents.find(lesson.id)) and (worst := found[2].example):
                lesson = replace(lesson, example=msgspec.msgpack.decode(worst, type=Example))
        is_of_crowd = crowds.first is not None and (
            crowds.first.id == lesson.id or (lesson.is_crowd and not crowds.is_published)
        )
        for number, engine in self._engines.by_kind.items():
            engine.teacher.forget(lesson.id)
            ids = sorted(crowds.ids) if is_of_crowd else [lesson.id]
            for name in ids if lesson.label == "normal" else ():
                named = replace(lesson, id=name)
                is_learned |= accept(engine, named, self._place(at, now_s, number), outcome)
        example = lesson.example
        if example and not is_learned and (engine_of := self._engine_for(example)):
            engine_of.teacher.teach(lesson.id, lesson.label, [example])

    def _engine_for(self, example: Example) -> Engine | None:
        """Kinds are numbered by each partition, so the example's fields tell which is meant."""

        def shared(engine: Engine) -> int:
            shape = engine.pool.shape
            known = {*shape.plain, *shape.fields.categories, *shape.components}
            return len(
                known.intersection([*example.numbers, *example.categories, *example.vectors])
            )

        fitting = [
            engine
            for engine in self._engines.by_kind.values()
            if engine.measurement == example.measurement
            and engine.pool.knows(example.key)
            and shared(engine)
        ]
        return max(fitting, key=shared, default=None)


def _naming(patterns: tuple[str, ...], engine: Engine) -> Callable[[str | None], bool]:
    is_series = engine.measurement is not None
    return lambda key: any(names(pattern, key, is_series) for pattern in patterns)
