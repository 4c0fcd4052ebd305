"""How much event time a stream has covered, undisturbed by wrong or disordered timestamps."""

import math

from streamdet.detection.runtime.arrays import Record, clamp
from streamdet.detection.runtime.jit import inlined

_RECORDS_A_TICK = 16
_ALWAYS_BELIEVED_S = 60.0
_LEAST_STEP_S = 1.0


@inlined
def advance_clock(status: Record, time_s: float) -> None:
    """Every few records, add to `elapsed_s` the step between medians of recent timestamps.

    Steps are signed and limited to ten usual ones, so an excursion to 1970 or 2099 counts for
    little and is taken back when it ends.
    """
    if not math.isfinite(time_s):
        return
    phase = status.stamped % _RECORDS_A_TICK
    status.stamped += 1
    if phase < len(status.stamps):
        status.stamps[phase] = time_s
    if phase != len(status.stamps) - 1:
        return
    now_s = _median_stamp(status)
    if status.stamped > _RECORDS_A_TICK:
        step_s = now_s - status.tick_time_s
        usual_s = status.usual_step_s or abs(step_s)
        limit_s = max(10 * usual_s, _ALWAYS_BELIEVED_S)
        status.elapsed_s += clamp(step_s, -limit_s, limit_s)
        status.usual_step_s = max(clamp(abs(step_s), usual_s / 4, usual_s * 1.5), _LEAST_STEP_S)
    status.tick_time_s = now_s


@inlined
def is_fast(status: Record) -> bool:
    """More than about 16 records a second."""
    return bool(status.usual_step_s == _LEAST_STEP_S and status.elapsed_s != 0)


@inlined
def _median_stamp(status: Record) -> float:
    stamps = status.stamps
    for i in range(1, len(stamps)):
        for at in range(i, 0, -1):
            stamps[at - 1], stamps[at] = (
                min(stamps[at - 1], stamps[at]),
                max(stamps[at - 1], stamps[at]),
            )
    return float(stamps[len(stamps) // 2])
