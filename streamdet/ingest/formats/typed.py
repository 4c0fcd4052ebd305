"""The quick path: messages of the usual shape are parsed straight into typed structs.

The layout becomes a msgspec type that holds only the chosen fields. Each message is parsed by
itself, which is no slower than parsing them joined, and lets no message complete its neighbour.
A message with a member that is not `Known` is pointed out, and parsed again by a looser type.
Whatever fits neither is left for the general path, which alone rejects.
"""

import math
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from enum import Enum
from functools import partial
from itertools import chain, starmap
from operator import attrgetter
from typing import Any, Literal, cast

import msgspec
import numpy as np
from msgspec.structs import astuple

from streamdet.core.records import Bools, Floats
from streamdet.ingest.batch import empty_rows
from streamdet.ingest.layout import Layout, Rows, spread
from streamdet.ingest.members import Known
from streamdet.ingest.shapes import DELETED, Path
from streamdet.ingest.values import TRUTH_WORDS, scaled_amount

MISFITS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError, struct.error)
Tree = dict[Any, Any]
Repair = Callable[[int, Exception], Any]
"""What to take for the item at a place, where reading it has raised an error."""


class _Word(Enum):
    def __float__(self) -> float:
        return TRUTH_WORDS[self._value_.lower()]


_SPELLINGS = {case(word) for word in TRUTH_WORDS for case in (str.lower, str.upper, str.title)}
_SWITCH: Any = cast(Any, _Word)("Switch", {word: word for word in sorted(_SPELLINGS)})
"""Only for fields that hold such words, since a member of this type takes no number as text."""


class _Scaled(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """Debezium's decimal of variable scale. `value` becomes the amount."""

    scale: Any
    value: Any

    def __post_init__(self) -> None:
        self.value = scaled_amount({"scale": self.scale, "value": self.value})
        if self.value is None:
            raise ValueError("not a decimal")

    def __float__(self) -> float:
        return float(self.value)


_NOT_DELETED: Any = Literal["false", False] | None
"""A flattened deletion does not fit this, and so is left for the general path to skip."""


def attempt(results: Iterator[Any], repair: Repair) -> list[Any]:
    """Drain a `map` at C speed, putting a repair wherever its function fails."""
    done: list[Any] = []
    while True:
        try:
            done.extend(results)
        except MISFITS as error:
            done.append(repair(len(done), error))
        else:
            return done


class _Node:
    """One object or array of the record."""

    def __init__(self, tree: Tree, path: Path, template: Template, is_strict: bool) -> None:
        columns, width = template.columns, None if path else template.layout.width
        positional = isinstance(next(iter(tree)), int)
        known = {} if positional else template.known.get(path, {})
        steps: list[Any] = list(range(width or max(tree) + 1) if positional else known | tree)
        may_be_row = path in ((), ("payload",)) and not positional
        if may_be_row and DELETED in tree:
            raise ValueError("a deletion would be read like any other record")
        if may_be_row and not known:  # Otherwise it is known, or makes the message a stranger.
            steps.append(DELETED)
        leaves = [tree.get(step) for step in steps]
        scored = {
            n: columns[x] for n, x in enumerate(leaves) if isinstance(x, str) and x in columns
        }
        self._places, self._columns = _as_slice(list(scored)), _as_slice(list(scored.values()))
        # Any other member is packed as its truth, which is quicker than leaving it out.
        codes = "".join("d" if place in scored else "?7x" for place in range(len(steps)))
        self._pack = struct.Struct(codes).pack if scored else None
        self._labels: dict[str, str] = {}
        self.children: dict[str, _Node] = {}
        members: list[Any] = []
        for place, (step, leaf) in enumerate(zip(steps, leaves, strict=True)):
            slot = f"m{place}"
            unread = template.unread if known.get(step) or not is_strict else None
            member: tuple[Any, ...] = (slot, unread if leaf is None and known else Any, None)
            if may_be_row and step == DELETED and known.get(step, True):
                member = (slot, _NOT_DELETED, None)
            elif isinstance(leaf, dict):
                child = self.children[slot] = _Node(leaf, (*path, step), template, is_strict)
                member = (slot, child.type, child.blank)
            elif leaf in template.switches:
                member = (slot, float | bool | _SWITCH | None, math.nan)
            elif leaf in columns:
                member = (slot, float | bool | _Scaled | None, math.nan)
            elif leaf is not None:
                self._labels[leaf] = slot
            members.append(member)
        self.type: Any = msgspec.defstruct(
            "Record",
            [member[:2] for member in members] if width else members,
            rename=None if positional else {f"m{n}": step for n, step in enumerate(steps)},
            array_like=positional,
            forbid_unknown_fields=bool(width or (known and is_strict)),
            frozen=True,
            gc=False,
        )
        self.blank: Any = self.type(*(member[2] for member in members))

    def fill(self, values: Floats, nodes: Iterable[Any], again: Repair) -> None:
        """Put this node's own numbers into `values`. One that has a null is asked for again."""
        if pack := self._pack:

            def with_nulls(row: int, error: Exception) -> bytes:
                cells = astuple(again(row, error))
                return pack(*[math.nan if cell is None else cell for cell in cells])

            packed = b"".join(attempt(starmap(pack, map(astuple, nodes)), with_nulls))
            values[:, self._columns] = np.frombuffer(packed).reshape(len(values), -1)[
                :, self._places
            ]

    def read(self, nodes: list[Any], values: Floats, labels: dict[str, Sequence[object]]) -> None:
        """Fill in this node's columns of `values` and `labels`, and those of its children."""
        self.fill(values, nodes, lambda row, _: nodes[row])
        for name, slot in self._labels.items():
            labels[name] = list(map(attrgetter(slot), nodes))
        for slot, child in self.children.items():
            child.read(list(map(attrgetter(slot), nodes)), values, labels)


def _may_be_deleted(node: Any) -> bool:
    if isinstance(node, list):
        return any(isinstance(item, dict) and DELETED in item for item in node)
    if not isinstance(node, dict):
        return False
    inner = node.get("payload")
    return DELETED in node or _may_be_deleted(inner if isinstance(inner, list) else [inner])


def _as_slice(places: list[int]) -> slice | list[int]:
    first = places[0] if places else 0
    run = places == list(range(first, first + len(places)))
    return slice(first, first + len(places)) if run else places


def _tree(paths: dict[str, Path]) -> Tree:
    """Nested steps, with field names at the leaves. Raises ValueError if two paths clash."""
    root: Tree = {}
    for name, path in paths.items():
        node: Any = root
        for depth, step in enumerate(path, 1):
            if not isinstance(node, dict) or type(next(iter(node), step)) is not type(step):
                raise ValueError("a path leads through both an object and something else")
            node = node.setdefault(step, name if depth == len(path) else {})
        if node is not name:
            raise ValueError("a path ends inside another")
    return root


class Template:
    """The type of a usual message. Raises ValueError for a layout that no struct can express.

    `unread` is the type of the known members that hold no chosen field.
    """

    def __init__(self, layout: Layout, known: Known, unread: Any) -> None:
        self.layout, self.known, self.unread = layout, known, unread
        self.columns = {name: column for column, name in enumerate(layout.choice.numeric)}
        self.switches = self.columns.keys() & layout.choice.switches
        if not layout.paths or self.columns.keys() & layout.choice.labels:
            raise ValueError("a field has two roles, or no path")
        if layout.width and any(not isinstance(path[0], int) for path in layout.paths.values()):
            raise ValueError("a wrapped array's length would go unchecked")
        self._root, loose = (
            _Node(_tree(layout.paths), (), self, strict) for strict in (True, False)
        )
        holders = {path[:-1] for path in layout.paths.values()}
        self.is_plain = layout.route is None and len(holders) == 1 and not layout.choice.labels
        self.type, self.blank = self._routed(self._root)
        """The blank stands in for a message that does not fit."""
        self.loose_type = self._routed(loose)[0]

    def _routed(self, root: _Node) -> tuple[Any, Any]:
        if self.layout.route is None:
            return root.type, root.blank
        kind: Any = list[root.type]  # type: ignore[name-defined]
        blank: Any = []
        for step in reversed(self.layout.route):
            kind = msgspec.defstruct("List", [("inner", kind)], rename={"inner": str(step)})
            blank = kind(blank)
        return kind, blank

    def convert(
        self, documents: Sequence[Any], strangers: list[int]
    ) -> tuple[Rows | None, list[int]]:
        """`read`, for messages that are already plain objects."""

        def loosely(place: int, _: Exception) -> Any:
            if _may_be_deleted(documents[place]):
                return self.blank
            with suppress(*MISFITS):
                parsed = msgspec.convert(documents[place], self.loose_type, strict=False)
                strangers.append(place)
                return parsed
            return self.blank

        convert = partial(msgspec.convert, type=self.type, strict=False)
        return self.read(attempt(map(convert, documents), loosely))

    def stream(
        self, parsed: Iterable[Any], count: int, again: Repair
    ) -> tuple[Rows | None, list[int]]:
        """`read`, if `is_plain`. Each struct is freed as soon as it is packed, which is quicker."""
        node, slots = self._root, []
        while node.children:
            ((slot, node),) = node.children.items()
            slots.append(slot)
        values = np.empty((count, len(self.columns)))
        if slots:
            inner = attrgetter(".".join(slots))
            node.fill(values, map(inner, parsed), lambda row, error: inner(again(row, error)))
        else:
            node.fill(values, parsed, again)
        return without_empty(Rows(values, np.arange(count), None, {}), np.zeros(count, np.bool_))

    def read(self, parsed: list[Any]) -> tuple[Rows | None, list[int]]:
        """The rows of the messages that fitted, and the places of those that did not."""
        layout = self.layout
        left = np.zeros(len(parsed), np.bool_)
        records, messages, indexes = parsed, np.arange(len(parsed)), None
        if layout.route is not None:
            for _ in layout.route:
                parsed = list(map(attrgetter("inner"), parsed))
            parsed = [inner if len(inner) <= layout.most_records else [] for inner in parsed]
            counts = np.fromiter(map(len, parsed), np.int64, len(parsed))
            records, left = list(chain.from_iterable(parsed)), counts == 0
            messages, indexes = spread(counts)
        if not records:
            return None, list(range(len(parsed)))
        values = np.empty((len(records), len(layout.choice.numeric)))
        labels: dict[str, Sequence[object]] = {}
        self._root.read(records, values, labels)
        return without_empty(Rows(values, messages, indexes, labels), left)


def template_of(layout: Layout, known: Known, unread: Any) -> Template | None:
    try:
        return Template(layout, known, unread)
    except ValueError, TypeError:
        return None


def without_empty(rows: Rows, left: Bools) -> tuple[Rows, list[int]]:
    """Leave out the messages marked in `left`, and those with a record that has no value."""
    left[rows.messages[empty_rows(rows.values)]] = True
    places: list[int] = np.flatnonzero(left).tolist()
    return (rows.take(np.flatnonzero(~left[rows.messages])) if places else rows), places
