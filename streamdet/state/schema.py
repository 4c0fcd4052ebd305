"""Stored rows say which arrays they hold, so that any release and any fields can read them."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from streamdet.detection.runtime.arrays import Integers, Table
from streamdet.detection.runtime.declarations import Kind, Member
from streamdet.detection.runtime.layout import Shape, offset_of, row_dtype
from streamdet.errors import SnapshotError


class Array(NamedTuple):
    name: str
    dtype: Literal["<i8", "<u8", "<f8", "<f4"]
    axes: tuple[int | str, ...]


def schema_of(members: Mapping[str, Member]) -> list[Array]:
    kept = (item for item in members.items() if item[1].kind != Kind.DERIVED or not item[1].axes)
    return [Array(name, member.dtype.str, member.axes) for name, member in kept]  # type: ignore[arg-type]


def damaged(cause: str) -> SnapshotError:
    return SnapshotError(f"The saved state is damaged, although its checksum matches: {cause}.")


def required_part(parts: Mapping[str, bytes], name: str) -> bytes:
    if name not in parts:
        raise SnapshotError(f"The saved state is incomplete: its part {name} is missing.")
    return parts[name]


def stored_bytes(rows: Table, whole: int) -> Integers:
    """How much of each row is stored. Before its first window, a model ends with its sample."""
    if "sample" not in (rows.dtype.names or ()):
        return np.full(len(rows), whole)
    sampled = offset_of(rows.dtype, "sample") + rows["in_window"] * rows["sample"][0, 0].nbytes
    return np.where(rows["windows"] > 0, whole, sampled)


class Reader:
    """Reads rows of a saved schema and shape as today's members in the wanted shape.

    Arrays are matched by name, and their places by the axes' labels. What the saved rows lack gets
    its member's `fill`, and what is unknown is dropped. That serves a new stage, a new field and
    a dropped field alike.
    """

    def __init__(
        self, schema: Sequence[Array], saved: Shape, members: Mapping[str, Member], wanted: Shape
    ) -> None:
        try:
            self.saved_dtype = saved.dtype(schema)
        except KeyError, TypeError, ValueError:
            raise damaged("its schema describes no row") from None
        self._members = {array.name: members[array.name] for array in schema_of(members)}
        self.dtype = row_dtype(self._members, wanted)
        self._lengths = wanted.lengths
        self._sources = {
            name: None if saved == wanted else _sources(axes, saved, wanted)
            for name, _, axes in schema
            if name in self._members
        }
        if changed := [
            a.name for a in schema if a.name in members and a.axes != members[a.name].axes
        ]:
            raise damaged(f"{changed[0]} has other axes")
        if "sample" in members and not {"sample", "windows", "in_window"} <= self._sources.keys():
            raise damaged("its schema lacks the window")

    def unpack(self, bodies: Sequence[bytes | memoryview]) -> Table:
        """The rows as they were saved."""
        whole, sizes = self.saved_dtype.itemsize, np.array([len(body) for body in bodies])
        if sizes.max() > whole or whole > 2**30:
            raise damaged("a model has the wrong length")
        saved = np.zeros(len(bodies), self.saved_dtype)
        for row, body in zip(saved.view(np.uint8).reshape(len(bodies), -1), bodies, strict=True):
            row[: len(body)] = np.frombuffer(body, np.uint8)
        if (sizes != stored_bytes(saved, whole)).any():
            raise damaged("a model has the wrong length")
        return saved

    def convert(self, saved: Table) -> Table:
        """Raises SnapshotError for a value outside its member's limits."""
        rows = np.zeros(len(saved), self.dtype)
        for name, member in self._members.items():
            if name not in self._sources:
                rows[name] = member.fill
                continue
            values = saved[name]
            if (sources := self._sources[name]) is not None and values.size:
                values = np.where(
                    sources < 0, member.fill, values.reshape(len(rows), -1)[:, sources]
                )
            if values.size and not self._is_valid(member, values):
                raise damaged(f"a model's {name} is out of range")
            rows[name] = values if values.size else member.fill
        return rows

    def _is_valid(self, member: Member, values: Table) -> bool:
        low, high = member.bounds(self._lengths)
        if member.missing:
            return not ((values < np.float64(low)) | (values > np.float64(high))).any()
        return bool(low <= values.min().item() and values.max().item() <= high)


def _sources(axes: Sequence[int | str], saved: Shape, wanted: Shape) -> Integers | None:
    """Where each wanted place lies in the flattened saved array, or -1; None if nothing moves."""
    if all(isinstance(axis, int) for axis in axes):
        return None
    places = []
    for axis in axes:
        old, new = (
            range(axis) if isinstance(axis, int) else s.labels[axis] for s in (saved, wanted)
        )
        known = {label: place for place, label in enumerate(old)}
        places.append((np.array([known.get(label, -1) for label in new], np.int64), len(old)))
    if tuple(axes) == ("columns", "run"):  # a place in a run is another column
        (columns, _), (run, old_run) = places
        partners = np.arange(len(columns))[:, None] // len(run) * len(run) + np.arange(len(run))
        old_partners = np.append(columns, np.full(len(run), -1))[partners]
        together = (columns[:, None] >= 0) & (
            old_partners // old_run == columns[:, None] // old_run
        )
        return np.where(together, columns[:, None] * old_run + old_partners % old_run, -1)
    sources = np.zeros((), np.int64)
    for along, length in places:
        outer = sources[..., None]
        sources = np.where((outer < 0) | (along < 0), -1, outer * length + along)
    return sources
