"""Judges a detector as the person on call does: by the rows at which its incidents open."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

ROWS_EARLY, ROWS_LATE = 3, 10
"""Labels are not exact, so an incident that opens this near a fault catches it."""
ROWS_WITHIN_A_FAULT = 10
"""A labelled fault may pause for this long and still be one."""
NAB_FALSE_ALARM = 0.11
"""What a false alarm costs in NAB's standard profile, where a miss costs 1."""


@dataclass(frozen=True)
class Run:
    """What a detector made of one recording."""

    faulty: np.ndarray
    flagged: np.ndarray
    openings: np.ndarray
    start: int = 0
    """The first row that is judged."""

    @property
    def judged_openings(self) -> np.ndarray:
        return np.sort(self.openings[self.openings >= self.start])


@dataclass(frozen=True)
class Tally:
    caught: int
    faults: int
    incidents: int

    @property
    def f1(self) -> float:
        """Every incident beyond one a fault lowers it, whether false or repeated."""
        return 2 * self.caught / max(self.faults + self.incidents, 1)


def spans(marked: np.ndarray, pause: int = 0) -> np.ndarray:
    """(n, 2): where each stretch of marked rows starts and ends, bridging `pause` unmarked ones."""
    rows = np.flatnonzero(marked)
    starts = np.diff(rows, prepend=-np.inf) > pause + 1
    ends = np.diff(rows, append=np.inf) > pause + 1
    return np.column_stack([rows[starts], rows[ends]])


def tally(runs: Sequence[Run]) -> Tally:
    caught = faults = incidents = 0
    for run in runs:
        openings, found = run.judged_openings, spans(run.faulty, ROWS_WITHIN_A_FAULT)
        firsts, lasts = found[found[:, 0] >= run.start].T
        too_early = openings.searchsorted(firsts - ROWS_EARLY)
        caught += int(np.sum(openings.searchsorted(lasts + ROWS_LATE, "right") > too_early))
        faults += len(firsts)
        incidents += len(openings)
    return Tally(caught, faults, incidents)


def normal_flagged(runs: Sequence[Run]) -> float:
    """The share of normal rows that are flagged. Each recording weighs the same."""
    shares = [run.flagged[run.start :][~run.faulty[run.start :]].mean() for run in runs]
    return float(np.mean(shares))


def nab_score(runs: Sequence[Run]) -> float:
    """NAB's standard profile, with each opening as a detection: 0 for none, 100 at best."""
    windows = sum(len(spans(run.faulty)) for run in runs)
    return 50 + 50 * sum(map(_nab_points, runs)) / windows


def _nab_points(run: Run) -> float:
    openings, windows = run.judged_openings, spans(run.faulty)
    points = 0.0
    for first, last in windows[windows[:, 1] >= run.start]:
        hit = next((row for row in openings if first <= row <= last), None)
        if hit is None:
            points -= 1
        else:
            points += _sigmoid((hit - first) / (last + 1 - first) - 1) / _sigmoid(-1)
    for row in openings[~run.faulty[openings]]:
        # A false alarm just after a window is partly forgiven.
        widths_late = np.inf
        if ended := windows[:, 1].searchsorted(row):
            first, last = windows[ended - 1]
            widths_late = (row - last) / max(last - first, 1)
        points += NAB_FALSE_ALARM * _sigmoid(widths_late)
    return points


def _sigmoid(widths: float) -> float:
    """NAB's weight for a detection that comes this many window widths after a window's end."""
    return float(-np.tanh(2.5 * widths)) if widths <= 3 else -1.0
