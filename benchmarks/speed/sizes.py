"""The bytes that an entity takes, which are what `state.max_memory` caps."""

from collections.abc import Iterator

import numpy as np

from benchmarks.speed import readings
from benchmarks.speed.bench import Bench
from benchmarks.speed.results import Result
from streamdet import Detector

_MOST_BYTES = {1: 8000, 16: 48_000}
_YOUNG_FIELDS, _YOUNG_RECORDS, _MOST_YOUNG_BYTES = 4, 7, 512
_MONTH_RECORDS = 31 * readings.DAY_S // readings.SEASONAL_STEP_S


def _bytes_each(rows: np.ndarray, times_s: np.ndarray, entities: int) -> float:
    """What each further entity adds, so that what a partition's entities share is left out."""
    detector, held = Detector(), []
    for first in (0, entities):
        keys = np.tile(np.arange(first, first + entities), len(rows))
        detector.process(rows.repeat(entities, axis=0), times_s.repeat(entities), keys)
        held.append(detector.census().state_bytes)
    return (held[1] - held[0]) / entities


def _size(work: str, size: float, most: int) -> Result:
    return Result(f"{work} / {most:,} bytes", size / most, f"{size:,.0f} bytes", most=1)


def sizes(_: Bench) -> Iterator[Result]:
    for width, most in _MOST_BYTES.items():
        size = _bytes_each(*readings.seasonal(_MONTH_RECORDS, width), entities=10)
        yield _size(f"A model of width {width}, after a month of seasons", size, most)
    size = _bytes_each(*readings.seasonal(_YOUNG_RECORDS, _YOUNG_FIELDS), entities=10_000)
    work = f"An entity with {_YOUNG_RECORDS} records of {_YOUNG_FIELDS} fields"
    yield _size(work, size, _MOST_YOUNG_BYTES)
