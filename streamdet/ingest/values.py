"""The one definition of how a cell becomes a number, a key or an event time."""

import hashlib
import math
import re
from collections.abc import Sequence
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any, cast

import numpy as np

from streamdet.core.records import YEAR_1_S, YEAR_10000_S, Floats

MISSING_WORDS = frozenset({"", "-", "?", "na", "n/a", "#n/a", "nan", "nil", "none", "null", "\\n"})
MAX_KEY_CHARS = 256
TRUTH_WORDS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0, "on": 1.0, "off": 0.0}
_ZONE_NAME = re.compile(r"(Z|[-+]\d\d:\d\d)\[[^]]+\]$")
"""As Java's ZonedDateTime ends. The offset before the name says all that is needed."""
_EPOCH = datetime(1970, 1, 1)
_EPOCH_UTC = _EPOCH.replace(tzinfo=UTC)


def to_number(cell: object) -> float:
    """NaN for a missing value, and 1 or 0 for a boolean. Raises ValueError for anything else."""
    if isinstance(cell, float):
        return cell
    if cell is None:
        return math.nan
    if isinstance(cell, str):
        return _text_to_number(cell)
    if isinstance(cell, int | Decimal):
        try:
            return float(cell)
        except OverflowError:
            return math.inf if cell > 0 else -math.inf
    raise ValueError("not a number")


def _text_to_number(text: str) -> float:
    try:
        if "_" not in text:  # Python would read the identifier 2024_01 as 202401
            return float(text)
    except ValueError:
        word = text.strip().lower()
        if word in MISSING_WORDS:
            return math.nan
        if word in TRUTH_WORDS:
            return TRUTH_WORDS[word]
    raise ValueError("not a number")


def to_key(cell: object) -> str | None:
    """An entity's or a category's name: 17, 17.0 and "17" agree. None when there is none."""
    if cell is None or isinstance(cell, dict | list):
        return None
    if isinstance(cell, bool):
        return "true" if cell else "false"
    if isinstance(cell, float):
        if math.isnan(cell):
            return None
        cell = int(cell) if cell.is_integer() else cell
    text = _bytes_to_key(cell) if isinstance(cell, bytes) else str(cell)
    if len(text) > MAX_KEY_CHARS:
        digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]
        return f"{text[: MAX_KEY_CHARS - 33]}~{digest}"
    return text or None


def _bytes_to_key(key: bytes) -> str:
    try:
        text = key.decode()
    except UnicodeDecodeError:
        text = "\0"
    return text if text.isprintable() else f"0x{key.hex()}"


def to_keys(cells: Sequence[object]) -> list[str | None]:
    """`to_key` of each cell, without a Python call for each when they are plain names."""
    names: Sequence[Any] = cells
    kinds = set(map(type, cells))
    if kinds == {int}:
        names, kinds = list(map(str, cells)), {str}
    elif kinds == {bytes}:
        joined = b"".join(names)
        if joined.isascii() and joined.decode().isprintable():
            names, kinds = list(map(bytes.decode, names)), {str}
    if kinds == {str} and all(names) and max(map(len, names)) <= MAX_KEY_CHARS:
        return list(names)
    return list(map(to_key, cells))


def epoch_seconds(counts: Floats) -> Floats:
    """Counts since 1970 in s, ms, us or ns, told apart by size, as seconds to the microsecond."""
    size = np.abs(counts)
    with np.errstate(over="ignore"):
        scaled = np.where(size < 1e11, counts * 1e6, np.where(size < 1e14, counts * 1e3, counts))
    seconds: Floats = np.rint(np.where(size < 1e17, scaled, counts / 1e3)) / 1e6
    seconds[(seconds < YEAR_1_S) | (seconds >= YEAR_10000_S)] = np.nan
    return seconds


def date_seconds(cell: object) -> float:
    """Seconds since 1970 of a date or ISO 8601 text, in UTC unless it names a zone; else NaN."""
    if isinstance(cell, str):
        try:
            cell = datetime.fromisoformat(cell)
        except ValueError:
            try:
                tidied = cast(str, cell).strip().upper().replace("/", "-").removesuffix(" UTC")
                cell = datetime.fromisoformat(_ZONE_NAME.sub(r"\1", tidied))
            except ValueError:
                return math.nan
    if isinstance(cell, datetime):
        return (cell - (_EPOCH_UTC if cell.tzinfo else _EPOCH)).total_seconds()
    if isinstance(cell, date):
        return (cell - _EPOCH.date()).total_seconds()
    return math.nan


def to_times(cells: Sequence[object]) -> Floats:
    """Event times in seconds since 1970, from counts or dates. NaN where unreadable."""
    if set(map(type, cells)) <= {int, float}:
        try:
            return epoch_seconds(np.array(cells, dtype=np.float64))
        except OverflowError:
            pass
    counts = np.fromiter(map(_count, cells), np.float64, len(cells))
    seconds = epoch_seconds(counts)
    dated = np.flatnonzero(np.isnan(counts)).tolist()
    seconds[dated] = [date_seconds(cells[row]) for row in dated]
    return seconds


def to_time(cell: object) -> float:
    return float(to_times([cell])[0])


def _count(cell: object) -> float:
    if isinstance(cell, bool) or (isinstance(cell, str) and ":" in cell):
        return math.nan
    try:
        return to_number(cell)
    except ValueError:
        return math.nan
