"""What the JSON formats share: limits, reasons, and the ways in which a message holds points."""

import codecs
from collections.abc import Callable, Iterator
from functools import cache
from itertools import chain, repeat
from operator import is_
from typing import Any, ClassVar

import msgspec
import numpy as np

from streamdet.core.records import Ints
from streamdet.ingest.agents.labels import within_limits
from streamdet.ingest.agents.parser import Collector, Parser, check_points
from streamdet.ingest.refusals import MAX_DEPTH, MAX_MESSAGE_VALUES, Unusable, too_deep

MISFITS = (ValueError, RecursionError)
"""msgspec's errors are ValueErrors, as is that for text which is not UTF-8."""
NULL = msgspec.Raw(b"null")

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_RAW = msgspec.json.Decoder(msgspec.Raw)
_LABELS = msgspec.json.Decoder(dict[str, str | int | float | bool | None] | None)


@cache
def _several_decoder(point: Any) -> msgspec.json.Decoder[Any]:
    """For an array of such points, or Telegraf's batch."""
    batch = msgspec.defstruct("Batch", [("metrics", list[point])])
    return msgspec.json.Decoder(list[point] | batch)


def _listed(several: Any) -> list[Any]:
    points: list[Any] = several if isinstance(several, list) else several.metrics
    return points


class JsonPoints(Parser):
    """A format in which a point is one object."""

    decoder: ClassVar[msgspec.json.Decoder[Any]]
    misfit: ClassVar[str]

    def add(self, point: Any, index: int, out: Collector) -> int:
        """Gives the number of indexes that the point takes. Raises Unusable to reject it."""
        raise NotImplementedError

    def read(self, value: bytes, out: Collector) -> None:
        value = checked(value)
        try:
            points = [self.decoder.decode(value)]
        except MISFITS:
            points = decode_each(self.decoder.decode, items(value), None)
            if not points:
                out.without_points += 1
            elif not any(points):
                raise not_json(value) or Unusable("shape", self.misfit) from None
        index = 0
        for point in points:
            try:
                if point is None:
                    raise Unusable("shape", self.misfit)
                index += self.add(point, index, out)
            except Unusable as why:
                out.reject(index, why)
                index += 1

    def decode_all[Item](self, values: list[bytes], blank: Item) -> tuple[list[Item], Ints]:
        """The points, and each one's message. One that is not plain points gives `blank`."""
        if max(map(len, values)) > 2 * MAX_DEPTH:
            values = [b"" if _is_too_deep(value) else value for value in values]
        points = decode_each(self.decoder.decode, values, blank)
        if not any(map(is_, points, repeat(blank))):
            return points, np.arange(len(values))
        groups = [
            (self._several(value) or [blank]) if point is blank else [point]
            for point, value in zip(points, values, strict=True)
        ]
        return [*chain.from_iterable(groups)], np.repeat(
            np.arange(len(values)), [*map(len, groups)]
        )

    def _several(self, value: bytes) -> list[Any]:
        point: Any = self.decoder.type
        try:
            points = _listed(_several_decoder(point).decode(value))
        except MISFITS:
            return []
        return points if len(points) <= MAX_MESSAGE_VALUES else []


def decode_each[Item](decode: Callable[[Any], Item], texts: list[Any], blank: Item) -> list[Item]:
    results: list[Item] = []
    decoded: Iterator[Item] = map(decode, texts)
    while True:
        try:
            results.extend(decoded)  # What came before an error stays, and the map goes on.
        except MISFITS:
            results.append(blank)
        else:
            return results


def checked(value: bytes) -> bytes:
    """msgspec would recurse until Python's stack runs out, which depends on the caller."""
    if _is_too_deep(value):
        raise too_deep()
    return value.removeprefix(codecs.BOM_UTF8)


def items(value: bytes) -> list[Any]:
    """The texts in an array, in Telegraf's batch or on the message's lines; else the message."""
    try:
        texts = _listed(_several_decoder(msgspec.Raw).decode(value))
    except MISFITS:
        return documents(value)
    check_points(len(texts))
    return texts


def documents(value: bytes) -> list[bytes]:
    if not not_json(value):
        return [value]
    check_points(value.count(b"\n"))
    return [line for line in value.split(b"\n") if line.strip()] or [value]


def not_json(value: bytes) -> Unusable | None:
    try:
        _RAW.decode(value)
    except MISFITS:
        return Unusable("malformed", "The message is not valid JSON.")
    return None


def parse_labels(text: bytes) -> dict[str, str]:
    """An empty label is the same as none, to Prometheus and in line protocol."""
    try:
        labels = _LABELS.decode(text) or {}
    except MISFITS:
        raise Unusable("shape", "The point's labels are not an object of texts.") from None
    return within_limits(
        {
            name: label if isinstance(label, str) else msgspec.json.encode(label).decode()
            for name, label in labels.items()
            if label not in ("", None) and name != "__name__"
        }
    )


def _is_too_deep(value: bytes) -> bool:
    if len(value) <= 2 * MAX_DEPTH or value.count(b"{") + value.count(b"[") <= MAX_DEPTH:
        return False
    unescaped = value.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(unescaped.translate(None, _NOT_STRUCTURE), np.uint8)
    is_quote = marks == ord('"')
    brackets = marks[~(np.logical_xor.accumulate(is_quote) | is_quote)]
    steps = np.where(brackets | 0x20 == ord("{"), np.int8(1), np.int8(-1))  # [ becomes {
    return bool(np.cumsum(steps, dtype=np.int32).max(initial=0) > MAX_DEPTH)
