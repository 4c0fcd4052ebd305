"""The policy for lasting change.

A *burst* is a run in which records are flagged far more often than usual. Its outliers are not
learned until it has lasted long enough to be the new normal. An *episode* begins with a burst or
an extreme record, and ends after a calm.
"""

import math

from streamdet.detection import tuning
from streamdet.detection.learning.calibration import Calibration, limit_counts
from streamdet.detection.runtime.arrays import Record, clamp
from streamdet.detection.runtime.declarations import stored
from streamdet.detection.runtime.jit import inlined, routine
from streamdet.detection.signals.clock import is_fast
from streamdet.detection.views.subspace import Subspaces
from streamdet.detection.work import CATEGORY, CODEBOOK, SUBSPACE, VORONOI, Work

NOTHING, OPENED, RECOVERED, ADOPTED, EXPIRED = range(5)
"""What a record does to the episode."""


class Change(Calibration, Subspaces):
    burst_cusum: float = stored(low=0)
    background: float = stored(low=0, high=1)
    """The share of records that are flagged outside bursts."""
    far_share: float = stored(low=0, high=1)
    approach: float = stored()
    gradual: int = stored(high=1)
    burst_records: int = stored()
    burst_flags: int = stored()
    burst_start_s: float = stored()
    held: float = stored(low=0, high=1e18)
    """The records of recent bursts that were not learned."""
    held_from: int = stored()
    held_from_s: float = stored()
    spells: int = stored()
    adoption_windows_left: int = stored(high=tuning.ADOPTION_WINDOWS)
    is_outdated: int = stored(high=1)
    """Whether the next window is to replace most of what was learned."""
    window_from: int = stored()
    level: float = stored(low=0, high=1)
    odd_records: int = stored()
    in_episode: int = stored(high=1)
    adopted: int = stored(high=1)
    calm: float = stored(low=0)
    flags: int = stored()
    first_flag: int = stored()
    last_flag: int = stored()


@inlined
def follow(model: Change, plan: Record, work: Work, score: float) -> tuple[bool, int]:
    """Take note of a verdict. Says if it is part of a burst, and what became of the episode."""
    flagged = score > 1
    _note_approach(model, work, score)
    far = flagged and _is_far(model, plan, work, score)
    usual_rate = clamp(model.background, plan.alert_rate, 0.25)
    burst_rate = min(20 * usual_rate, (1 + usual_rate) / 2)
    model.far_share += (
        ((1.0 if far else 0.0) - model.far_share) / 8 if far or model.far_share > 1e-3 else 0.0
    )
    if flagged:
        if not model.in_episode and model.burst_cusum == 0:
            model.flags, model.first_flag = 0, model.records
        model.flags, model.last_flag = model.flags + 1, model.records
        model.calm = max(model.calm - 1 / burst_rate, 0.0)
        # Page's cumulative sum. A slow signal's brush with the threshold is one event, not many.
        weight = 1.0 if far else 1 / max(model.persistence / 4, 1.0)
        model.burst_cusum += weight * math.log(burst_rate / usual_rate)
    else:
        model.calm += 1
        model.burst_cusum = max(model.burst_cusum - (burst_rate - usual_rate), 0.0)

    if model.settling:
        model.burst_cusum = 0.0
    elif model.burst_records or model.burst_cusum > tuning.BURST_PROOF:
        _continue_burst(model, plan, flagged)
    elif flagged or model.background > 1e-9:
        model.background += (flagged - model.background) / 4096

    change = NOTHING
    if model.in_episode:
        change = _resolve_if_calm(model)
    elif model.burst_records or (score > tuning.EXTREME and usual_rate < 3 * plan.alert_rate):
        model.in_episode, model.adopted, model.calm = 1, 0, 0.0
        change = OPENED
    held = (
        model.burst_records > 0
        and not model.adoption_windows_left
        and (far or model.far_share > tuning.FAULTY_SHARE)
    )
    if held and model.held == 0:
        model.held_from, model.held_from_s, model.spells = model.records, model.elapsed_s, 1
    model.held = model.held + 1 if held else max(model.held - tuning.FORGIVEN, 0.0)
    return held, change


@inlined
def _note_approach(model: Change, work: Work, score: float) -> None:
    """A run of flags is drift if the scores crept up to the threshold before it."""
    if score > 1 and not model.burst_records and model.burst_cusum < tuning.BURST_PROOF / 6:
        model.gradual = model.approach > 0.75 and not is_fast(model)
    if not math.isnan(score):
        highest = max(work.scores[VORONOI], work.scores[CODEBOOK], work.scores[SUBSPACE])
        model.approach += (min(highest, 1.0) - model.approach) / 8


@inlined
def _is_far(model: Change, plan: Record, work: Work, score: float) -> bool:
    """Far from the mass is not enough: near a centre, the stream is back in a known state."""
    if plan.hold:
        return True
    strange = max(work.scores[CODEBOOK], work.scores[SUBSPACE], work.scores[CATEGORY]) > 1
    return strange and score > (tuning.FAR_WHEN_GRADUAL if model.gradual else tuning.FAR)


@routine
def _continue_burst(model: Change, plan: Record, flagged: bool) -> None:
    if model.burst_records == 0:
        model.burst_flags, model.burst_start_s = 0, model.elapsed_s
        model.spells += 1
    model.burst_records += 1
    model.burst_flags += flagged
    if plan.hold or plan.frozen:
        return
    share = model.burst_flags / model.burst_records
    burst_s = abs(model.elapsed_s - model.burst_start_s)
    if _has_lasted(model, model.burst_records, model.records - model.burst_records, burst_s):
        if share > 0.25 and model.calm < 32:  # the stream has moved; otherwise it gained a mode
            _start_afresh(model)
        else:
            model.background = max(model.background, share)
    elif model.held > model.burst_records and _keeps_returning(model):
        model.adoption_windows_left = tuning.ADOPTION_WINDOWS
    else:
        return
    model.adopted, model.burst_records, model.burst_cusum, model.held = 1, 0, 0.0, 0.0


@inlined
def _start_afresh(model: Change) -> None:
    model.is_outdated, model.settling = 1, tuning.SETTLING_WINDOWS
    model.age, model.in_window = tuning.SAMPLE_ROWS, 0
    model.members[:] = 0
    limit_counts(model, 32.0)


@inlined
def _keeps_returning(model: Change) -> bool:
    """Whether the bursts so far add up to a lasting change."""
    since_s = abs(model.elapsed_s - model.held_from_s)
    # A fast stream's model may have seen mere milliseconds before a second state first came.
    patience_s = min(tuning.SHORTEST_PATIENCE_S, 2 * abs(model.held_from_s))
    if (
        model.spells >= tuning.MANY_SPELLS
        and model.held >= tuning.PATIENCE_RECORDS
        and since_s >= patience_s
    ):
        return True
    held_s = since_s * model.held / max(model.records - model.held_from, 1)
    return _has_lasted(model, int(model.held), model.held_from, held_s)


@inlined
def _has_lasted(model: Change, records: int, before: int, lasted_s: float) -> bool:
    if before < tuning.YOUNG_RECORDS and records > max(2 * before, tuning.YOUNG_PATIENCE):
        return True  # what so young a model took for normal may have been the exception
    if model.elapsed_s == 0:
        return bool(records >= tuning.PATIENCE_RECORDS)
    lasted = records >= tuning.PATIENCE_RECORDS and lasted_s >= tuning.SHORTEST_PATIENCE_S
    for least_records, least_s in tuning.SLOW_PATIENCE:
        lasted |= records >= least_records and lasted_s >= least_s
    return bool(lasted)


@inlined
def note_window(model: Change) -> None:
    if model.adoption_windows_left and model.last_flag > model.window_from:
        model.adoption_windows_left -= 1
    model.window_from = model.records
    # A shift too mild to be held back is adopted by the window that closes in its midst.
    if model.in_episode and (
        model.odd_records > 32 or (model.burst_records > 32 and model.calm < 4)
    ):
        model.adopted |= model.far_share <= tuning.FAULTY_SHARE


@inlined
def _resolve_if_calm(model: Change) -> int:
    records_a_flag = (model.last_flag - model.first_flag + 1) / model.flags
    if model.calm < clamp(12 * records_a_flag, 64.0, 600.0) or model.settling:
        return NOTHING
    if model.odd_records and not model.adopted:  # no longer flagged, but not back to normal
        return NOTHING
    end_episode(model)
    return ADOPTED if model.adopted else RECOVERED


@inlined
def end_episode(model: Change) -> None:
    model.in_episode, model.burst_records, model.burst_cusum = 0, 0, 0.0
