"""JSON messages, and their quick path."""

import struct
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from streamdet.core.records import Headers, Messages
from streamdet.ingest.formats.json_parsing import parse_json
from streamdet.ingest.formats.readers import Quick, Reader
from streamdet.ingest.formats.typed import MISFITS, Template, attempt
from streamdet.ingest.layout import Rows, concatenate
from streamdet.ingest.refusals import MAX_DEPTH, MAX_MESSAGE_BYTES
from streamdet.ingest.shapes import DELETED

_DELETED = DELETED.encode()
"""The looser type would pass over this member, and take a deletion for a reading."""
_SLICE_BYTES = 2**18
"""The objects parsed from this much text stay in the processor's cache until they are packed."""
_SEARCHED_BYTES = 2**22
"""The search for deep nesting takes three copies of its text."""


class JsonReader(Reader):
    unread = msgspec.Raw

    def parse(self, value: bytes, headers: Headers | None) -> Any:
        return parse_json(value)

    def _quick(self, template: Template) -> Quick:
        decode = msgspec.json.Decoder(template.type, strict=False).decode
        loosely = msgspec.json.Decoder(template.loose_type, strict=False).decode
        was_tidy = True

        def read(messages: Messages, strangers: list[int]) -> tuple[Rows | None, list[int]]:
            nonlocal was_tidy

            def again(place: int, error: Exception) -> Any:
                value = values[start + place]
                tries = [(decode if isinstance(error, struct.error) else loosely, value)]
                if not isinstance(error, struct.error) and (text := _with_nulls(value)) != value:
                    tries = [(decode, text), *tries, (loosely, text)]
                for parse, text in tries:
                    if parse is loosely and text.find(_DELETED) >= 0:
                        continue
                    try:
                        parsed = parse(text)
                    except MISFITS:
                        continue
                    strangers.extend([start + place] if parse is loosely else ())
                    return parsed
                return template.blank

            values = _within_limits(messages)
            step = 1 + _SLICE_BYTES // max(len(values[0]), len(values[-1]), 1)
            parts, left = [], []
            for start in range(0, len(values), step):
                parsed = map(decode, texts := values[start : start + step])
                # Streaming parses a message with a null twice, so it pays only while there are few.
                if template.is_plain and was_tidy:
                    rows, places = template.stream(parsed, len(texts), again)
                else:
                    rows, places = template.read(attempt(parsed, again))
                was_tidy = not (places or rows is None or np.isnan(rows.values[:32]).any())
                left += [start + place for place in places]
                if rows is not None:
                    parts.append(replace(rows, messages=start + rows.messages))
            return (concatenate(parts) if parts else None), left

        return read


def _with_nulls(value: bytes) -> bytes:
    """Respell missing values. Inside a string these edits break the JSON, so no key is altered."""
    return value.replace(b"NaN", b'"null"').replace(b': ""', b":null").replace(b':""', b":null")


def _within_limits(messages: Messages) -> list[bytes]:
    """The values, with nothing in place of tombstones and of those that may pass a limit."""
    values: list[Any] = list(messages.values)
    try:
        longest = max(map(len, values))
    except TypeError:
        values = [value or b"" for value in values]
        longest = max(map(len, values))
    if longest > MAX_MESSAGE_BYTES:
        values = [value if len(value) <= MAX_MESSAGE_BYTES else b"" for value in values]
    if longest > 2 * MAX_DEPTH:
        step = 1 + _SEARCHED_BYTES // longest
        for start in range(0, len(values), step):
            for place in _maybe_too_deep(values[start : start + step]):
                values[start + place] = b""
    return values


def _maybe_too_deep(values: list[bytes]) -> list[int]:
    """Places of messages whose brackets, in strings or not, pile up past the limit.

    msgspec skips unchosen fields until Python's stack runs out, which depends on the caller.
    """
    sizes = np.fromiter(map(len, values), np.int64, len(values))
    ends = np.cumsum(sizes)
    folded = np.frombuffer(b"".join(values), np.uint8) | 0x20  # [ and ] become { and }
    opened = np.flatnonzero(folded == ord("{"))
    counts = np.diff(np.searchsorted(opened, ends), prepend=0)
    deep = []
    for place in np.flatnonzero((counts > MAX_DEPTH) & (sizes > 2 * MAX_DEPTH)).tolist():
        text = folded[ends[place] - sizes[place] : ends[place]]
        opens, closes = np.flatnonzero(text == ord("{")), np.flatnonzero(text == ord("}"))
        if (np.arange(len(opens)) - np.searchsorted(closes, opens)).max() >= MAX_DEPTH:
            deep.append(place)
    return deep
