"""Makes a table with gaps, infinities and any units safe to measure distances in."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from streamdet.core.records import Bools, Floats
from streamdet.engine.detector import as_rows
from streamdet.errors import UsageError

_FARTHEST = 1e30
"""A value this many typical deviations from its column's median counts as infinite."""
_NEGLIGIBLE = 1e-130
"""Smaller differences would vanish when squared, and leave distinct points 0 apart."""


@dataclass(frozen=True, slots=True)
class Table:
    points: Floats
    """The usable rows, less `middle` and over `unit`. A missing value is 0, its column's median."""
    middle: Floats
    unit: float
    """A power of two, so that dividing by it rounds nothing."""
    usable: Bools
    """(n,): the rows that hold no extreme value."""
    extreme: Bools
    """(n, d)"""
    missing: Bools
    """(n, d)"""


def prepare(rows: ArrayLike) -> Table:
    values = as_rows(rows)
    middle, spread = np.zeros((2, values.shape[1]))
    for j, column in enumerate(values.T):
        middle[j], spread[j] = _middle_and_spread(column[np.isfinite(column)])
    with np.errstate(over="ignore"):
        points = values - middle
        # A lone error code in a constant column is that column's whole spread.
        varying = 2 * np.count_nonzero(points, axis=0) > len(points)
        spread = np.minimum(spread, spread[varying].max(initial=0) or np.inf)
        extreme = np.abs(points) / _FARTHEST > spread
    extreme |= np.isinf(points)
    missing, usable = np.isnan(points), np.asarray(~extreme.any(axis=1))
    points[missing] = 0
    unit = float(np.ldexp(0.5, np.frexp(spread.max() or 1.0)[1]))
    points = np.ascontiguousarray(points if usable.all() else points[usable])
    points /= unit
    points[np.abs(points) < _NEGLIGIBLE] = 0
    return Table(points, middle, unit, usable, extreme, missing)


def _middle_and_spread(column: Floats) -> tuple[float, float]:
    """The median, and the median of the deviations from it that are not zero."""
    if len(column) == 0:
        return 0.0, 0.0
    middle = _lower_median(column)
    with np.errstate(over="ignore"):
        deviations = np.abs(column[column != middle] - middle)
    return middle, _lower_median(deviations) if len(deviations) else 0.0


def _lower_median(values: Floats) -> float:
    rank = (len(values) - 1) // 2
    return float(np.partition(values, rank)[rank])


def whole_number(name: str, value: int, least: int = 1) -> int:
    if not isinstance(value, Integral) or not least <= value < 2**63:
        raise UsageError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)
