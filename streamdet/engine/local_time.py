"""Event times as the clock on the wall shows them, which is what seasons follow."""

from datetime import datetime
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np

from streamdet.core.records import Floats

_QUARTER_S = 900
"""Clocks change on a quarter of an hour."""
_YEAR_9000_S = 221_845_392_000


def local_times(times_s: Floats, zone: str, shift_s: float = 0.0) -> Floats:
    if zone == "UTC":
        return times_s + shift_s if shift_s else times_s
    quarters = np.fmin(np.fmax(times_s, 0), _YEAR_9000_S) // _QUARTER_S
    starts = np.flatnonzero(np.diff(quarters, prepend=-1))
    offsets_s = [_offset_s(quarter, zone) for quarter in quarters[starts].tolist()]
    local_s: Floats = times_s + np.repeat(offsets_s, np.diff(starts, append=len(times_s)))
    return local_s + shift_s


@lru_cache(maxsize=4096)
def _offset_s(quarter: float, zone: str) -> float:
    offset = datetime.fromtimestamp(quarter * _QUARTER_S, ZoneInfo(zone)).utcoffset()
    return offset.total_seconds() if offset else 0.0
