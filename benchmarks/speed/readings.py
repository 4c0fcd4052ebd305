"""Made-up machine readings: three operating modes, related fields, drift, skew and rare faults."""

from collections.abc import Iterator

import numpy as np

NAMES = (
    *("temp_c", "inlet_temp_c", "pressure_kpa", "flow_l_min", "rpm", "torque_nm", "voltage"),
    *("current_a", "power_kw", "vibration_x", "vibration_y", "vibration_z", "humidity"),
    *("oil_level", "noise_db", "load_pct"),
)
FAULT_SHARE = 0.0005
DAY_S, SEASONAL_STEP_S = 86_400, 300
_CHUNK_VALUES = 1_600_000
_MODE_RECORDS = 200
_DRIFT_RECORDS = 500_000
_FACTORS = 4


def chunks(count: int, width: int = len(NAMES), devices: int = 1) -> Iterator[np.ndarray]:
    """Rows to three decimals. Row i comes from device i % devices, which has its own levels."""
    random = np.random.default_rng(width)
    scale = 10 ** random.uniform(-0.5, 1.5, width)
    level = random.uniform(5, 30, width)
    modes = random.normal(0, 2, (3, width))
    mixing = random.normal(0, 0.5, (_FACTORS, width))
    drift = random.normal(0, 0.5, width)
    own_levels = random.normal(0, 3, (devices, width))
    step = _CHUNK_VALUES // width
    for start in range(0, count, step):
        places = np.arange(start, min(start + step, count))
        rows = random.normal(0, 0.5, (len(places), width))
        rows[:, 3::8] = np.exp(rows[:, 3::8])
        rows += random.normal(size=(len(places), _FACTORS)) @ mixing
        spells = random.choice(3, len(places) // _MODE_RECORDS + 1, p=(0.6, 0.3, 0.1))
        rows += modes[spells[(places - start) // _MODE_RECORDS]] + own_levels[places % devices]
        rows += np.sin(2 * np.pi * places / _DRIFT_RECORDS)[:, None] * drift
        faulty = np.flatnonzero(random.random(len(places)) < FAULT_SHARE)
        rows[faulty, random.integers(width, size=len(faulty))] += 25
        yield np.round((rows + level) * scale, 3)


def table(count: int, width: int = len(NAMES)) -> np.ndarray:
    return np.concatenate(list(chunks(count, width)))


def cycles(times_s: np.ndarray) -> np.ndarray:
    """A daily swing of 1 about 0, with quieter weekends."""
    return np.sin(2 * np.pi * times_s / DAY_S) - 0.5 * (times_s // DAY_S % 7 < 2)


def seasonal(count: int, width: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Rows that follow `cycles` with noise, and their times, from the year 2001 on."""
    times_s = 1e9 + SEASONAL_STEP_S * np.arange(count)
    noise = np.random.default_rng(width).normal(0, 1, (count, width))
    return (100 + 20 * cycles(times_s)[:, None] + noise).round(3), times_s


def break_down(rows: np.ndarray) -> np.ndarray:
    """The rows with two fields far out of range."""
    broken = rows.copy()
    broken[:, [0, 4]] *= 10
    return broken.round(3)
