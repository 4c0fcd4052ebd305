"""A simulated plant of pumps, whose readings follow their load, with faults planted among them."""

from collections.abc import Callable
from dataclasses import dataclass

import msgspec
import numpy as np

PUMPS = 6
FAULT_FREE_READINGS = 12_000
"""The history from which the models learn before the first fault."""
READINGS_BETWEEN_FAULTS = (400, 1000)


class Reading(msgspec.Struct):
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

    def __init__(self, seed: int = 0) -> None:
        self._random = np.random.default_rng(seed)
        self._sizes = np.linspace(0.7, 1.6, PUMPS)
        self._loads = self._random.normal(size=PUMPS)
        self._next_fault = FAULT_FREE_READINGS
        self.count = 0
        self.faults: dict[int, str] = {}
        """The name of the fault planted in each faulty reading, by its number."""

    def read(self) -> Reading:
        pump = self.count % PUMPS
        self._loads[pump] = 0.8 * self._loads[pump] + 0.6 * self._random.normal()
        size, load = float(self._sizes[pump]), 1 + 0.06 * float(self._loads[pump])
        noise = self._random.normal(size=5).tolist()
        values = {
            "flow_lpm": 240 * size * load * (1 + 0.01 * noise[0]),
            "pressure_bar": (3 + 2 * size) * (1.5 - 0.5 * load) * (1 + 0.01 * noise[1]),
            "current_a": 14 * size * (0.4 + 0.6 * load) * (1 + 0.01 * noise[2]),
            "temp_c": 35 + 12 * size + 16 * load + 0.5 * noise[3],
            "vibration_mm_s": (1 + size) * load * (1 + 0.04 * noise[4]),
        }
        if self.count == self._next_fault:
            fault = FAULTS[len(self.faults) % len(FAULTS)]
            values[fault.field] = fault.change(values[fault.field])
            self.faults[self.count] = fault.name
            self._next_fault += int(self._random.integers(*READINGS_BETWEEN_FAULTS))
        self.count += 1
        return Reading(f"pump-{pump + 1}", **{name: round(v, 2) for name, v in values.items()})
