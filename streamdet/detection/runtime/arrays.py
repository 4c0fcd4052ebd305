"""Array types, and the few array operations that numba's own versions are slow to compile."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamdet.detection.runtime.jit import inlined, routine

Singles = NDArray[np.float32]
Doubles = NDArray[np.float64]
Reals = NDArray[Any]
"""Singles or doubles: the kernel is compiled for whichever it is given."""
Integers = NDArray[np.int64]
Hashes = NDArray[np.uint64]
Table = NDArray[Any]
"""An array of records."""
Record = Any
"""One record of a table. Kernels update it in place."""

single = np.float32
LEARNABLE = 1e30
"""Larger values are scored, but are taken for error codes and never learned."""


@inlined
def clamp(value: Any, low: Any, high: Any) -> Any:
    """NaN stays NaN."""
    value = low if value < low else value
    return high if value > high else value


@inlined
def copy_into(target: Reals, source: Reals) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@inlined
def multiply(values: Reals, factor: float | np.float32) -> None:
    for i in range(len(values)):
        values[i] *= factor


@inlined
def add_multiple(out: Singles, factor: float, line: Singles) -> None:
    for j in range(len(out)):
        out[j] += factor * line[j]


@inlined
def total(values: Reals) -> float:
    result = 0.0
    for i in range(len(values)):
        result += values[i]
    return result


@inlined
def smallest(values: Reals) -> int:
    """The index of the first smallest value."""
    best, lowest = 0, values[0]
    for i in range(1, len(values)):
        if values[i] < lowest:
            best, lowest = i, values[i]
    return best


@inlined
def largest(values: Reals) -> int:
    """The index of the first largest value."""
    best = 0
    for i in range(1, len(values)):
        if values[i] > values[best]:
            best = i
    return best


@routine
def quantile(values: Doubles, share: float) -> float:
    """The value with `share` of the others below it, by quickselect. Reorders `values`."""
    rank = min(int(share * len(values)), len(values) - 1)
    low, high = 0, len(values)
    while True:
        pivot = values[(low + high) // 2]
        below = _move_below(values[low:high], pivot) + low
        if rank < below:
            high = below
        elif below > low:
            low = below
        else:
            low += _move_below(values[low:high], np.nextafter(pivot, np.inf))
            if rank < low or low == below:
                return float(pivot)


@inlined
def _move_below(values: Doubles, pivot: float) -> int:
    """Move smaller values to the front and count them, with no branch to mispredict."""
    count = 0
    for i in range(len(values)):
        value = values[i]
        values[i] = values[count]
        values[count] = value
        count += value < pivot
    return count


@routine
def invert(matrix: Doubles) -> None:
    """Gauss-Jordan in place. A positive definite matrix needs no pivoting, and LAPACK's results
    would vary with the processor."""
    for p in range(len(matrix)):
        pivots = matrix[p]
        reciprocal = 1 / pivots[p]
        pivots[p] = 1
        for j in range(len(pivots)):
            pivots[j] *= reciprocal
        for i in range(len(matrix)):
            if i != p:
                line = matrix[i]
                factor = line[p]
                line[p] = 0
                for j in range(len(line)):
                    line[j] -= factor * pivots[j]
