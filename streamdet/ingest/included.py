"""The fields of `output.include`. They are read only for alerts, by parsing the message again.

So they have no part in the choice of fields or in the stored state, and cost other records nothing.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, reduce
from operator import getitem
from typing import Any

import msgspec
import numpy as np

from streamdet.config.job import MAX_INCLUDED_CHARS
from streamdet.core.records import Batch, Copy, Ints, Messages
from streamdet.core.wording import listed, nearest
from streamdet.errors import StreamdetError
from streamdet.ingest.batch import Decoded
from streamdet.ingest.choice import OPENING_RECORDS
from streamdet.ingest.formats.readers import Reader
from streamdet.ingest.refusals import RegistryUnavailable, Unusable
from streamdet.ingest.shapes import positional_names, read_record, unwrap
from streamdet.ingest.values import Days, scaled_amount

_ABSENT = object()
_ENCODER = msgspec.json.Encoder(
    enc_hook=lambda cell: int(cell) if isinstance(cell, Days) else str(cell),
    decimal_format="number",
)
_DECODER = msgspec.json.Decoder(float_hook=float)


def copy_fields(names: Iterable[str], *holders: object) -> Copy:
    """Each name's value in the first holder that has it. A name that none has is left out."""
    copy = {}
    for name in names:
        for holder in holders:
            if (value := _find(holder, name)) is not _ABSENT:
                copy[name] = _bounded(value)
                break
    return copy


def suggestion(name: str, known: Collection[str]) -> str | None:
    """The field that may have been meant."""
    return next((field for field in known if field.endswith(f".{name}")), nearest(name, known))


def _find(node: Any, path: str) -> Any:
    """A member's own name may hold dots, and its letter case counts only to tell two apart."""
    if isinstance(node, list):
        step, dot, rest = path.partition(".")
        if not (step.isdecimal() and int(step) < len(node)):
            return _ABSENT
        return _find(node[int(step)], rest) if dot else node[int(step)]
    if not isinstance(node, dict):
        return _ABSENT
    if path in node:
        return node[path]
    for fold in (str, str.casefold):
        wanted = fold(path)
        for member, value in node.items():
            if (step := fold(member)) == wanted:
                return value
            is_inside = wanted.startswith(f"{step}.")
            if is_inside and (found := _find(value, wanted[len(step) + 1 :])) is not _ABSENT:
                return found
    return _ABSENT


def _bounded(value: object) -> object:
    """As plain JSON, which Avro's and Parquet's bytes, dates and decimals are not."""
    if isinstance(value, dict) and (amount := scaled_amount(value)) is not None:
        value = amount
    if not isinstance(value, str):
        text = _ENCODER.encode(value).decode()
        is_whole = len(text) <= MAX_INCLUDED_CHARS or text.startswith('"')
        value = _DECODER.decode(text) if is_whole else text
    if isinstance(value, str) and len(value) > MAX_INCLUDED_CHARS:
        return f"{value[:MAX_INCLUDED_CHARS]}… [cut from {len(value)} characters]"
    return value


class Included:
    """Lets one partition's batches copy their records, and tells of names that these lack."""

    def __init__(self, names: Sequence[str], reader: Reader) -> None:
        self._names, self._reader = names, reader
        self._unseen = list(names)
        self._looked_at = 0
        self._known: dict[str, object] = {}

    def offer(self, messages: Messages, decoded: Decoded) -> None:
        """`decoded` is what became of `messages`."""
        if not (batch := decoded.batch):
            return
        items = _Items(self._reader, messages, batch)
        batch.copy = lambda rows: [self._copy(self._names, item) for item in items.at(rows)]
        if self._unseen:
            for item in items.at(np.arange(min(len(batch), OPENING_RECORDS - self._looked_at))):
                self._look_at(item)
                if not self._unseen:
                    break
            if self._looked_at == OPENING_RECORDS:
                decoded.notices += self.doubts()

    def doubts(self) -> list[str]:
        """A sentence for each name that no record so far has had. Each is given once."""
        sentences = []
        for name in self._unseen if self._looked_at else ():
            near = suggestion(name, self._known)
            ending = f"; did you mean {listed([near])}?" if near else "."
            sentences.append(
                f"No opening record has {listed([name])}, named in output.include{ending}"
            )
        self._unseen, self._known = [], {}
        return sentences

    def _look_at(self, item: Any) -> None:
        self._looked_at += 1
        found = self._copy(self._unseen, item)
        self._unseen = [name for name in self._unseen if name not in found]
        with suppress(Unusable):
            if self._unseen and (record := read_record(item, self._reader.settings.columns)):
                self._known |= dict.fromkeys(record.cells)

    def _copy(self, names: Sequence[str], item: Any) -> Copy:
        path, body, _, _ = unwrap(item)
        if isinstance(body, list | int | float):
            cells = body if isinstance(body, list) else [body]
            places = positional_names(len(cells), self._reader.settings.columns)
            body = dict(zip(places, cells, strict=True))
        wrappers = [reduce(getitem, path[:depth], item) for depth in reversed(range(len(path)))]
        return copy_fields(names, body, *wrappers)


class _Items:
    """A batch's records, as they were parsed."""

    def __init__(self, reader: Reader, messages: Messages, batch: Batch) -> None:
        # Not the batch itself, as a cycle would keep the messages until the collector runs.
        self._offsets, self._positions = messages.offsets, batch.positions
        self._indexes = batch.indexes
        # One message may hold many alerts.
        self._parse = lru_cache(1)(lambda place: reader.items_at(messages, place))

    def at(self, rows: Ints) -> Iterator[Any]:
        places = np.searchsorted(self._offsets, self._positions[rows]).tolist()
        indexes = [0] * len(rows) if self._indexes is None else self._indexes[rows].tolist()
        for place, index in zip(places, indexes, strict=True):
            try:
                yield self._parse(place)[index]
            except Unusable, IndexError:  # The quick path does not read the members it skips.
                yield None
            except RegistryUnavailable as outage:
                # The client keeps its schemas. If not, a retry would learn the batch twice.
                raise StreamdetError(f"cannot read output.include: {outage}") from None
