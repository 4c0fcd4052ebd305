"""Chooses what a codebook does not learn from: held-out rows, and stray values."""

import numpy as np

from streamdet.core.records import Bools, Floats, Ints

PARTS = 3
"""One run of rows in this many is held out."""
_MOST_RUNS = 96
_STILL_DRIFTING = 1.1
_STRAY_SHARE, _STRAY_RANGES, _LEAST_CLASS_ROWS = 0.005, 10, 32


def hold_out(values: Floats, classes: Ints | None) -> Bools:
    """Runs of each class's rows, spread over the file so that every regime is on both sides."""
    held_out = np.zeros(len(values), bool)
    for rows in _by_class(len(values), classes):
        runs = min(_run_count(values[rows]), len(rows))
        held_out[rows] = np.arange(len(rows)) * runs // len(rows) % PARTS == 1
    return held_out


def _run_count(values: Floats) -> int:
    """A slow signal needs long runs: a row that resembles the next run's is as good as seen."""
    runs = _MOST_RUNS
    while runs > PARTS and len(values) > 2:
        lag = max(len(values) // (3 * runs), 1)
        near, far = _usual_steps(values, lag), _usual_steps(values, 2 * lag)
        moving = near > 0
        if not moving.any() or (far[moving] / near[moving]).mean() < _STILL_DRIFTING:
            break
        runs //= 2
    return runs


def _usual_steps(values: Floats, lag: int) -> Floats:
    """Each field's median change over `lag` rows, which a few changes of regime do not move."""
    with np.errstate(invalid="ignore", over="ignore"):
        steps = np.abs(values[lag:] - values[:-lag])
    return _ranked(steps, 0.5)


def without_strays(values: Floats, classes: Ints | None) -> Floats:
    """Blanks the few values far outside the rest of their class, such as error codes. One of them
    would set its field's standard deviation, and the codebook would then ignore that field."""
    kept = values.copy()
    for rows in _by_class(len(values), classes):
        if len(rows) >= _LEAST_CLASS_ROWS:
            own = values[rows]
            low, high = -_ranked(-own, 1 - _STRAY_SHARE), _ranked(own, 1 - _STRAY_SHARE)
            with np.errstate(over="ignore"):
                margin = _STRAY_RANGES * np.abs(high - low)
                kept[rows] = np.where((own < low - margin) | (own > high + margin), np.nan, own)
    return kept


def _by_class(count: int, classes: Ints | None) -> list[Ints]:
    if classes is None:
        return [np.arange(count)]
    return [np.flatnonzero(classes == label) for label in np.unique(classes)]


def _ranked(values: Floats, share: float) -> Floats:
    """Each field's finite value with `share` of the others below it; NaN if it has none."""
    finite = np.isfinite(values)
    ranks = (share * (finite.sum(axis=0) - 1)).astype(np.int64)
    ascending = np.sort(np.where(finite, values, np.nan), axis=0)
    return np.take_along_axis(ascending, ranks[None], axis=0).ravel()
