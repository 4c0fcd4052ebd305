"""The policy for lasting change, and the incidents that report it.

A *burst* is a run in which records are flagged far more often than usual. Its outliers are not
learned until it has lasted long enough to be the new normal. An *incident* opens with a burst or
an extreme record, and resolves after a calm.
"""

import math

from streamdet.detection.learning.fit import forget_most
from streamdet.detection.learning.window import YOUNG_PATIENCE, YOUNG_RECORDS
from streamdet.detection.runtime.arrays import Record, Table, clamp, largest
from streamdet.detection.runtime.jit import inlined, routine
from streamdet.detection.runtime.layout import CATEGORY, CODEBOOK, SUBSPACE, VORONOI, Model
from streamdet.detection.signals.clock import is_fast
from streamdet.detection.work import Work

NOTHING, OPENED, RECOVERED, ADOPTED, EXPIRED = range(5)
LEADING_FIELDS = 3

PATIENCE_RECORDS = 2_500
SHORTEST_PATIENCE_S = 10 * 60.0
_SLOW_PATIENCE = ((600, 12 * 3600.0), (64, 7 * 86_400.0))
"""On a slow stream, either of these counts of records and seconds is lasting too."""
EXTREME = 3.5
_FAR, _FAR_WHEN_GRADUAL = 1.2, 2.0
"""Milder outliers are learned even in a burst, or a wandering sensor would lock the model out."""
_PROOF = 18.0
"""The log likelihood ratio that shows a burst: about seven flags in quick succession."""
_FORGIVEN = 1 / 20
"""Per learned record. So bursts add up if they fill over a twentieth of the stream, as the spells
of a machine's other state do."""
_MANY_SPELLS = 8
_WELCOME_WINDOWS = 3
"""Once such a state is adopted, this many windows with flags in them are learned whole."""
_HOT = 0.3
"""With this share of recent records far out, the others belong to the fault as well."""


@inlined
def follow(model: Model, plan: Record, work: Work, score: float, time_s: float) -> tuple[bool, int]:
    """Take note of a verdict. Says whether to learn the record, and what became of the incident."""
    status = model.status[0]
    flagged = score > 1
    _note_approach(status, work, score)
    far = flagged and _is_far(status, plan, work, score)
    usual_rate = clamp(status.background, plan.alert_rate, 0.25)
    burst_rate = min(20 * usual_rate, (1 + usual_rate) / 2)
    status.heat += ((1.0 if far else 0.0) - status.heat) / 8 if far or status.heat > 1e-3 else 0.0
    if flagged:
        _tally(model, work, score, time_s)
        status.calm = max(status.calm - 1 / burst_rate, 0.0)
        # Page's cumulative sum. A slow signal's brush with the threshold is one event, not many.
        weight = 1.0 if far else 1 / max(status.persistence / 4, 1.0)
        status.suspicion += weight * math.log(burst_rate / usual_rate)
    else:
        status.calm += 1
        status.suspicion = max(status.suspicion - (burst_rate - usual_rate), 0.0)

    if status.settling:
        status.suspicion = 0.0
    elif status.burst_records or status.suspicion > _PROOF:
        _continue_burst(model, plan, flagged)
    elif flagged or status.background > 1e-9:
        status.background += (flagged - status.background) / 4096

    change = NOTHING
    if status.open:
        change = _resolve_if_calm(status)
    elif status.burst_records or (score > EXTREME and usual_rate < 3 * plan.alert_rate):
        status.open, status.adopted, status.calm = 1, 0, 0.0
        change = OPENED
    held = status.burst_records > 0 and not status.welcome and (far or status.heat > _HOT)
    if held and status.held == 0:
        status.held_from, status.held_from_s, status.spells = status.records, status.elapsed_s, 1
    status.held = status.held + 1 if held else max(status.held - _FORGIVEN, 0.0)
    return not held, change


@inlined
def _note_approach(status: Record, work: Work, score: float) -> None:
    """A run of flags is drift if the scores crept up to the threshold before it."""
    if score > 1 and not status.burst_records and status.suspicion < _PROOF / 6:
        status.gradual = status.approach > 0.75 and not is_fast(status)
    if not math.isnan(score):
        highest = max(work.scores[VORONOI], work.scores[CODEBOOK], work.scores[SUBSPACE])
        status.approach += (min(highest, 1.0) - status.approach) / 8


@inlined
def _is_far(status: Record, plan: Record, work: Work, score: float) -> bool:
    """Far from the mass is not enough: near a centre, the stream is back in a known state."""
    if plan.hold:
        return True
    strange = max(work.scores[CODEBOOK], work.scores[SUBSPACE], work.scores[CATEGORY]) > 1
    return strange and score > (_FAR_WHEN_GRADUAL if status.gradual else _FAR)


@routine
def _tally(model: Model, work: Work, score: float, time_s: float) -> None:
    status = model.status[0]
    if not status.open and status.suspicion == 0:
        status.flags, status.peak = 0, 0.0
        status.first_flag, status.start_time_s = status.records, time_s
        model.blame[:] = 0
    status.flags += 1
    status.peak = max(status.peak, score)
    status.last_flag, status.end_time_s = status.records, time_s
    for field in range(len(model.blame)):
        model.blame[field] += score * work.shares[field]


@routine
def _continue_burst(model: Model, plan: Record, flagged: bool) -> None:
    status = model.status[0]
    if status.burst_records == 0:
        status.burst_flags, status.burst_start_s = 0, status.elapsed_s
        status.spells += 1
    status.burst_records += 1
    status.burst_flags += flagged
    if plan.hold or plan.frozen:
        return
    share = status.burst_flags / status.burst_records
    burst_s = abs(status.elapsed_s - status.burst_start_s)
    if _has_lasted(status, status.burst_records, status.records - status.burst_records, burst_s):
        if share > 0.25 and status.calm < 32:  # the stream has moved; otherwise it gained a mode
            forget_most(model)
        else:
            status.background = max(status.background, share)
    elif status.held > status.burst_records and _keeps_returning(status):
        status.welcome = _WELCOME_WINDOWS
    else:
        return
    status.adopted, status.burst_records, status.suspicion, status.held = 1, 0, 0.0, 0.0


@inlined
def _keeps_returning(status: Record) -> bool:
    """Whether the bursts so far add up to a lasting change."""
    since_s = abs(status.elapsed_s - status.held_from_s)
    # A fast stream's model may have seen mere milliseconds before a second state first came.
    patience_s = min(SHORTEST_PATIENCE_S, 2 * abs(status.held_from_s))
    if status.spells >= _MANY_SPELLS and status.held >= PATIENCE_RECORDS and since_s >= patience_s:
        return True
    held_s = since_s * status.held / max(status.records - status.held_from, 1)
    return _has_lasted(status, int(status.held), status.held_from, held_s)


@inlined
def _has_lasted(status: Record, records: int, before: int, lasted_s: float) -> bool:
    if before < YOUNG_RECORDS and records > max(2 * before, YOUNG_PATIENCE):
        return True  # what so young a model took for normal may have been the exception
    if status.elapsed_s == 0:
        return bool(records >= PATIENCE_RECORDS)
    lasted = records >= PATIENCE_RECORDS and lasted_s >= SHORTEST_PATIENCE_S
    for least_records, least_s in _SLOW_PATIENCE:
        lasted |= records >= least_records and lasted_s >= least_s
    return bool(lasted)


@inlined
def note_window(status: Record) -> None:
    if status.welcome and status.last_flag > status.window_from:
        status.welcome -= 1
    status.window_from = status.records
    # A shift too mild to be held back is adopted by the window that closes in its midst.
    if status.open and (status.odd_records > 32 or (status.burst_records > 32 and status.calm < 4)):
        status.adopted |= status.heat <= _HOT


@inlined
def _resolve_if_calm(status: Record) -> int:
    records_a_flag = (status.last_flag - status.first_flag + 1) / status.flags
    if status.calm < clamp(12 * records_a_flag, 64.0, 600.0) or status.settling:
        return NOTHING
    if status.odd_records and not status.adopted:  # no longer flagged, but not back to normal
        return NOTHING
    close_incident(status)
    return ADOPTED if status.adopted else RECOVERED


@inlined
def close_incident(status: Record) -> None:
    status.open, status.burst_records, status.suspicion = 0, 0, 0.0


@routine
def describe_incident(model: Model, change: int, row: int, slot: int, events: Table) -> None:
    """Fill the first of `events`."""
    status, event = model.status[0], events[0]
    event.row, event.slot, event.change = row, slot, change
    event.records, event.peak = status.flags, status.peak
    event.start_time_s, event.end_time_s = status.start_time_s, status.end_time_s
    blame = model.blame.copy()
    most = blame[largest(blame)]
    for rank in range(LEADING_FIELDS):
        field = largest(blame)
        event.fields[rank] = field if blame[field] > 0.2 * most else -1
        blame[field] = 0
