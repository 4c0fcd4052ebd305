"""Sums up the outliers of an episode, for the incident that reports it."""

import numpy as np

from streamdet.detection.incidents.events import LEADING_FIELDS, OPENED, OUTLIERS, Events, add_event
from streamdet.detection.runtime.arrays import Doubles, Singles, largest
from streamdet.detection.runtime.declarations import ANYTHING, stored
from streamdet.detection.runtime.jit import routine


class Outliers:
    outliers: int = stored()
    peak: float = stored(low=0, high=np.inf)
    start_time_s: float = stored(**ANYTHING)
    end_time_s: float = stored(**ANYTHING)
    """That of the last record that was an outlier, or kept the episode going."""
    summed_shares: Singles = stored("reasons", **ANYTHING)


@routine
def add_outlier(model: Outliers, change: int, score: float, shares: Doubles, time_s: float) -> bool:
    """Says if it is the worst so far."""
    if change == OPENED:
        model.outliers, model.peak, model.start_time_s = 0, 0.0, time_s
        model.summed_shares[:] = 0
    is_worst = score > model.peak
    model.outliers, model.peak, model.end_time_s = (
        model.outliers + 1,
        max(model.peak, score),
        time_s,
    )
    for field in range(len(shares)):
        model.summed_shares[field] += score * shares[field]
    return is_worst


@routine
def report_outliers(model: Outliers, slot: int, change: int, events: Events) -> None:
    event = add_event(events, slot, OUTLIERS, change)
    event.records, event.peak = model.outliers, model.peak
    event.start_time_s, event.end_time_s = model.start_time_s, model.end_time_s
    shares = model.summed_shares.copy()
    most = shares[largest(shares)]
    for rank in range(LEADING_FIELDS):
        field = largest(shares)
        event.fields[rank] = field if shares[field] > 0.2 * most else -1
        shares[field] = 0
