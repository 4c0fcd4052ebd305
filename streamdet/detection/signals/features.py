"""Turns a record's fields into a model's columns: counters become rates, and lags add changes."""

import math

from streamdet.detection.runtime.arrays import Doubles, Record, copy_into
from streamdet.detection.runtime.jit import inlined, routine
from streamdet.detection.runtime.layout import Model

DIRECTION, MIN_CHANGE, COUNTER = range(3)
"""The rows of the rules, (3, fields). A direction is 1 for up, -1 for down and 0 for both."""
_LONGEST_INTERVAL_S = 366 * 86_400.0


@inlined
def make_row(
    model: Model, plan: Record, rules: Doubles, values: Doubles, time_s: float, row: Doubles
) -> None:
    copy_into(row, values)
    if plan.counters:
        _take_rates(model.history, rules[COUNTER], time_s, model.status[0].records == 1, row)
    if plan.lags:
        _add_changes(model.history[len(model.history) - plan.lags :], model.status[0].records, row)


@routine
def _take_rates(
    history: Doubles, counters: Doubles, time_s: float, first: bool, row: Doubles
) -> None:
    """Increase per second, or per record without times. A reset gives a missing value."""
    last_values, last_times_s = history[0], history[1]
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
        # A late record is no base for the next rate.
        late = interval_s < 0 and not first
        last_values[j], last_times_s[j] = math.nan if late else value, time_s


@routine
def _add_changes(past: Doubles, records: int, row: Doubles) -> None:
    """After the fields come their changes since 1, 2, ... records ago. `past` is a ring."""
    lags, fields = past.shape
    for lag in range(1, lags + 1):
        earlier = past[(records - lag) % lags]
        for j in range(fields):
            row[lag * fields + j] = row[j] - earlier[j] if records > lag else math.nan
    copy_into(past[records % lags], row[:fields])
