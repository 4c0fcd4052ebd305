"""JSON and JSON Lines files, cut into the messages that a topic would hold."""

import codecs
import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from streamdet.config.input import InputSettings
from streamdet.core.records import Fields, Messages
from streamdet.errors import UsageError
from streamdet.ingest.decoder import Decoder
from streamdet.ingest.files.source import Source
from streamdet.ingest.formats.json_reader import JsonReader

MAX_RECORD_BYTES = 2**24
OPENING_LINES = 20
REMARKS = (b"//", b"#", b"```")
BETWEEN_RECORDS = re.compile(r"(?:[\s,]++|(?://|#|```)[^\r\n]*+[\r\n]?)*+")
LONGEST_NUMBER = 64


def looks_like_json(opening: bytes) -> bool:
    """A CSV header may begin with a bracket too, as in `[time],[value]`."""
    start = b"".join(_records(opening[:65536].splitlines())[:3])
    return bool(re.match(rb'\{\s*["}]|\[\s*([-\d\[{"\]]|null|NaN|true|false|Infinity)', start))


def json_messages(source: Source) -> Iterator[Messages]:
    """Offsets count records from 0."""
    count = 0
    is_lines = _has_a_record_a_line(next(source.blocks(), b""))
    for values in _lines(source) if is_lines else _documents(source):
        if values:
            yield Messages(values, np.arange(count, count + len(values)))
            count += len(values)


def json_decoder(
    source: Source,
    settings: InputSettings,
    fields: Fields | None = None,
    label: str | None = None,
    include: Sequence[str] = (),
) -> Decoder:
    """The worker's decoder, with the whole file in which to look up the order of its dates."""

    def whole(name: str) -> Iterator[object]:
        for messages in json_messages(source):
            yield from (
                record.cells.get(name) for *_, record in JsonReader(settings).records(messages)
            )

    return Decoder(settings, fields, extra=label, whole=whole, include=include)


def _records(lines: list[bytes]) -> list[bytes]:
    lines = list(map(bytes.strip, lines))
    if min(lines, default=b"") >= b"{":  # Empty lines and remarks sort before objects.
        return lines
    return [line for line in lines if line and not line.startswith(REMARKS)]


def _has_a_record_a_line(opening: bytes) -> bool:
    lines = _records(opening.splitlines())[:OPENING_LINES]
    if len(lines) < 2 or lines[0] in (b"[", b"{"):
        return False
    whole = [line[:1] + line[-1:] in (b"{}", b"[]") for line in lines]
    return whole[0] or 2 * sum(whole) > len(lines)


def _lines(source: Source) -> Iterator[list[bytes]]:
    pending = b""
    for block in source.blocks():
        # This is quicker than splitlines(). The empty lines that it makes are dropped.
        lines = block.replace(b"\r", b"\n").split(b"\n")
        lines[0] = pending + lines[0]
        pending = lines.pop()
        if len(pending) > MAX_RECORD_BYTES:
            limit = f"a line of over {MAX_RECORD_BYTES >> 20} MiB"
            raise UsageError(f"{source.name} has {limit}; save one record a line.")
        yield _records(lines)
    yield _records([pending])


def _documents(source: Source) -> Iterator[list[bytes]]:
    """The items of one array, or values that follow each other, however they are indented."""
    parser = json.JSONDecoder(parse_float=bool, parse_int=bool)  # Only the extent is wanted.
    pending, count, in_list = "", 0, False
    with source.explained():
        for text in chain(codecs.iterdecode(source.blocks(), "utf-8"), [None]):
            pending += text or ""
            values: list[bytes] = []
            done, fault = 0, None
            # A number that a block's end has cut short would parse.
            end = len(pending) - (0 if text is None else LONGEST_NUMBER)
            while (start := _skip(pending, done)) < end:
                if not in_list and pending[start] == "[":
                    in_list, done = True, start + 1
                elif in_list and pending[start] == "]":
                    in_list, done = False, start + 1
                else:
                    try:
                        done = parser.raw_decode(pending, start)[1]
                    except (ValueError, RecursionError) as error:
                        fault = getattr(error, "msg", "Nested too deeply")
                        break
                    values.append(pending[start:done].encode())
            pending = pending[done:]
            count += len(values)
            yield values
            if len(pending) > MAX_RECORD_BYTES or (text is None and (fault or in_list)):
                raise UsageError(
                    f"Record {count} of {source.name} is not valid JSON "
                    f"({fault or 'the array never closes'}) or passes {MAX_RECORD_BYTES >> 20} "
                    "MiB; mend it, or save one record a line."
                )


def _skip(text: str, start: int) -> int:
    found = BETWEEN_RECORDS.match(text, start)
    return found.end() if found else start
