"""Sums up the outliers of an episode, for the incident that reports it."""

import numpy as np

from streamdet.detection.learning.change import Change
from streamdet.detection.runtime.arrays import Doubles, Record, Singles, largest
from streamdet.detection.runtime.declarations import ANYTHING, stored
from streamdet.detection.runtime.jit import routine

_LEADING_FIELDS = 3

EVENT = np.dtype(
    [
        ("slot", "i8"),
        ("change", "i8"),
        ("records", "i8"),
        ("peak", "f8"),
        ("start_time_s", "f8"),
        ("end_time_s", "f8"),
        ("fields", "i8", (_LEADING_FIELDS,)),
    ]
)
"""An incident's opening or end."""


class Outliers(Change):
    peak: float = stored(low=0, high=np.inf)
    start_time_s: float = stored(**ANYTHING)
    end_time_s: float = stored(**ANYTHING)
    summed_shares: Singles = stored("reasons", **ANYTHING)


@routine
def add_outlier(model: Outliers, score: float, shares: Doubles, time_s: float) -> None:
    if model.flags == 1:
        model.peak, model.start_time_s = 0.0, time_s
        model.summed_shares[:] = 0
    model.peak, model.end_time_s = max(model.peak, score), time_s
    for field in range(len(shares)):
        model.summed_shares[field] += score * shares[field]


@routine
def describe_incident(model: Outliers, change: int, slot: int, event: Record) -> None:
    event.slot, event.change, event.records, event.peak = slot, change, model.flags, model.peak
    event.start_time_s, event.end_time_s = model.start_time_s, model.end_time_s
    shares = model.summed_shares.copy()
    most = shares[largest(shares)]
    for rank in range(_LEADING_FIELDS):
        field = largest(shares)
        event.fields[rank] = field if shares[field] > 0.2 * most else -1
        shares[field] = 0
