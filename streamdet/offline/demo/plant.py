"""A simulated plant of pumps, whose load follows the day, with faults planted among them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

import msgspec
import numpy as np

PUMPS = 6
INTERVAL_S, HOUR_S, DAY_S = 120, 3600, 86_400
HISTORY_DAYS = 4
FAULT_FREE_READINGS = PUMPS * HISTORY_DAYS * DAY_S // INTERVAL_S
"""The history from which the models learn before the first fault."""
READINGS_BETWEEN_FAULTS = (400, 1000)
WRONG_HOUR, SILENCE = "night load at noon", "silence"
_START = datetime(2026, 3, 1, 10, tzinfo=UTC)
_SILENT_HOURS = (13, 14)


class Reading(msgspec.Struct):
    time: datetime
    pump: str
    flow_lpm: float
    pressure_bar: float
    current_a: float
    temp_c: float
    vibration_mm_s: float


@dataclass(frozen=True, slots=True)
class Fault:
    name: str
    field: str
    change: Callable[[float], float]


FAULTS = (
    Fault("overheating", "temp_c", lambda value: value + 18),
    Fault("worn bearing", "vibration_mm_s", lambda value: value * 2.2),
    Fault("leak", "pressure_bar", lambda value: value * 0.6),
    Fault("blocked inlet", "flow_lpm", lambda value: value * 0.55),
    Fault("motor strain", "current_a", lambda value: value * 1.35),
)


class Plant:
    """Pumps differ in size, so a reading that is normal for one is a fault in another."""

    def __init__(
        self, seed: int = 0, start: datetime = _START, interval_s: float = INTERVAL_S
    ) -> None:
        self._start_s, self._interval_s = start.timestamp(), interval_s
        self._turn = self._brief_faults = 0
        self._random = np.random.default_rng(seed)
        self._sizes = np.linspace(0.7, 1.6, PUMPS)
        self._loads = self._random.normal(size=PUMPS)
        self._next_fault = FAULT_FREE_READINGS
        self.count = 0
        self.faults: dict[int, str] = {}
        """The name of the fault planted in each faulty reading, by its number."""
        self.silences: set[str] = set()
        """The pumps that have been silenced."""

    def read(self) -> Reading:
        tick, pump = divmod(self._turn, PUMPS)
        self._turn += 1
        name, time_s = f"pump-{pump + 1}", self._start_s + tick * self._interval_s
        # After the history, a day's two faults of timing fall on the next two pumps.
        day = int(tick * self._interval_s // DAY_S) - HISTORY_DAYS
        if (
            (day + 1) % PUMPS == pump
            and 0 <= day < PUMPS
            and time_s % DAY_S // HOUR_S in _SILENT_HOURS
        ):
            self.silences.add(name)
            return self.read()
        daylight = -math.cos(2 * math.pi * time_s / DAY_S)
        if day % PUMPS == pump and day >= 0 and (time_s - DAY_S / 2) % DAY_S < self._interval_s:
            daylight, self.faults[self.count] = -1, WRONG_HOUR
        self._loads[pump] = 0.8 * self._loads[pump] + 0.6 * self._random.normal()
        size = float(self._sizes[pump])
        load = 1 + 0.3 * daylight + 0.02 * float(self._loads[pump])
        noise = self._random.normal(size=5).tolist()
        values = {
            "flow_lpm": 240 * size * load * (1 + 0.01 * noise[0]),
            "pressure_bar": (3 + 2 * size) * (1.5 - 0.5 * load) * (1 + 0.01 * noise[1]),
            "current_a": 14 * size * (0.4 + 0.6 * load) * (1 + 0.01 * noise[2]),
            "temp_c": 35 + 12 * size + 16 * load + 0.5 * noise[3],
            "vibration_mm_s": (1 + size) * load * (1 + 0.04 * noise[4]),
        }
        if self.count >= self._next_fault and self.count not in self.faults:
            fault = FAULTS[self._brief_faults % len(FAULTS)]
            self._brief_faults += 1
            values[fault.field] = fault.change(values[fault.field])
            self.faults[self.count] = fault.name
            self._next_fault += int(self._random.integers(*READINGS_BETWEEN_FAULTS))
        self.count += 1
        return Reading(
            datetime.fromtimestamp(time_s, UTC), name, **{f: round(v, 2) for f, v in values.items()}
        )
