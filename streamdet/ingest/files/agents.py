"""Files of line protocol or OTLP Protobuf, cut into the messages that a topic would hold."""

import re
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from streamdet.core.records import Messages
from streamdet.errors import UsageError
from streamdet.ingest.agents.line_protocol import is_line_protocol, scan
from streamdet.ingest.agents.otlp_wire import RESOURCE_TAG, signal_of, varint
from streamdet.ingest.files.source import Source
from streamdet.ingest.refusals import MAX_MESSAGE_BYTES

OPENING_LINES, OPENING_FRAMES = 20, 20
LONGEST_STRING_BYTES = 2**16
"""InfluxDB's limit, and so how far a string is followed past the end of a block."""

_NOT_DATA = (b"#", b"CREATE DATABASE ", b"CREATE RETENTION POLICY ")
_OPEN_STRING = re.compile(rb'="(?:[^"\\\n]++|\\.)*+\\?\n')
_LONGEST_PREFIX = 11

Framing = Callable[[bytes, int], tuple[int, int]]
"""Gives the start and end of the message whose frame starts at a place. Raises ValueError."""


def agent_messages(source: Source) -> Iterator[Messages] | None:
    """None for any other file. Offsets count messages from 0."""
    opening = next(source.blocks(), b"")
    for framing in (_by_length, _by_resource, _by_varint):
        if _is_otlp(source, opening, framing):
            return _numbered(_frames(source, framing))
    lines = _data(opening[: 16 * LONGEST_STRING_BYTES], is_last=True)[0][:OPENING_LINES]
    if 2 * sum(map(is_line_protocol, lines)) >= max(len(lines), 1) and _is_not_header(lines):
        return _numbered(_lines(source))
    return None


def _is_not_header(lines: list[bytes]) -> bool:
    """A table's one column may hold line protocol; a file that begins mid-line has an `=`."""
    return b"=" in lines[0] or lines[0].isdigit()


def _numbered(batches: Iterator[list[bytes]]) -> Iterator[Messages]:
    count = 0
    for values in filter(None, batches):
        yield Messages(values, np.arange(count, count + len(values)))
        count += len(values)


def _lines(source: Source) -> Iterator[list[bytes]]:
    pending = b""
    for block in source.blocks():
        lines, pending = _data(pending + block, is_last=False)
        yield lines
        if len(pending) > MAX_MESSAGE_BYTES:
            limit = f"a line of over {MAX_MESSAGE_BYTES >> 20} MiB"
            raise UsageError(f"{source.name} has {limit}; save one point a line.")
    yield _data(pending, is_last=True)[0]


def _data(text: bytes, is_last: bool) -> tuple[list[bytes], bytes]:
    """The data lines, and the rest of the text, which awaits the next block."""
    done = len(text) if is_last else text.rfind(b"\n") + 1
    if _OPEN_STRING.search(text, 0, done):
        lines = []
        for start, end, line in scan(text[:done]):
            if line is None and not is_last and done - start < 2 * LONGEST_STRING_BYTES:
                done = start
                break
            lines.append(text[start:end])
    else:
        lines = text[:done].split(b"\n")
    stripped = (line.strip(b" \t\r\n") for line in lines)
    return [line for line in stripped if line and not line.startswith(_NOT_DATA)], text[done:]


def _by_length(data: bytes, start: int) -> tuple[int, int]:
    """As the collector's file exporter writes."""
    return start + 4, start + 4 + int.from_bytes(data[start : start + 4])


def _by_varint(data: bytes, start: int) -> tuple[int, int]:
    """As Protobuf's `writeDelimitedTo` and CloudWatch's metric streams write."""
    size, start = varint(data, start)
    return start, start + size


def _by_resource(data: bytes, start: int) -> tuple[int, int]:
    """Bare requests end to end are the same bytes as one request, so each resource is a message."""
    if not data.startswith(RESOURCE_TAG, start):
        raise ValueError("not a resource")
    return start, _by_varint(data, start + 1)[1]


def _is_otlp(source: Source, opening: bytes, framing: Framing) -> bool:
    """Logs and traces count too, so that their rejects can say what they are."""
    try:
        start, end = framing(opening, 0)
        if end > MAX_MESSAGE_BYTES or not opening.startswith(RESOURCE_TAG, start):
            return False
        frames = (frame for frames in _frames(source, framing) for frame in frames)
        return any(map(signal_of, islice(frames, OPENING_FRAMES)))
    except ValueError, UsageError:
        return False


def _frames(source: Source, framing: Framing) -> Iterator[list[bytes]]:
    """A last message that is cut short is passed on, to be rejected."""
    pending = b""
    blocks = source.blocks()
    while True:
        block = next(blocks, b"")
        data, done, values = pending + block, 0, []
        is_lost = False
        while len(data) - done > (_LONGEST_PREFIX if block else 0):
            try:
                start, end = framing(data, done)
                is_lost = end - start > MAX_MESSAGE_BYTES
            except ValueError:
                is_lost = len(data) - done > _LONGEST_PREFIX
                start, end = done, len(data)
            if is_lost or (block and end > len(data)):
                break
            values.append(data[start:end])
            done = end
        yield values
        if is_lost:
            raise UsageError(
                f"{source.name} is damaged, or has a request of over "
                f"{MAX_MESSAGE_BYTES >> 20} MiB; export it again."
            )
        if not block:
            return
        pending = data[done:]
