"""How much event time a stream has covered, undisturbed by wrong or disordered timestamps."""

import math

from streamdet.detection import tuning
from streamdet.detection.runtime.arrays import Doubles, clamp
from streamdet.detection.runtime.declarations import stored
from streamdet.detection.runtime.jit import inlined

_LEAST_STEP_S = 1.0


class Clock:
    stamps: Doubles = stored(tuning.STAMPS_A_TICK)
    stamped: int = stored()
    tick_time_s: float = stored()
    usual_step_s: float = stored(low=0)
    elapsed_s: float = stored()
    still_ticks: int = stored()
    usual_still_ticks: int = stored()
    """The ticks that the time has stood still for, and those that it did before its last move."""


@inlined
def advance_clock(clock: Clock, time_s: float) -> None:
    """Every few records, add to `elapsed_s` the step between medians of recent timestamps.

    Steps are signed and limited to ten usual ones, so an excursion to 1970 or 2099 counts for
    little and is taken back when it ends.
    """
    if not math.isfinite(time_s):
        return
    phase = clock.stamped % tuning.RECORDS_A_TICK
    clock.stamped += 1
    if phase < len(clock.stamps):
        clock.stamps[phase] = time_s
    if phase != len(clock.stamps) - 1:
        return
    now_s = _median_stamp(clock)
    if clock.stamped > tuning.RECORDS_A_TICK:
        step_s = now_s - clock.tick_time_s
        usual_s = clock.usual_step_s or abs(step_s)
        limit_s = max(10 * usual_s, tuning.ALWAYS_BELIEVED_S)
        clock.elapsed_s += clamp(step_s, -limit_s, limit_s)
        clock.usual_step_s = max(clamp(abs(step_s), usual_s / 4, usual_s * 1.5), _LEAST_STEP_S)
        if step_s:
            clock.usual_still_ticks, clock.still_ticks = clock.still_ticks, 0
        clock.still_ticks += not step_s
    clock.tick_time_s = now_s


@inlined
def is_running(clock: Clock) -> bool:
    """False without times, and while they are stuck. Records are then counted instead."""
    most = max(tuning.STUCK_CLOCK_TICKS, 4 * clock.usual_still_ticks)
    return clock.elapsed_s != 0 and clock.still_ticks <= most


@inlined
def _median_stamp(clock: Clock) -> float:
    stamps = clock.stamps
    for i in range(1, len(stamps)):
        for at in range(i, 0, -1):
            stamps[at - 1], stamps[at] = (
                min(stamps[at - 1], stamps[at]),
                max(stamps[at - 1], stamps[at]),
            )
    return float(stamps[len(stamps) // 2])
