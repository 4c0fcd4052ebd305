"""Notices fields that appear or vanish after the choice was made. It changes no record."""

import math

import numpy as np

from streamdet.config.input import MAX_FIELDS
from streamdet.core.records import Floats
from streamdet.ingest.bookkeeping import RARE, number_or_nan
from streamdet.ingest.choice import Choice
from streamdet.ingest.refusals import listed
from streamdet.ingest.shapes import Record

VANISHED_AFTER_RECORDS = 200
_MOST_NOTICES = 32


class FieldChanges:
    """Reports each changed field once, and stops before a topic of free-form keys floods a log."""

    def __init__(self, choice: Choice) -> None:
        self._names = choice.fields.numeric
        usual = (name for name, why in choice.left_out.items() if why != RARE)
        self._known = {*choice.numeric, *choice.categories, *usual}
        self._missing_for = np.zeros(len(self._names), np.int64)
        self._vanished = np.zeros(len(self._names), np.bool_)
        self._notices_left = _MOST_NOTICES

    def appeared(self, record: Record) -> list[str]:
        if not self._notices_left or record.cells.keys() <= self._known:
            return []
        unknown = (name for name in record.cells if name not in self._known)
        new = [n for n in unknown if n not in record.wrapper and _is_number(record.cells[n])]
        if not new or len(self._known) > 4 * MAX_FIELDS:
            return []
        self._known.update(new)
        self._notices_left -= 1
        return [
            f"A field has appeared that is not scored: {listed(new)}. "
            "To score it, name it in input.fields and run `streamdet reset`."
        ]

    def vanished(self, values: Floats) -> list[str]:
        missing = np.flatnonzero(np.isnan(values[-1]))
        runs = np.zeros_like(self._missing_for)
        if len(missing):
            present = ~np.isnan(values[: -VANISHED_AFTER_RECORDS - 1 : -1, missing])
            longer = self._missing_for[missing] + len(present)
            runs[missing] = np.where(present.any(axis=0), present.argmax(axis=0), longer)
        self._missing_for = runs
        gone = np.flatnonzero((runs >= VANISHED_AFTER_RECORDS) & ~self._vanished)
        if not len(gone):
            return []
        self._vanished[gone] = True
        names = listed([self._names[column] for column in gone])
        return [
            f"A field has vanished from the last {VANISHED_AFTER_RECORDS} records: {names}. "
            "The other fields are still scored."
        ]


def _is_number(cell: object) -> bool:
    return not math.isnan(number_or_nan(cell))
