"""Sorts records into kinds by the fields that they have.

One model of all fields would learn next to nothing of a rare kind's, so each kind has its own. A
record joins the first kind that has all of its fields. Failing that, a kind that is like it gains
the others, or else it starts a kind. The result never depends on where batches are cut.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamdet.core.records import Bools, Fields, Floats, Ints, Kind, Part
from streamdet.ingest.refusals import Unusable

MAX_KINDS, MAX_KIND_CHANGES = 256, 1024
TOO_MANY_KINDS = Unusable(
    "limit",
    f"The record is of a new kind, and the partition has reached the limit of {MAX_KINDS} kinds, "
    f"or of {MAX_KIND_CHANGES:,} changes to them.",
)
_NO_ROWS = np.empty(0, np.int64)
_MOST_REMEMBERED = 4096


class Table(NamedTuple):
    """Some of a batch's records, with the same columns. NaN is a field that a record lacks."""

    measurement: str | None
    names: tuple[str, ...]
    rows: Ints
    values: Floats

    def take(self, picked: Bools | Ints | slice) -> Table:
        return self._replace(rows=self.rows[picked], values=self.values[picked])


class KnownKinds(msgspec.Struct):
    kinds: list[Kind] = []
    changes: int = 0

    def is_sound(self) -> bool:
        return all(
            kind.number == number and len({*kind.fields.numeric}) == len(kind.fields.numeric)
            for number, kind in enumerate(self.kinds)
        )


def are_alike(ours: Collection[str], theirs: Iterable[str]) -> bool:
    """Whether most of the shorter one's fields are shared. A battery level alone is not enough."""
    others = set(theirs)
    return 2 * len(others.intersection(ours)) > min(len(ours), len(others))


def group_fields(names: Sequence[str], shapes: Iterable[frozenset[str]]) -> list[tuple[str, ...]]:
    """The fields of each kind among the opening records, which have these sets of fields."""
    groups: list[set[str]] = []
    for shape in filter(None, dict.fromkeys(shapes)):
        group = set(shape)
        while not any(group <= other for other in groups):
            if not (alike := [other for other in groups if are_alike(group, other)]):
                groups.append(group)
            else:
                groups = [other for other in groups if other not in alike]
                group = group.union(*alike)
    groups = groups or [set()]
    groups[0] |= set(names).difference(*groups)
    return [tuple(name for name in names if name in group) for group in groups]


class Kinds:
    """With `stays_together`, as when the settings list the fields, no new kind starts."""

    def __init__(
        self, known: KnownKinds, categories: tuple[str, ...] = (), stays_together: bool = False
    ) -> None:
        self.known = known
        self._categories, self._stays_together = categories, stays_together
        self._members: dict[tuple[str | None, tuple[str, ...]], tuple[Ints, NDArray[np.float32]]]
        self._members = {}

    def sort(self, tables: Sequence[Table]) -> tuple[list[Part], Ints]:
        """The parts, and the rows that no kind can take. The parts count rows without those."""
        parts: list[Part] = []
        lost = [_NO_ROWS]
        while tables:
            found = [self._match(table) for table in tables]
            misfits = [
                (table.rows[fits.argmin()], place)
                for place, (table, (_, fits)) in enumerate(zip(tables, found, strict=True))
                if not fits.all() and self._may_change()
            ]
            end, place = min(misfits, default=(2**62, 0))
            cuts = [int(table.rows.searchsorted(end)) for table in tables]
            pieces = defaultdict(list)
            for table, (numbers, _), cut in zip(tables, found, cuts, strict=True):
                for number, piece in _by_number(table.take(slice(cut)), numbers[:cut]):
                    pieces[number].append(piece)
            lost += (piece.rows for piece in pieces.pop(-1, ()))
            parts += (_joined(self.known.kinds[n], pieces[n]) for n in sorted(pieces))
            if misfits:
                self._make_room(tables[place], cuts[place])
            rest = zip(tables, cuts, strict=True)
            tables = [table.take(slice(cut, None)) for table, cut in rest if cut < len(table.rows)]
        if len(rejected := np.sort(np.concatenate(lost))):
            for part in parts:
                part.rows = part.rows - rejected.searchsorted(part.rows)
        return parts, rejected

    def _may_change(self) -> bool:
        return len(self.known.kinds) < MAX_KINDS and self.known.changes < MAX_KIND_CHANGES

    def _match(self, table: Table) -> tuple[Ints, Bools]:
        """Each row's kind with the most of its fields, or -1, and whether that has them all."""
        numbers, members = self._members_of(table)
        count = len(table.rows)
        if not len(numbers):
            return np.full(count, -1), np.zeros(count, np.bool_)
        if members[:, 0].all():
            return np.full(count, numbers[0]), np.ones(count, np.bool_)
        present = ~np.isnan(table.values)
        shared = present.astype(np.float32) @ members
        most = shared.max(axis=1)
        return np.where(most > 0, numbers[shared.argmax(axis=1)], -1), most == present.sum(axis=1)

    def _members_of(self, table: Table) -> tuple[Ints, NDArray[np.float32]]:
        """The kinds that have any of the table's columns, and (columns, kinds) of which."""
        if (found := self._members.get(key := (table.measurement, table.names))) is None:
            columns = {
                kind.number: [name in fields for name in table.names]
                for kind in self.known.kinds
                if kind.measurement == table.measurement
                and not (fields := set(kind.fields.numeric)).isdisjoint(table.names)
            }
            if len(self._members) >= _MOST_REMEMBERED:
                self._members.clear()
            members = np.array([*columns.values()], np.float32).T
            found = self._members[key] = np.array([*columns], np.int64), members
        return found

    def _make_room(self, table: Table, row: int) -> None:
        kinds = self.known.kinds
        names = [n for n, v in zip(table.names, table.values[row], strict=True) if not np.isnan(v)]
        related = [kind for kind in kinds if kind.measurement == table.measurement]
        if not self._stays_together:
            related = [kind for kind in related if are_alike(names, kind.fields.numeric)]
        if related:
            kind = max(related, key=lambda kind: len({*names}.intersection(kind.fields.numeric)))
            wider = tuple(dict.fromkeys((*kind.fields.numeric, *names)))
            kinds[kind.number] = Kind(
                kind.number, Fields(wider, self._categories), kind.measurement
            )
        else:
            fields = Fields(tuple(names), self._categories)
            kinds.append(Kind(len(kinds), fields, table.measurement))
        self.known.changes += 1
        self._members.clear()


def _by_number(table: Table, numbers: Ints) -> list[tuple[int, Table]]:
    if len(numbers) and (numbers == numbers[0]).all():
        return [(int(numbers[0]), table)]
    return [(number, table.take(numbers == number)) for number in np.unique(numbers).tolist()]


def _joined(kind: Kind, tables: list[Table]) -> Part:
    columns = [in_columns(table.values, table.names, kind.fields.numeric) for table in tables]
    if len(tables) == 1:
        return Part(kind, tables[0].rows, columns[0])
    rows = np.concatenate([table.rows for table in tables])
    order = np.argsort(rows)
    return Part(kind, rows[order], np.concatenate(columns)[order])


def in_columns(values: Floats, names: tuple[str, ...], wanted: tuple[str, ...]) -> Floats:
    """The `wanted` columns, with NaN for those that `names` lack."""
    if names == wanted:
        return values
    places = {name: place for place, name in enumerate(names)}
    columns = np.array([places.get(name, -1) for name in wanted])
    taken = values.take(columns, axis=1)
    taken[:, columns < 0] = np.nan
    return taken
