"""The one definition of how a cell becomes a number or a key."""

import base64
import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from types import NoneType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamdet.core.records import Ints

MISSING_WORDS = frozenset({"", "-", "?", "na", "n/a", "#n/a", "nan", "nil", "none", "null", "\\n"})
MAX_KEY_CHARS = 256
TRUTH_WORDS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0, "on": 1.0, "off": 0.0}
_MOST_DECIMAL_CHARS = 1024


class Days(int):
    """A number that its schema declares to be days since 1970."""


@dataclass(frozen=True, slots=True)
class Coded:
    """A column in which row `i` holds `names[codes[i]]`, so that each name is read only once."""

    codes: Ints
    names: list[str | None]

    def texts(self) -> list[str | None]:
        cells: list[str | None] = np.array(self.names, dtype=object)[self.codes].tolist()
        return cells


Column = Sequence[object] | NDArray[Any] | Coded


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
    if isinstance(cell, np.number | np.bool_):
        return to_number(cell.item())
    if isinstance(cell, dict) and (amount := scaled_amount(cell)) is not None:
        return float(amount)
    raise ValueError("not a number")


def unscaled_amount(unscaled: Any, scale: Any) -> Decimal | None:
    """A decimal as Java writes it: a big-endian integer, in bytes or base64, and its places."""
    try:
        if not 0 < len(unscaled) <= _MOST_DECIMAL_CHARS:
            return None
        if not isinstance(unscaled, bytes):
            unscaled = base64.b64decode(unscaled, validate=True)
        return Decimal(f"{int.from_bytes(unscaled, signed=True)}E{-int(scale)}")
    except ValueError, TypeError, ArithmeticError:
        return None


def scaled_amount(node: dict[str, Any]) -> Decimal | None:
    """The amount, if the object is Debezium's `{"scale": 2, "value": "D6A="}`."""
    if len(node) != 2 or type(scale := node.get("scale")) is not int:
        return None
    value = node.get("value")
    # Some 3-byte amounts spell digits, but a reading of "1234" with a scale is far likelier.
    if isinstance(value, str) and value.isdecimal():
        return None
    return unscaled_amount(value, scale)


def number_or_nan(cell: object) -> float:
    try:
        return to_number(cell)
    except ValueError:
        return math.nan


def is_missing(cell: object) -> bool:
    try:
        return math.isnan(to_number(cell))
    except ValueError:
        return False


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
    if isinstance(cell, dict):
        cell = scaled_amount(cell)
    if cell is None or isinstance(cell, list):
        return None
    if isinstance(cell, bool | np.bool_):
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


def to_keys(cells: Column) -> list[str | None]:
    """`to_key` of each cell, without a Python call for each when they are plain names."""
    if isinstance(cells, Coded):
        return cells.texts()
    names: Sequence[Any] = cells.tolist() if isinstance(cells, np.ndarray) else cells
    kinds = set(map(type, names))
    if kinds == {int}:
        names, kinds = list(map(str, names)), {str}
    elif kinds == {bytes}:
        joined = b"".join(names)
        if joined.isascii() and joined.decode().isprintable():
            names, kinds = list(map(bytes.decode, names)), {str}
    if kinds == {str} and all(names) and max(map(len, names)) <= MAX_KEY_CHARS:
        return list(names)
    # Cells that are equal have one key, except that True equals 1.
    if kinds <= {str, int, float, NoneType} or kinds <= {str, bool, NoneType}:
        keys = {cell: to_key(cell) for cell in set(names)}
        return list(map(keys.__getitem__, names))
    return list(map(to_key, names))
