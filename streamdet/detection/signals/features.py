"""Turns a record's fields into a model's columns: counters become rates, and lags add changes."""

import math

from streamdet.detection.plan import COUNTER
from streamdet.detection.runtime.arrays import Doubles, Record, copy_into
from streamdet.detection.runtime.declarations import ANYTHING, stored
from streamdet.detection.runtime.entities import Entity
from streamdet.detection.runtime.jit import inlined, routine

_LONGEST_INTERVAL_S = 366 * 86_400.0


class Features(Entity):
    counter_values: Doubles = stored("counters", fill=math.nan, **ANYTHING)
    counter_times_s: Doubles = stored("counters", **ANYTHING)
    counter_before_drop: Doubles = stored("counters", **ANYTHING)
    """Its last value before it fell, until it rises again; otherwise 0."""
    past: Doubles = stored("lags", "fields", fill=math.nan, **ANYTHING)
    """The latest records, as a ring."""


@inlined
def take_values(
    model: Features, plan: Record, rules: Doubles, values: Doubles, time_s: float, raw: Doubles
) -> None:
    copy_into(raw, values)
    if plan.counters:
        _take_rates(model, rules[COUNTER], time_s, raw)


@routine
def _take_rates(model: Features, counters: Doubles, time_s: float, row: Doubles) -> None:
    """Increase per second, or per record without times. A reset gives a missing value."""
    last_values, last_times_s, first = (
        model.counter_values,
        model.counter_times_s,
        model.records == 1,
    )
    for j in range(len(counters)):
        if not counters[j]:
            continue
        if first:
            last_values[j] = math.nan
        value, interval_s = row[j], time_s - last_times_s[j]
        if math.isnan(time_s) and math.isnan(last_times_s[j]):
            interval_s = 1.0
        row[j] = math.nan
        if math.isnan(value) or (interval_s == 0 and not first):
            continue
        if value >= last_values[j] and 0 < interval_s < _LONGEST_INTERVAL_S:
            row[j] = (value - last_values[j]) / interval_s
        before_drop = model.counter_before_drop[j]
        if value < last_values[j]:
            model.counter_before_drop[j] = max(before_drop, last_values[j])
        elif value > last_values[j]:
            # Back in one step to where it was: the fall was a bad reading, and this is no surge.
            row[j] = math.nan if 0 < before_drop <= value else row[j]
            model.counter_before_drop[j] = 0
        # A late record is no base for the next rate.
        late = interval_s < 0 and not first
        last_values[j], last_times_s[j] = math.nan if late else value, time_s


@routine
def add_changes(model: Features, row: Doubles) -> None:
    """After the fields come their changes since 1, 2, ... records ago."""
    past, records = model.past, model.records
    lags, fields = past.shape
    for lag in range(1, lags + 1):
        earlier = past[(records - lag) % lags]
        for j in range(fields):
            row[lag * fields + j] = row[j] - earlier[j] if records > lag else math.nan
    copy_into(past[records % lags], row[:fields])
