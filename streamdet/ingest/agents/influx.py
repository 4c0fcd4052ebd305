"""Messages in line protocol: one by one through the grammar, or in bulk when they are plain.

In bulk, a line's head and field names are not checked: they must be ones that the grammar passed.
"""

import re
from itertools import compress, repeat

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamdet.core.records import Floats, Ints
from streamdet.ingest.agents import line_protocol
from streamdet.ingest.agents.otlp_wire import signal_of
from streamdet.ingest.agents.parser import (
    UNSEEN,
    Collector,
    Parser,
    Rows,
    check_points,
    numbered,
    stamp_seconds,
)
from streamdet.ingest.agents.points import Register
from streamdet.ingest.agents.telegraf import TelegrafSeries
from streamdet.ingest.refusals import Unusable

_STRING = re.compile(rb'="(?:[^"\\\n]++|\\.)*+"')
_EMPTIED = b'=""'
_NUMBERS = msgspec.json.Decoder(list[float | bool | None])
_PLAIN_CHARS = b'0123456789,.-+eEiu"trfals'
"""Those of numbers, emptied strings, `true` and `false`; not JSON's white space or `null`."""
_BLANK = [b"", b"_=0", b""]
"""The parts of a line that is left to the grammar, as no series has an empty head."""
_BROKEN = "The line is not line protocol: a measurement, tags, fields and a timestamp."


class InfluxParser(Parser):
    def __init__(self, register: Register) -> None:
        self._series = TelegrafSeries(register, line_protocol.parse_head)

    def read(self, value: bytes, out: Collector) -> None:
        check_points(value.count(b"\n"))
        lines = [line for *_, line in line_protocol.scan(value)]
        # Protobuf may hold text, such as a log's body, with a line that would pass.
        if (lines and not any(lines)) or signal_of(value):
            raise Unusable("malformed", _BROKEN)
        out.without_points += not lines
        index = 0
        for line in lines:
            try:
                if line is None:
                    raise Unusable("malformed", _BROKEN)
                # Emptying the strings could turn another head into this one: keep it out of reach.
                head = line.head + b"\n" if _EMPTIED in line.head else line.head
                numbers = line_protocol.parse_numbers(line.fields)
                stamp = float(line.stamp) if line.stamp else None
                index += self._series.add(head, len(head), numbers, stamp, index, out)
            except Unusable as why:
                out.reject(index, why)
                index += 1

    def read_known(self, values: list[bytes]) -> Rows:
        values = [value.removesuffix(b"\n") for value in values]
        text = b"\n".join(values)
        lines = (_STRING.sub(_EMPTIED, text) if b'"' in text else text).split(b"\n")
        counts = np.ones(len(values), np.int64)
        if len(lines) > len(values):
            counts += np.fromiter(map(bytes.count, values, repeat(b"\n")), np.int64, len(values))
        heads, fields, stamps = _sections(lines)
        widths, names, numbers, is_broken = _split_fields(fields)
        places, codes, widths, numbers = self._series.find(heads, widths, names, numbers)
        valid = {s: float(s) for s in set(stamps) if line_protocol.STAMP.fullmatch(s)}
        times_s = stamp_seconds(list(map(valid.get, stamps)))
        for row in np.flatnonzero(np.isnan(times_s)).tolist():
            is_broken[row] |= bool(stamps[row])
        codes[is_broken[places]] = UNSEEN
        messages = np.repeat(np.arange(len(values)), counts)
        return numbered(messages[places], codes, times_s[places], widths, numbers)


def _sections(lines: list[bytes]) -> tuple[list[bytes], list[bytes], list[bytes]]:
    """Each line's head, fields and timestamp. Cutting from the right spares escapes in tags."""
    flat: list[bytes] = []
    for line in lines:
        parts = line.rsplit(b" ", 2)
        flat += parts if len(parts) == 3 else [*parts, b""] if len(parts) == 2 else _BLANK
    return flat[::3], flat[1::3], flat[2::3]


def _split_fields(fields: list[bytes]) -> tuple[Ints, list[str], Floats, NDArray[np.bool_]]:
    """How many fields each line has, all names and values, and which lines are not plain."""
    text = np.frombuffer(b"\n".join(fields) + b"\n", np.uint8)
    marks = np.flatnonzero((text == ord("=")) | (text == ord(",")) | (text == ord("\n")))
    ends_name, ends_line = text[marks] == ord("="), text[marks] == ord("\n")
    owners = np.cumsum(ends_line) - ends_line
    is_broken = np.zeros(len(fields), np.bool_)
    is_broken[owners[ends_name == np.roll(ends_name, 1)]] = True  # Names and values alternate.
    if is_broken.any():
        mended = [_BLANK[1] if b else f for b, f in zip(is_broken.tolist(), fields, strict=True)]
        widths, names, numbers, also_broken = _split_fields(mended)
        return widths, names, numbers, is_broken | also_broken
    in_name = np.repeat(ends_name, np.diff(marks, prepend=-1))
    names = line_protocol.as_text(text[in_name].tobytes()).split("=")[:-1]
    numbers, is_wrong = _parse_values(text[~in_name].tobytes().replace(b"\n", b","))
    owners = owners[::2]
    if (is_string := np.isnan(numbers)).any():  # No look-up will vouch for these names.
        unchecked = compress(names, is_string.tolist())
        is_wrong[is_string] |= np.array([not name or name[-1] == "\\" for name in unchecked])
    is_broken[owners[is_wrong]] = True
    return np.bincount(owners, minlength=len(fields)), names, numbers, is_broken


def _parse_values(text: bytes) -> tuple[Floats, NDArray[np.bool_]]:
    """Of values that each end in a comma: the numbers, NaN for strings, and which are invalid."""
    chars = np.frombuffer(text, np.uint8).copy()
    ends = np.flatnonzero(chars == ord(","))
    is_unsigned = chars[ends - 1] == ord("u")
    is_integer = is_unsigned | (chars[ends - 1] == ord("i"))
    chars[ends[is_integer] - 1] = ord(" ")
    numbers = None if text.translate(None, _PLAIN_CHARS) else _as_json(chars[:-1].tobytes())
    if numbers is None or len(numbers) != len(ends):
        values = text.split(b",")[:-1]
        is_wrong = np.array([not line_protocol.VALUE.fullmatch(value) for value in values])
        mended = (b"0" if w else value for w, value in zip(is_wrong.tolist(), values, strict=True))
        return np.fromiter(map(line_protocol.to_number, mended), np.float64), is_wrong
    is_not_whole = np.isnan(numbers)
    marks = np.flatnonzero((chars == ord(".")) | (chars == ord("e")) | (chars == ord("E")))
    is_not_whole[ends.searchsorted(marks)] = True
    is_negative = chars[np.concatenate(([0], ends[:-1] + 1))] == ord("-")
    return numbers, (is_integer & is_not_whole) | (is_unsigned & is_negative)


def _as_json(values: bytes) -> Floats | None:
    """Without their suffixes, the values that agents write are JSON, which parses faster."""
    if b'"' in values:
        values = values.replace(b'""', b"null")
    try:
        numbers = _NUMBERS.decode(b"[%b]" % values)
    except ValueError:
        return None
    return np.array(numbers, np.float64)
