"""Tells a measurement from text, a timestamp, a sequence number, a total or an identifier.

Leaving out a real measurement hides its faults, so rising or constant values never suffice:
either the name agrees, or the values count up by exactly one, or they tick like a clock.
Steps are taken within each entity, so that it does not matter how entities interleave.
"""

import math
import re
from collections.abc import Sequence
from enum import Enum
from functools import lru_cache
from itertools import compress

import numpy as np

from streamdet.core.records import Floats, Ints
from streamdet.ingest.formats.connect import DECIMAL_CURE, are_base64_decimals
from streamdet.ingest.times import are_days, epoch_seconds, is_date
from streamdet.ingest.values import TRUTH_WORDS, Days, is_missing, number_or_nan

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_WATT_HOURS = re.compile(r"[kKM]?Wh(?![a-z])")
_UNITS = {"s", "sec", "secs", "seconds", "ms", "millis", "us", "micros", "ns", "nanos", "utc"}
STAMPS = {"timestamp", "datetime", "unixtime", "eventtime"}
CLOCKS = STAMPS | {"t", "ts", "time", "date", "epoch", "at", "unix", "clock", "elapsed", "uptime"}
CLOCKS |= {"created", "updated", "modified", "sent", "received", "seen", "when"}
_AMOUNTS = {"bytes", "bits", "octets", "total", "count", "size", "mem", "memory", "used", "free"}
_AMOUNTS |= {"energy", "wh", "hz", "freq", "frequency", "packets", "heap", "rss", "disk", "volume"}
_IDS = {"id", "ids", "uid", "uuid", "guid", "pid", "identifier", "imei", "imsi", "mmsi", "sku"}
_IDS |= {"deviceid", "sensorid", "userid", "hostid", "machineid", "eventid", "nodeid", "serial"}
_ENTITIES = {"device", "sensor", "machine", "host", "node", "station", "key", "partition"}
_NUMBERINGS = {"no", "nr", "num", "number"}
_SEQUENCES = {"seq", "seqno", "seqnum", "sequence", "lsn", "rowid", "rownum"}
_PLACES = _NUMBERINGS | {"i", "n", "idx", "index", "offset", "row", "tick", "step", "counter"}
_PLACES |= {"sample", "frame", "record", "line", "unnamed", ""}
_TOTALS = {"cumulative", "cumul", "cum", "accumulated", "lifetime", "odometer", "odo", "mileage"}
_TOTALS |= {"totalizer", "totaliser", "energy", "wh", "kwh", "mwh", "kvarh", "kvah"}
_TRAFFIC = {"bytes", "octets", "packets"}
_DIRECTIONS = {"sent", "recv", "received", "rx", "tx", "in", "out", "read", "written"}
_SUMS = {"total", "count", "counter", "sum"}
_EVENTS = {"request", "error", "message", "event", "packet", "byte", "pulse", "cycle", "restart"}
_EVENTS |= {"hour", "distance", "km", "litre", "liter", "gallon", "consumption", "step"}
_RUNNING = {"operating", "running", "run", "runtime", "engine"}
LEVELS = {"battery", "stored", "remaining", "available", "free", "used", "mem", "memory", "heap"}
LEVELS |= {"queue", "size", "level", "capacity", "pressure", "temp", "temperature", "power"}
LEVELS |= {"rate", "per", "avg", "mean", "delta", "pct", "percent", "kinetic"}
_LABELS = {"label", "labels", "class", "target", "anomaly", "anomalies", "anomalous", "outlier"}
_LABELS |= {"truth", "fraud"}
_BESIDE_LABELS = {"is", "has", "true", "ground", "gt", "flag"}
YEARS_2001_TO_2100_S = (1e9, 4.1e9)
_FEWEST_FOR_A_PATTERN = 8


class LeftOut(Enum):
    """Why a field is not scored. The code is stored, and the wording only shown."""

    TEXT = "text", "text"
    TIMESTAMP = "timestamp", "a timestamp"
    SEQUENCE = "sequence", "a sequence number"
    TOTAL = "total", "a running total"
    IDENTIFIER = "identifier", "an identifier"
    WRAPPER = "wrapper", "part of the wrapper"
    RARE = "rare", "absent from nearly all opening records"
    IGNORED = "ignored", "ignored by the settings"
    UNLISTED = "unlisted", "not in input.fields"
    KEY = "key", "the key"
    TIME = "time", "the event time"
    LABEL = "label", "the label"
    LIKE_LABEL = (
        "like_label",
        "0 or 1 like a label (name it in --label, or score it by input.fields)",
    )
    BASE64 = "base64", f"base64, like decimals without their schema ({DECIMAL_CURE})"
    wording: str

    def __new__(cls, code: str, wording: str) -> LeftOut:
        member = object.__new__(cls)
        member._value_, member.wording = code, wording
        return member


class Course:
    """One field's numbers in order of arrival, with each one's entity."""

    def __init__(self, cells: Sequence[object], entities: Ints) -> None:
        numbers = np.fromiter(map(number_or_nan, cells), np.float64, len(cells))
        present = ~np.isnan(numbers)
        self._numbers, self._entities = numbers[present], entities[present]

    def steps(self) -> Floats:
        """The changes from each of an entity's numbers to its next."""
        order = np.argsort(self._entities, kind="stable")
        steps: Floats = np.diff(self._numbers[order])[np.diff(self._entities[order]) == 0]
        return steps

    def interleaves(self) -> bool:
        """Whether entities often come back after others."""
        turns = np.count_nonzero(np.diff(self._entities))
        return bool(turns - len(np.unique(self._entities)) >= _FEWEST_FOR_A_PATTERN)


def needs_steps(name: str, cell: object) -> bool:
    """Whether only an entity's next records can tell if this field is a measurement."""
    is_total, is_clock_or_place = _suggestions(name)
    if not (is_total or is_clock_or_place) or math.isnan(number := number_or_nan(cell)):
        return False
    return is_total or number < YEARS_2001_TO_2100_S[0]


@lru_cache(maxsize=4096)
def _suggestions(name: str) -> tuple[bool, bool]:
    words = words_of(name)
    last = without_units(words)[-1]
    return is_named_as_total(words), bool(last) and last in (CLOCKS - STAMPS) | _PLACES


def why_left_out(
    name: str, cells: Sequence[object], records: int, course: Course | None = None
) -> LeftOut | None:
    """Why a field is no measurement, given its cells in `records` opening records; else None."""
    if name.startswith("__"):  # as Debezium marks what it adds to a flattened row
        return LeftOut.WRAPPER
    numbers, others = _sort(cells)
    if len(others) > len(numbers):
        if are_base64_decimals(cells):
            return LeftOut.BASE64
        return LeftOut.TIMESTAMP if 2 * sum(map(is_date, others)) > len(others) else LeftOut.TEXT
    if others and is_switch(cells):
        return LeftOut.TEXT  # on, off and standby are three states, not a switch with stray cells
    if len(numbers) < records / 10:
        return LeftOut.RARE
    words = words_of(name)
    if _is_named_as_label(name) and np.isin(numbers, (0, 1)).all():
        return LeftOut.LIKE_LABEL
    is_named_as_date = words[-1] == "date" and words[-2:-1] != ["to"]
    if Days in map(type, cells) or (is_named_as_date and are_days(name, cells)):
        return LeftOut.TIMESTAMP
    with np.errstate(invalid="ignore", over="ignore"):
        overall = np.diff(numbers)
        own = overall if course is None else course.steps()
        steps = own if len(own) >= _FEWEST_FOR_A_PATTERN else overall
        if is_named_as_total(words) and _accumulates(own):
            return LeftOut.TOTAL
        if _is_clock(words, numbers, steps):
            return LeftOut.TIMESTAMP
    if not np.array_equal(numbers, np.floor(numbers)):
        return None
    is_shared_count = course is not None and course.interleaves() and bool(np.all(overall > 0))
    if _is_sequence(words, steps) or (is_shared_count and not _AMOUNTS & set(words)):
        return LeftOut.SEQUENCE
    numbered = len(words) > 1 and words[-1] in _NUMBERINGS and words[-2] in _ENTITIES | _IDS
    if words[-1] in _IDS or words[0] == "id" or name.lower() in _ENTITIES or numbered:
        return LeftOut.IDENTIFIER
    return None


def words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(_WATT_HOURS.sub("_wh", name))] or [""]


def without_units(words: list[str]) -> list[str]:
    return [word for word in words if word not in _UNITS] or words


def is_switch(cells: Sequence[object]) -> bool:
    """Whether most of the cells that are numbers are words such as yes and off."""
    words = sum(isinstance(cell, str) and cell.strip().lower() in TRUTH_WORDS for cell in cells)
    return words > 0 and words > len(_sort(cells)[0]) / 2


def _is_named_as_label(name: str) -> bool:
    """Not `label_3` or `class.0`, which are places in a row of many."""
    words = set(words_of(name.rpartition(".")[2])) - _BESIDE_LABELS
    return bool(words) and words <= _LABELS and not name[-1].isdigit()


def is_named_as_total(words: list[str]) -> bool:
    found = set(words)
    if found & LEVELS:
        return False
    return bool(
        words[-1] == "total"
        or found & _TOTALS
        or (found & _TRAFFIC and found & _DIRECTIONS)
        or (found & _SUMS and _EVENTS & {word.removesuffix("s") for word in words})
        or (found & _RUNNING and "hours" in found)
    )


def _accumulates(steps: Floats) -> bool:
    """It rises, if seldom, and falls only at a rare reset. An amount per record falls as often."""
    rises, falls = int(np.sum(steps > 0)), int(np.sum(steps < 0))
    return len(steps) >= _FEWEST_FOR_A_PATTERN and rises >= max(3, 20 * falls)


def _sort(cells: Sequence[object]) -> tuple[Floats, list[object]]:
    """The cells that are numbers and those that are not, without the missing ones."""
    numbers = np.fromiter(map(number_or_nan, cells), np.float64, len(cells))
    unread = compress(cells, np.isnan(numbers))
    return numbers[~np.isnan(numbers)], [cell for cell in unread if not is_missing(cell)]


def _advances(steps: Floats, share: float) -> bool:
    """Whether at least this share of the steps go up, and next to none go down."""
    enough = len(steps) >= _FEWEST_FOR_A_PATTERN
    return enough and bool(np.mean(steps > 0) >= share and np.mean(steps < 0) <= 0.05)


def _is_clock(words: list[str], numbers: Floats, steps: Floats) -> bool:
    named = without_units(words)
    if named[-1] in STAMPS:
        return True
    low, high = YEARS_2001_TO_2100_S
    if numbers.max() >= low:
        seconds = epoch_seconds(numbers)
        if np.mean((seconds >= low) & (seconds <= high)) >= 0.9 and not _AMOUNTS & set(words):
            return bool(CLOCKS & set(words)) or _advances(steps, 0.01)
    if named in (["time"], ["ts"], ["date"], ["epoch"], ["uptime"]):
        return _advances(steps, 0.01)
    # A lone t is as often a temperature, and one that is warming up rises unevenly.
    if named[-1] == "t":
        return _advances(steps, 0.9) and bool(np.allclose(steps, steps[0], rtol=1e-3))
    return named[-1] in CLOCKS and _advances(steps, 0.9)


def _is_sequence(words: list[str], steps: Floats) -> bool:
    if words[-1] in _SEQUENCES or (words[0] in _SEQUENCES and words[-1] in _NUMBERINGS):
        return True
    if words[-1] in _PLACES and _advances(steps, 0.9):
        return True
    counts_by_one = len(steps) >= _FEWEST_FOR_A_PATTERN and np.mean(steps == 1) >= 0.95
    return bool(counts_by_one) and not _AMOUNTS & set(words)
