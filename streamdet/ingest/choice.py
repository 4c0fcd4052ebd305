"""Chooses the fields to score from the opening records of a partition or a file."""

import difflib
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import accumulate

import msgspec
import numpy as np

from streamdet.config.input import MAX_FIELDS, InputSettings
from streamdet.core.records import Fields, Ints
from streamdet.errors import UsageError
from streamdet.ingest.bookkeeping import (
    TEXT,
    TOTAL,
    WRAPPER,
    Course,
    is_switch,
    needs_steps,
    why_left_out,
)
from streamdet.ingest.refusals import listed
from streamdet.ingest.shapes import WRAPPER_PREFIXES
from streamdet.ingest.values import to_key, to_times

OPENING_RECORDS = 64
LONGEST_OPENING = 16_384
_RETURNS = 32
"""Records of an entity seen before, which it takes to tell a total from a measurement."""
_MOST_SPELLING_CHECKS = 8
Row = Mapping[str, object]


class Choice(msgspec.Struct, frozen=True):
    """What to read from each record. Names other than `fields` are spelled as the records do."""

    fields: Fields
    numeric: tuple[str, ...]
    categories: tuple[str, ...]
    key: str | None
    time: str | None
    extra: str | None
    left_out: dict[str, str]
    """Why each other field is not scored."""
    notices: tuple[str, ...]
    """Sentences to log: the description, then any doubts about the settings."""
    switches: tuple[str, ...] = ()
    """The numeric fields that hold words such as yes and off."""

    @property
    def description(self) -> list[str]:
        return _describe(self.fields, self.left_out)


def choose_fields(
    rows: Sequence[Row],
    settings: InputSettings,
    *,
    extra: str | None = None,
    fields: Fields | None = None,
    table: bool = False,
    wrapper: Collection[str] = (),
    message_keys: Sequence[object] | None = None,
) -> Choice:
    """Apply the settings to flat opening rows. Raises UsageError where they cannot be right.

    `extra` is a field to read but not score, `fields` a choice made before, and `wrapper` the
    cells that only describe records. In a `table`, a column that is absent now always will be.
    Rows past the first OPENING_RECORDS only show how each entity's values move.
    """
    longer, rows = rows, rows[:OPENING_RECORDS]
    names = _Names(rows, table)
    key = names.one("input.key", None if settings.key == "kafka" else settings.key)
    time = names.one("input.time", None if settings.time in ("kafka", "none") else settings.time)
    extra = names.one("the label", extra)
    if time and np.isnan(to_times(names.cells[time])).all():
        raise UsageError(
            f"The field {listed([time])} holds no ISO 8601 date or epoch number in the opening "
            "records; set input.time to another field, or to none."
        )
    categories = names.many("input.categories", (fields or settings).categories)
    taken = dict.fromkeys(wrapper, WRAPPER)
    taken |= dict.fromkeys(names.ignored(settings.ignore), "ignored by the settings")
    taken |= {name: why for name, why in _roles(key, time, extra) if name}
    wanted = fields.numeric if fields else settings.fields
    if wanted is None:
        keys = [row.get(key) for row in longer] if key else message_keys
        entities = _entity_numbers(keys) if keys else None

        def judged(name: str, cells: list[object]) -> str | None:
            course = None
            if entities is not None:
                course = Course([row.get(name) for row in longer[: len(entities)]], entities)
            why = why_left_out(name, cells, len(rows), course)
            return None if settings.is_counter(name) and why != TEXT else why

        reasons = {
            name: taken.get(name) or judged(name, cells)
            for name, cells in names.cells.items()
            if name not in categories
        }
        left_out = {name: why for name, why in reasons.items() if why}
        numeric = {name: name for name in _in_order(reasons.keys() - left_out.keys(), rows)}
    else:
        numeric = names.many("input.fields", wanted)
        numeric = {source: name for source, name in numeric.items() if source not in categories}
        others = [name for name in names.cells if name not in numeric and name not in categories]
        left_out = {name: taken.get(name, "not in input.fields") for name in others}
    _require_numbers(numeric, left_out)
    chosen = fields or Fields(tuple(numeric.values()), tuple(categories.values()))
    notices = (*_describe(chosen, left_out), *names.notices)
    switches = tuple(name for name in numeric if is_switch(names.cells.get(name, ())))
    return Choice(
        chosen, tuple(numeric), tuple(categories), key, time, extra, left_out, notices, switches
    )


def awaited_entity(row: Row, settings: InputSettings, message_key: object = None) -> str | None:
    """The row's entity, if its later records are needed to judge one of the row's fields."""
    if settings.key is None or settings.fields is not None:
        return None
    doubtful = [name for name, cell in row.items() if needs_steps(name, cell)]
    if not doubtful:
        return None
    names = _Names([row], table=False)
    named = (settings.key, settings.time or "", *settings.ignore, *settings.categories)
    settled = {field for name in named for field in names.find(name)}
    if all(name in settled or settings.is_counter(name) for name in doubtful):
        return None
    if settings.key == "kafka":
        return to_key(message_key)
    return next((to_key(row[field]) for field in names.find(settings.key)), None)


def is_long_enough(records: int, awaited: Sequence[str]) -> bool:
    """Whether an opening can settle the fields, given its rows' `awaited_entity`."""
    is_stray = len(awaited) < records / 10
    have_returned = len(awaited) - len(set(awaited)) >= _RETURNS
    return records >= (OPENING_RECORDS if is_stray or have_returned else LONGEST_OPENING)


def _entity_numbers(keys: Sequence[object]) -> Ints:
    """Each row's entity, up to the row at which enough of them have returned."""
    known: dict[str | None, int] = {}
    numbers: list[int] = []
    for key in keys[:LONGEST_OPENING]:
        numbers.append(known.setdefault(to_key(key), len(known)))
        if len(numbers) >= max(OPENING_RECORDS, len(known) + _RETURNS):
            break
    return np.array(numbers, np.int64)


def _roles(key: str | None, time: str | None, extra: str | None) -> list[tuple[str | None, str]]:
    return [(key, "the key"), (time, "the event time"), (extra, "the label")]


class _Names:
    """Matches names from the settings to the opening records' fields."""

    def __init__(self, rows: Sequence[Row], table: bool) -> None:
        self.cells: dict[str, list[object]] = {}
        for row in rows:
            for name, cell in row.items():
                self.cells.setdefault(name, []).append(cell)
        self.notices: list[str] = []
        self._table = table

    def find(self, name: str) -> list[str]:
        """The field of this name, or all the fields inside it."""
        if name in self.cells:
            return [name]
        spellings = [name, *(name[len(p) :] for p in WRAPPER_PREFIXES if name.startswith(p))]
        for spelling in spellings:
            if spelling in self.cells:
                return [spelling]
            if found := self._by_folded_path.get(spelling.casefold()):
                return found
        return []

    @cached_property
    def _by_folded_path(self) -> dict[str, list[str]]:
        """The fields at or below each path, whatever its letter case."""
        inside = defaultdict(list)
        for field in self.cells:
            for path in accumulate(field.casefold().split("."), "{}.{}".format):
                inside[path].append(field)
        return inside

    def _absent(self, setting: str, name: str, near: Sequence[str]) -> UsageError:
        cure = f"did you mean {listed(near[:1])}?" if near else f"use {listed([*self.cells])}."
        return UsageError(f"No opening record has the field {name!r} ({setting}); {cure}")

    def _near(self, name: str) -> list[str]:
        ending = [field for field in self.cells if field.endswith(f".{name}")]
        return ending or difflib.get_close_matches(name, self.cells, cutoff=0.75)

    def one(self, setting: str, name: str | None) -> str | None:
        if name is None:
            return None
        found = self.find(name)
        if len(found) != 1:
            raise self._absent(setting, name, found or self._near(name))
        return found[0]

    def many(self, setting: str, wanted: Sequence[str]) -> dict[str, str]:
        """Each field's name in the records, and the name to show for it."""
        chosen: dict[str, str] = {}
        unseen: list[str] = []
        for name in wanted:
            found = self.find(name)
            if not found:
                # A rare field may be listed for the very reason that the opening lacks it.
                near = self._near(name) if len(unseen) < _MOST_SPELLING_CHECKS else []
                near = [n for n in near if n not in wanted and _stem(n) != _stem(name)]
                if near or self._table:
                    raise self._absent(setting, name, near)
                unseen.append(name)
            if len(found) == 1 and name.endswith(found[0]):
                chosen[found[0]] = name
            else:
                chosen |= {field: field for field in found or [name]}
        if unseen and len(unseen) == len(wanted):
            raise self._absent(setting, unseen[0], [])
        if unseen:
            self.notices.append(f"No opening record has {listed(unseen)}, named in {setting}.")
        return chosen

    def ignored(self, wanted: Iterable[str]) -> list[str]:
        fields = []
        for name in wanted:
            found = self.find(name)
            if not found and self._table:
                raise self._absent("input.ignore", name, self._near(name))
            if not found:
                self.notices.append(f"No opening record has {name!r}, named in input.ignore.")
            fields += found
        return fields


def _stem(name: str) -> str:
    return re.sub(r"\d+", "", name)


def _in_order(chosen: set[str], rows: Sequence[Row]) -> list[str]:
    """The fields in the order of the fullest, commonest record, whichever record came first."""
    shapes = Counter(tuple(name for name in row if name in chosen) for row in rows)
    order: list[str] = []
    for shape in sorted(shapes, key=lambda shape: (-len(shape), -shapes[shape])):
        known = set(order)
        after: dict[str | None, list[str]] = defaultdict(list)
        previous = None
        for name in shape:
            if name in known:
                previous = name
            else:
                after[previous].append(name)
        merged = [name for old in order for name in (old, *after.get(old, ()))]
        order = after[None] + merged if previous else merged + after[None]
    return order


def _require_numbers(numeric: Collection[str], left_out: dict[str, str]) -> None:
    if not numeric:
        raise UsageError(
            f"The opening records have no measurement to score ({_grouped(left_out)}); "
            f"name the numeric fields in input.fields. {counter_advice(left_out)}".rstrip()
        )
    if len(numeric) > MAX_FIELDS:
        raise UsageError(
            f"The opening records have {len(numeric):,} numeric fields, over the limit of "
            f"{MAX_FIELDS:,}; name those to score in input.fields."
        )


def by_reason(left_out: dict[str, str]) -> dict[str, list[str]]:
    names = defaultdict(list)
    for name, why in left_out.items():
        names[why].append(name)
    return names


def counter_advice(left_out: dict[str, str]) -> str:
    """How to score the running totals, or nothing if there are none."""
    totals = by_reason(left_out).get(TOTAL)
    if not totals:
        return ""
    name = listed(totals) if len(totals) == 1 else "FIELD"
    return f"Set detector.rules.{name}.counter to true to score a running total's rate."


def _grouped(left_out: dict[str, str]) -> str:
    return "; ".join(f"{listed(names)}: {why}" for why, names in by_reason(left_out).items())


def _describe(fields: Fields, left_out: dict[str, str]) -> list[str]:
    count = len(fields.numeric)
    notices = [f"Scoring {count:,} field{'s' * (count != 1)}: {listed(fields.numeric, 48)}."]
    if fields.categories:
        notices.append(f"Scoring by rarity: {listed(fields.categories)}.")
    if left_out:
        notices.append(f"Left out {_grouped(left_out)}. {counter_advice(left_out)}".rstrip())
    return notices
