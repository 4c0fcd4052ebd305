"""Reports a field that always moved and now repeats one value."""

from streamdet.detection.incidents.events import (
    LEADING_FIELDS,
    OPENED,
    RECOVERED,
    STUCK,
    Events,
    add_event,
)
from streamdet.detection.runtime.declarations import ANYTHING, stored
from streamdet.detection.runtime.jit import routine
from streamdet.detection.signals.repeats import Repeats, is_stuck


class Stuck(Repeats):
    is_stuck: int = stored(high=1)
    stuck_records: int = stored()
    stuck_since_s: float = stored(**ANYTHING)


@routine
def watch_repeats(model: Stuck, time_s: float, slot: int, events: Events) -> None:
    """One incident covers all of a model's stuck fields."""
    stuck = 0
    for j in range(len(model.repeats)):
        stuck += is_stuck(model, j)
    model.stuck_records += stuck > 0
    if (stuck > 0) != model.is_stuck:
        report_stuck(model, slot, OPENED if stuck else RECOVERED, time_s, events)


@routine
def report_stuck(model: Stuck, slot: int, change: int, time_s: float, events: Events) -> None:
    event, found = add_event(events, slot, STUCK, change), 0
    model.is_stuck = change == OPENED
    for j in range(len(model.repeats) if model.is_stuck else 0):
        if found < LEADING_FIELDS and is_stuck(model, j):
            event.fields[found], event["values"][found] = j, model.last_values[j]
            model.stuck_records = int(model.repeats[j]) + 1
            model.stuck_since_s = model.last_move_times_s[j]
            found += 1
    event.records = model.stuck_records
    event.start_time_s, event.end_time_s = model.stuck_since_s, time_s
