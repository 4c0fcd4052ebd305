"""Notices of fields that appear, vanish or have gaps. They do not depend on where batches end."""

from collections.abc import Iterable

import numpy as np

from streamdet.core.records import Batch
from streamdet.core.wording import listed
from streamdet.ingest.choice import Choice

VANISHED_AFTER_RECORDS = 200
_MOST_APPEARANCES = 32


class Changes:
    """Reports each change once, and stops before a topic of free-form keys floods a log."""

    def __init__(self, choice: Choice, unit: str) -> None:
        self._choice, self._unit = choice, unit
        self._appeared: set[str] = set()
        self._appearances = 0
        self._missing_for = np.zeros(len(choice.numeric), np.int64)
        self._present = np.ones(len(choice.numeric), np.bool_)
        self._lacks_time = self._lacks_key = False
        self._untold: list[tuple[int, str]] = []
        """Each notice, after the position of the record that caused it."""

    def appeared(self, position: int, unscored: Iterable[str]) -> None:
        new = [name for name in unscored if name not in self._appeared]
        if new and self._appearances < _MOST_APPEARANCES:
            self._appeared.update(new)
            self._appearances += 1
            cure = "To score it, name it in input.fields; a job then needs `streamdet reset`."
            self._tell(position, f"A field has appeared that is not scored: {listed(new)}. {cure}")

    def notices(self, batch: Batch) -> list[str]:
        self._look_for_vanished(batch)
        self._look_for_gaps(batch)
        untold, self._untold = self._untold, []
        return [notice for _, notice in sorted(untold, key=lambda pair: pair[0])]

    def _tell(self, position: int, notice: str) -> None:
        self._untold.append((position, notice))

    def _look_for_vanished(self, batch: Batch) -> None:
        # A run of missing values matters if it touches an end of the batch, or is long enough to
        # cover several of these rows.
        suspect = np.isnan(batch.values[-1]) | (self._missing_for > 0)
        if np.count_nonzero(gaps := np.isnan(batch.values[:: VANISHED_AFTER_RECORDS // 4])):
            suspect |= (gaps[:-3] & gaps[1:-2] & gaps[2:-1] & gaps[3:]).any(axis=0)
        if not len(columns := (suspect & self._present).nonzero()[0]):
            return
        rows = np.arange(len(batch))[:, None]
        seen = np.where(np.isnan(batch.values[:, columns]), -1 - self._missing_for[columns], rows)
        runs = rows - np.maximum.accumulate(seen)
        self._missing_for[columns] = runs[-1]
        is_gone = runs.max(axis=0) >= VANISHED_AFTER_RECORDS
        gone, ends = columns[is_gone], (runs[:, is_gone] >= VANISHED_AFTER_RECORDS).argmax(axis=0)
        self._present[gone] = False
        for row in sorted(set(ends.tolist())):
            names = listed([self._choice.fields.numeric[column] for column in gone[ends == row]])
            self._tell(
                batch.positions[row],
                f"A field has vanished from the last {VANISHED_AFTER_RECORDS} records: {names}. "
                "The other fields are still scored.",
            )

    def _look_for_gaps(self, batch: Batch) -> None:
        time, key, times_s, keys = self._choice.time, self._choice.key, batch.times_s, batch.keys
        if time and times_s is not None and not self._lacks_time and np.isnan(times_s).any():
            self._lacks_time, at = True, batch.positions[np.isnan(times_s).argmax()]
            lacking = f"Records without a readable {listed([time])}, such as {self._unit} {at},"
            self._tell(at, f"{lacking} are scored without a time.")
        if key and keys and not self._lacks_key and not all(keys):
            self._lacks_key, at = True, batch.positions[keys.index(None)]
            lacking = f"Records without a {listed([key])}, such as {self._unit} {at},"
            self._tell(at, f"{lacking} go to the shared model.")
