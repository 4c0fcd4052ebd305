"""The records that wait to be learned together, and when there are enough of them."""

import math

from streamdet.detection import tuning
from streamdet.detection.runtime.arrays import LEARNABLE, Doubles, Record, Singles, clamp
from streamdet.detection.runtime.declarations import learned, sampled, stored
from streamdet.detection.runtime.entities import Entity
from streamdet.detection.runtime.hashing import uniform
from streamdet.detection.runtime.jit import inlined
from streamdet.detection.signals.clock import Clock, is_running
from streamdet.detection.work import MEASURES, Work

READY = 2
"""Windows before the first verdict: one to learn from, and one to calibrate on."""


class Window(Entity, Clock):
    windows: int = stored()
    age: int = stored()
    """The records that have entered a window."""
    in_window: int = stored(high=tuning.LONGEST_WINDOW)
    burst_rows: int = stored()
    """Those in the window that came in a burst of flags."""
    window_start_s: float = stored()
    evidence: float = stored(low=0, high=2 * tuning.MEMORY_ROWS)
    """The decayed count of the rows that were learned."""
    settling: int = stored(high=tuning.SETTLING_WINDOWS)
    """The windows to go until a new normal is learned."""
    sample: Doubles = sampled(
        tuning.SAMPLE_ROWS, "columns", low=-LEARNABLE, high=LEARNABLE, missing=True, fill=math.nan
    )
    sample_measures: Singles = learned(tuning.SAMPLE_ROWS, MEASURES, low=0, high=1e18)


@inlined
def add_to_window(
    model: Window, plan: Record, work: Work, measures: Singles, in_burst: bool
) -> None:
    model.burst_rows = in_burst + (model.burst_rows if model.in_window else 0)
    row = model.in_window
    model.in_window += 1
    model.age += 1
    if row >= tuning.SAMPLE_ROWS:  # a reservoir, as every n-th would miss interleaved sources
        row = int(uniform(plan.seed, model.records) * model.in_window)
    if row < tuning.SAMPLE_ROWS:
        for j in range(len(work.row)):
            model.sample[row, j] = work.row[j] if abs(work.row[j]) < LEARNABLE else math.nan
        for m in range(MEASURES if model.windows else 0):
            model.sample_measures[row, m] = measures[m]


@inlined
def is_full(model: Window, plan: Record) -> bool:
    """Windows grow with the model's age, so that scoring starts early."""
    if model.burst_rows >= tuning.BURST_ROWS and model.in_window >= tuning.FIRST_WINDOW:
        return True
    before = model.age - model.in_window
    length = clamp(before, tuning.FIRST_WINDOW, tuning.SAMPLE_ROWS)
    length = max(length, before // tuning.WINDOW_GROWTH)
    if model.in_window < min(length, plan.window):
        return False
    fast = is_running(model) and abs(model.elapsed_s - model.window_start_s) < tuning.WINDOW_S
    return bool(not fast or model.in_window >= min(length, tuning.LONGEST_WINDOW))
