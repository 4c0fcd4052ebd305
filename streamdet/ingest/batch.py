"""The one way in: topics, files and `Detector` hand their named columns to a `BatchBuilder`."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from streamdet.config.input import InputSettings
from streamdet.core.records import Batch, Fields, Floats, Ints, Kind, Part, Reject
from streamdet.core.wording import listed
from streamdet.ingest.changes import Changes
from streamdet.ingest.choice import Choice
from streamdet.ingest.keys import entities_of
from streamdet.ingest.kinds import Kinds, KnownKinds, Table
from streamdet.ingest.refusals import Unusable
from streamdet.ingest.shapes import Record
from streamdet.ingest.times import TimeReader
from streamdet.ingest.values import Column, is_missing, number_or_nan, to_keys, to_number

Strays = dict[int, str]
"""The rows with something other than a number in a scored field, and the first such field."""


@dataclass(slots=True)
class Decoded:
    """What became of some messages, or of some rows of a table."""

    batch: Batch | None = None
    rejects: list[Reject] = field(default_factory=list)
    skipped: int = 0
    """Tombstones, deletions and the points that are not scored."""
    skipped_as: Counter[str] = field(default_factory=Counter)
    """What those were, where that is known."""
    scored: int = 0
    """Records to count as scored. An opening record counts when it is held, and not again."""
    notices: list[str] = field(default_factory=list)
    """Sentences to log."""
    extra: Column | None = None
    """The extra field's value in each record of the batch."""
    rejected_extra: list[object] = field(default_factory=list)
    """The same in the rejected records, as far as they could be read."""


class BatchBuilder:
    """`unit` is what notices call a record's position."""

    def __init__(
        self,
        choice: Choice,
        times: TimeReader,
        unit: str = "row",
        kinds: KnownKinds | None = None,
        settings: InputSettings | None = None,
    ) -> None:
        self.choice = choice
        self.times = times
        self.changes = Changes(choice, unit)
        kinds, categories = kinds or KnownKinds(), choice.fields.categories
        if not kinds.kinds:
            groups = enumerate(choice.kinds or [choice.fields.numeric])
            kinds.kinds += (Kind(number, Fields(names, categories)) for number, names in groups)
        self._kinds = Kinds(kinds, categories, bool(settings and settings.fields))

    def sort(self, values: Floats) -> tuple[list[Part], Ints]:
        """As `Kinds.sort`."""
        table = Table(None, self.choice.fields.numeric, np.arange(len(values)), values)
        return self._kinds.sort([table] if len(values) else [])

    def numbers(self, records: Sequence[Mapping[str, object]]) -> tuple[Floats, Strays]:
        """The scored fields of flat records, for a source that cannot read them in bulk."""
        names, rows, strays = self.choice.numeric, [], {}
        for record in records:
            try:
                rows.append(
                    [c if type(c) is float else to_number(c) for c in map(record.get, names)]
                )
            except ValueError:
                strays[len(rows)] = next(name for name in names if is_stray(record.get(name)))
                rows.append([math.nan] * len(names))
        return np.array(rows, np.float64), strays

    def refusals(
        self, values: Floats, strays: Strays, records: Sequence[Record] = ()
    ) -> dict[int, Unusable]:
        """The rows that cannot be scored. With `records`, a reason says what else a row holds."""
        found = {row: not_a_number(name) for row, name in strays.items()}
        scored = listed(self.choice.fields.numeric, 4)
        for row in set(empty_rows(values).tolist()) - found.keys():
            reason = f"The record has no value for any scored field ({scored})."
            if records and (others := listed(self.choice.other_numbers(records[row]), 4)):
                reason += f" It has {others}; to score those too, list all in input.fields."
            found[row] = Unusable("empty", reason)
        return found

    def batch(
        self,
        values: Floats,
        positions: Ints,
        columns: Mapping[str, Column],
        indexes: Ints | None = None,
        times_s: Floats | None = None,
        keys: Column | None = None,
    ) -> Batch:
        """`columns` hold the choice's `labels`. `times_s` and `keys` are for those that travel
        beside the records, as Kafka's do."""
        choice = self.choice
        if choice.time is not None:
            times_s = self.times.read(columns[choice.time])
        categories = tuple([to_keys(columns[name]) for name in choice.categories])
        names = None if keys is None else to_keys(keys)
        if choice.key is not None:
            names = entities_of(columns, choice.key_fields)
        return Batch(values, positions, indexes, times_s, names, categories)

    def deliver(
        self, batch: Batch, parts: list[Part], columns: Mapping[str, Column], decoded: Decoded
    ) -> None:
        """Put the batch into `decoded`, with its extra field and the notices up to its end."""
        decoded.batch, batch.parts = batch, parts
        decoded.extra = columns[self.choice.extra] if self.choice.extra else None
        decoded.notices += self.changes.notices(batch)


def is_stray(cell: object) -> bool:
    return math.isnan(number_or_nan(cell)) and not is_missing(cell)


def not_a_number(name: str) -> Unusable:
    return Unusable("value", f"The field {listed([name])} is not a number.")


def empty_rows(values: Floats) -> Ints:
    doubtful = np.flatnonzero(np.isnan(values[:, 0]))
    return doubtful[np.isnan(values[doubtful]).all(axis=1)] if len(doubtful) else doubtful
