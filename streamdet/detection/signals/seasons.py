"""Takes the seasons out of a record, so that later stages judge it against what was expected at
its time. A field that shows no season passes unchanged."""

import math

import numpy as np

from streamdet.detection import tuning
from streamdet.detection.runtime.arrays import Doubles
from streamdet.detection.runtime.declarations import stored
from streamdet.detection.runtime.hashing import uniform
from streamdet.detection.runtime.jit import inlined, routine
from streamdet.detection.signals.profiles import BUCKET_S, forecast
from streamdet.detection.signals.visits import Visits, add_to_visit, end_visit
from streamdet.detection.work import DAILY, HOURLY, Work

_LATEST_S = 1e12


class Seasons(Visits):
    visited_slot: Doubles = stored(2, low=-_LATEST_S, high=_LATEST_S)
    """Each cycle's bucket that is being visited, counted since 1970."""
    forecast_slot: Doubles = stored(2, missing=True)
    visit_records: Doubles = stored(2, low=0, high=1e18)
    last_visit_records: Doubles = stored(2, low=0, high=1e18)
    strays: Doubles = stored(2, low=0, high=1e18)
    """The records in a row that belonged elsewhere."""
    stray_time_s: Doubles = stored(2)
    usual_phase: Doubles = stored(2, low=-1, high=1)
    """Where in their buckets a slow stream's records lie."""
    seasonal_fields: int = stored()


@inlined
def keep_seasons_in(work: Work) -> None:
    for j in range(len(work.raw)):
        work.row[j], work.origin[j], work.width[j] = work.raw[j], 0.0, 1.0


@inlined
def take_seasons_out(model: Seasons, local_s: float, work: Work) -> None:
    """Adjust `work.row` as `keep_seasons_in` left it, and learn from it."""
    if not (abs(local_s) < _LATEST_S or model.seasonal_fields):
        return
    for cycle in range(HOURLY, DAILY + 1):
        buckets = local_s / BUCKET_S[cycle] if abs(local_s) < _LATEST_S else math.nan
        slot = np.floor(buckets)
        if slot != model.visited_slot[cycle] and not math.isnan(slot):
            slot = _move_on(model, cycle, slot, local_s, work)
        if slot != model.forecast_slot[cycle] or model.visit_records[cycle] == 0:
            model.forecast_slot[cycle] = slot
            forecast(model, cycle, slot)
        along = 0.0 if math.isnan(slot) else buckets - slot - 0.5 - model.usual_phase[cycle]
        if slot == model.visited_slot[cycle]:
            _visit(model, cycle, work.row, along)
        for j in range(len(work.raw) if model.seasonal_fields else 0):
            if model.is_seasonal[cycle, j]:
                expected = model.season_forecast[cycle, j] + model.season_slope[cycle, j] * along
                anchor = model.anchor[cycle, j]
                width = max(model.season_width[cycle, j], tuning.QUIETEST)
                work.row[j] = anchor + (work.row[j] - expected) / width
                work.origin[j] += work.width[j] * (expected - width * anchor)
                work.width[j] *= width


@inlined
def _visit(model: Seasons, cycle: int, row: Doubles, along: float) -> None:
    model.visit_records[cycle] += 1
    model.strays[cycle] = 0
    records, before = model.visit_records[cycle], model.last_visit_records[cycle]
    is_slow = before < tuning.PHASE_RECORDS
    model.usual_phase[cycle] = (
        model.usual_phase[cycle] + along / tuning.PHASE_RECORDS if is_slow else 0.0
    )
    share = tuning.VISIT_RECORDS / max(records, before)
    if share >= 1 or uniform(cycle, int(records)) < share:
        add_to_visit(model, cycle, row, along)


@routine
def _move_on(model: Seasons, cycle: int, slot: float, local_s: float, work: Work) -> float:
    """End the visit if the next bucket has come. Late and absurd times end it only by outvoting
    its records. Returns the slot, or NaN if the time is not to be believed."""
    visited, records = model.visited_slot[cycle], model.visit_records[cycle]
    is_far = records > 0 and abs(slot - visited) * BUCKET_S[cycle] > tuning.FAR_S
    follows = not is_far or local_s > model.stray_time_s[cycle]
    model.strays[cycle], model.stray_time_s[cycle] = (
        model.strays[cycle] + 1 if follows else 0,
        local_s,
    )
    votes = max(records / 4, model.last_visit_records[cycle] / 4, 1.0 if is_far else 0.0)
    if slot != visited + 1 and model.strays[cycle] <= votes:
        return math.nan if is_far else slot
    if records:
        end_visit(model, cycle, visited, slot, work)
    model.visited_slot[cycle], model.last_visit_records[cycle] = slot, records
    model.visit_records[cycle], model.seasonal_fields = 0, 0
    for j in range(len(work.raw)):
        model.seasonal_fields += model.is_seasonal[HOURLY, j] + model.is_seasonal[DAILY, j] > 0
    return slot
