"""Tells a measurement from text, a timestamp, a sequence number or an identifier.

Leaving out a real measurement hides its faults, so rising or constant values never suffice:
either the name agrees, or the values count up by exactly one, or they tick like a clock.
"""

import math
import re
from collections.abc import Sequence

import numpy as np

from streamdet.decoding.values import date_seconds, epoch_seconds, to_number
from streamdet.records import Floats

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_UNITS = {"s", "sec", "secs", "seconds", "ms", "millis", "us", "micros", "ns", "nanos", "utc"}
_STAMPS = {"timestamp", "datetime", "unixtime", "eventtime"}
_CLOCKS = _STAMPS | {"t", "ts", "time", "date", "epoch", "at", "unix", "clock", "elapsed", "uptime"}
_CLOCKS |= {"created", "updated", "modified", "sent", "received", "seen", "when"}
_AMOUNTS = {"bytes", "bits", "octets", "total", "count", "size", "mem", "memory", "used", "free"}
_AMOUNTS |= {"energy", "wh", "hz", "freq", "frequency", "packets", "heap", "rss", "disk", "volume"}
_IDS = {"id", "ids", "uid", "uuid", "guid", "pid", "identifier", "imei", "imsi", "mmsi", "sku"}
_IDS |= {"deviceid", "sensorid", "userid", "hostid", "machineid", "eventid", "nodeid", "serial"}
_ENTITIES = {"device", "sensor", "machine", "host", "node", "station", "key", "partition"}
_NUMBERINGS = {"no", "nr", "num", "number"}
_SEQUENCES = {"seq", "seqno", "seqnum", "sequence", "lsn", "rowid", "rownum"}
_PLACES = _NUMBERINGS | {"i", "n", "idx", "index", "offset", "row", "tick", "step", "counter"}
_PLACES |= {"sample", "frame", "record", "line", "unnamed", ""}
_YEARS_2001_TO_2100_S = (1e9, 4.1e9)
_FEWEST_FOR_A_PATTERN = 8
TEXT = "text"
IDENTIFIER = "an identifier"
WRAPPER = "part of the wrapper"
RARE = "absent from nearly all opening records"


def why_left_out(name: str, cells: Sequence[object], records: int) -> str | None:
    """Why a field is no measurement, given its cells in `records` opening records; else None."""
    if name.startswith("__"):  # as Debezium marks what it adds to a flattened row
        return WRAPPER
    numbers, others = _sort(cells)
    if len(others) > len(numbers):
        dates = sum(not math.isnan(date_seconds(cell)) for cell in others)
        return "a timestamp" if 2 * dates > len(others) else TEXT
    if len(numbers) < records / 10:
        return RARE
    words = [word.lower() for word in _WORD.findall(name)] or [""]
    with np.errstate(invalid="ignore", over="ignore"):
        steps = np.diff(numbers)
        if _is_clock(words, numbers, steps):
            return "a timestamp"
    if not np.array_equal(numbers, np.floor(numbers)):
        return None
    if _is_sequence(words, steps):
        return "a sequence number"
    numbered = len(words) > 1 and words[-1] in _NUMBERINGS and words[-2] in _ENTITIES | _IDS
    if words[-1] in _IDS or words[0] == "id" or name.lower() in _ENTITIES or numbered:
        return IDENTIFIER
    return None


def _sort(cells: Sequence[object]) -> tuple[Floats, list[object]]:
    """The cells that are numbers and those that are not, without the missing ones."""
    numbers, others = [], []
    for cell in cells:
        try:
            numbers.append(to_number(cell))
        except ValueError:
            others.append(cell)
    found = np.array(numbers, dtype=np.float64)
    return found[~np.isnan(found)], others


def _advances(steps: Floats, share: float) -> bool:
    """Whether at least this share of the steps go up, and next to none go down."""
    enough = len(steps) >= _FEWEST_FOR_A_PATTERN
    return enough and bool(np.mean(steps > 0) >= share and np.mean(steps < 0) <= 0.05)


def _is_clock(words: list[str], numbers: Floats, steps: Floats) -> bool:
    named = [word for word in words if word not in _UNITS] or words
    if named[-1] in _STAMPS:
        return True
    low, high = _YEARS_2001_TO_2100_S
    if numbers.max() >= low:
        seconds = epoch_seconds(numbers)
        if np.mean((seconds >= low) & (seconds <= high)) >= 0.9 and not _AMOUNTS & set(words):
            return bool(_CLOCKS & set(words)) or _advances(steps, 0.01)
    if named in (["time"], ["ts"], ["date"], ["epoch"], ["uptime"]):
        return _advances(steps, 0.01)
    # A lone t is as often a temperature, and one that is warming up rises unevenly.
    if named[-1] == "t":
        return _advances(steps, 0.9) and bool(np.allclose(steps, steps[0], rtol=1e-3))
    return named[-1] in _CLOCKS and _advances(steps, 0.9)


def _is_sequence(words: list[str], steps: Floats) -> bool:
    if words[-1] in _SEQUENCES or (words[0] in _SEQUENCES and words[-1] in _NUMBERINGS):
        return True
    if words[-1] in _PLACES and _advances(steps, 0.9):
        return True
    counts_by_one = len(steps) >= _FEWEST_FOR_A_PATTERN and np.mean(steps == 1) >= 0.95
    return bool(counts_by_one) and not _AMOUNTS & set(words)
