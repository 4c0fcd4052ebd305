"""Scratch space for the record in hand."""

from typing import NamedTuple

import numpy as np

from streamdet.detection.runtime.arrays import Doubles, Record, Singles
from streamdet.detection.runtime.jit import routine
from streamdet.detection.runtime.layout import MEASURES, VIEWS

_SETS, _SINGLE_LINES, _DOUBLE_LINES = 2, 10, 5


class Work(NamedTuple):
    row: Doubles
    """The record's columns in the user's units."""
    expected: Doubles
    """What each column should have been; set when a record is explained."""
    places: Doubles
    """Where each view's measure falls on its histogram."""
    scores: Doubles
    """Each view's score, then the rarest category's."""
    shares: Doubles
    """Each field's and each category's part in the verdict."""
    scaled: Singles
    squashed: Singles
    present: Singles
    """1, or 0 for a missing value."""
    residual: Singles
    whitened: Singles
    """The precision matrix times the residual."""
    variance: Singles
    sparseness: Singles
    distances: Singles
    measures: Singles
    rarity: Singles


def allocate_work(plan: Record) -> tuple[Singles, Doubles]:
    """Room for two records: one is judged again while its first verdict is still needed."""
    length = int(max(plan["columns"] + plan["categories"], plan["max_centres"], MEASURES))
    return (
        np.zeros((_SETS, _SINGLE_LINES, length), np.float32),
        np.zeros((_SETS, _DOUBLE_LINES, length)),
    )


@routine
def open_work(singles: Singles, doubles: Doubles, plan: Record) -> Work:
    columns = plan.columns
    return Work(
        doubles[0][:columns],
        doubles[1][:columns],
        doubles[2][:VIEWS],
        doubles[3][: VIEWS + 1],
        doubles[4][: plan.fields + plan.categories],
        singles[0][:columns],
        singles[1][:columns],
        singles[2][:columns],
        singles[3][:columns],
        singles[4][:columns],
        singles[5][:columns],
        singles[6][:columns],
        singles[7][: plan.max_centres],
        singles[8][:MEASURES],
        singles[9][: plan.categories],
    )
