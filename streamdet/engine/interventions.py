"""What is done to an engine's models between records, and the incidents that this ends or opens."""

import numpy as np

from streamdet.core.commands import Teach
from streamdet.core.outcomes import Outcome
from streamdet.core.records import Origin
from streamdet.detection import control, tuning
from streamdet.detection.incidents.events import ADOPTED, EXCUSED, EXPIRED, OUTLIERS, SILENT, STUCK
from streamdet.engine.alerts import Source
from streamdet.engine.engine import NO_MUTES, Engine

Place = tuple[str, Source]
"""What an incident's id and source are made from."""
_SILENCES = (SILENT, "is_silent"), (SILENT, "is_in_crowd")


def place_in(origin: Origin, at: int, now_s: float, kind: int) -> Place:
    """Before the message at the offset `at`."""
    source: Source = {"topic": origin.topic, "partition": origin.partition, "offset": at}
    return f"{origin.topic}/{origin.partition}/{at}/{now_s:.0f}-{kind}", source


def no_outcome() -> Outcome:
    return Outcome(np.empty(0), NO_MUTES)


def end_incident(
    engine: Engine, slot: int, kind: int, change: int, at: Place, outcome: Outcome
) -> None:
    control.end(engine.pool.arrays, slot, kind, change)
    note_events(engine, at, outcome)


def shrink(engine: Engine, memory_bytes: int, at: Place, outcome: Outcome) -> None:
    """Evicts the entities that do not fit, and frees their memory. Their incidents expire."""
    pool = engine.pool
    memory_bytes = max(memory_bytes // pool.sizes.slot, 2) * pool.sizes.slot
    engine.hold(memory_bytes)
    slots = pool.surplus(memory_bytes)
    for kind, flag in ((OUTLIERS, "in_episode"), (STUCK, "is_stuck"), *_SILENCES):
        for slot in slots[pool.models[flag][slots] > 0].tolist():
            end_incident(engine, slot, kind, EXPIRED, at, outcome)
    kept = np.setdiff1d(np.arange(pool.used), slots)
    pool.keep(kept, memory_bytes)
    engine.incidents.renumber(kept)


def note_events(engine: Engine, at: Place, outcome: Outcome) -> None:
    """Those of the last kernel. Several may open at one place, so the slot tells them apart."""
    for event in engine.pool.events():
        engine.incidents.note(event, (f"{at[0]}-{event['slot']}", at[1]), outcome)


def accept(engine: Engine, lesson: Teach, at: Place, outcome: Outcome) -> bool:
    """End the open incident that was taught as normal, if the engine has it.

    Says if the model learns a new normal from it, and so needs no example.
    """
    if not (found := engine.incidents.find(lesson.id)):
        return False
    slot, kind, _ = found
    model = engine.pool.models[slot]
    if kind == STUCK:
        np.maximum(model["habitual_repeats"], model["repeats"], out=model["habitual_repeats"])
    is_shift = not model["calm_records"] and model["episode_records"] >= tuning.LASTING_RECORDS
    if kind != OUTLIERS or not (is_shift and lesson.example and lesson.example.numbers):
        end_incident(engine, slot, kind, EXCUSED if kind == OUTLIERS else ADOPTED, at, outcome)
        if kind not in (OUTLIERS, STUCK) and slot:
            engine.pool.retire([slot])
        return False
    named = [*engine.teacher.box(lesson.example), *lesson.example.named]
    shifted = np.isin(engine.pool.shape.plain, named) | (model["out_of_reach"] > 0)
    model["out_of_reach"][shifted] = tuning.SEED_VALUES + 1  # Their sequences start anew.
    end_incident(engine, slot, kind, ADOPTED, at, outcome)
    model["is_accepted"][shifted] = 1
    return True
