"""How long a commit may take. A dead worker holds up readers that long, so it stays short."""

import math

# A large snapshot gets as long as it would need at this rate, up to the brokers' default limit.
_SLOWEST_BYTES_PER_S = 4 * 2**20
_LONGEST_S = 900.0
_MOST_STRETCH = 4
_STRETCH_LASTS_S = 60.0
OFFSETS_SHARE = 1 / 3
"""Of the timeout, for which the offsets are awaited. No commit runs out of time sooner."""


class CommitTimeout:
    """Stretches while slow commits fail in a row, as the same output would never get through."""

    def __init__(self, usual_s: float) -> None:
        self._usual_s = usual_s
        self._stretch = 1
        self._has_timed_out = False
        self._last_slow_s = -math.inf

    @property
    def seconds(self) -> float:
        return max(min(self._stretch * self._usual_s, _LONGEST_S), self._usual_s)

    def allow_for(self, snapshot_bytes: int) -> None:
        if (needed_s := min(snapshot_bytes / _SLOWEST_BYTES_PER_S, _LONGEST_S)) > self._usual_s:
            self._usual_s = min(1.5 * needed_s, _LONGEST_S)

    def note(self, began_s: float, ended_s: float, *, has_failed: bool) -> None:
        if is_slow := ended_s - began_s >= OFFSETS_SHARE * self._usual_s:
            self._last_slow_s = ended_s
        if not has_failed:
            self._has_timed_out = False
            if ended_s - self._last_slow_s >= _STRETCH_LASTS_S:
                self._stretch = 1
        elif is_slow:
            # A single one is more likely a broker's end, or a pause of this worker.
            if self._has_timed_out:
                self._stretch = min(2 * self._stretch, _MOST_STRETCH)
            self._has_timed_out = True
