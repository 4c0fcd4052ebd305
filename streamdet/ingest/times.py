"""The one definition of how a cell becomes an event time, in seconds since 1970."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, date, datetime
from itertools import repeat
from operator import contains
from types import NoneType
from typing import Any, TypeGuard

import msgspec
import numpy as np

from streamdet.config.input import DateOrder
from streamdet.core.records import YEAR_1_S, YEAR_10000_S, Floats
from streamdet.errors import UsageError
from streamdet.ingest.clock_runs import seconds_in_runs
from streamdet.ingest.values import Coded, Column, Days, number_or_nan

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_PART = r"(\d{4}|\d{1,2}|" + "|".join(f"{month}[a-z]{{0,6}}" for month in _MONTHS) + ")"
_DATE = re.compile(
    rf"\s*(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?{_PART}(?:st|nd|rd|th)?([-/. ]) ?"
    rf"{_PART}(?:st|nd|rd|th)?(?:[-/. ] ?|, )(\d{{4}}|\d{{1,2}})"
    r"(?:(?:[T_:]|,? +)(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?[\s\xa0\u202f]*([ap]m)?"
    r"\s*(?:Z|UTC|GMT)?([-+]\d\d(?::?\d\d)?)?)?\s*$",
    re.IGNORECASE | re.ASCII,
)
_COMPACT = re.compile(
    r"((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)(?:[T_ ]?([0-2]\d)([0-5]\d)([0-5]\d)?)?"
)
_ZONE_NAME = re.compile(r"(Z|[-+]\d\d:\d\d)\[[^]]+\]$")
"""As Java's ZonedDateTime ends. The offset before the name says all that is needed."""
_EPOCH, _EPOCH_UTC = datetime(1970, 1, 1), datetime(1970, 1, 1, tzinfo=UTC)
_TWO_DIGIT_YEARS_FROM = 1969
# A count's size gives its unit: s, ms, us or ns. Among the milliseconds lies a band, from the
# year 2572 to 2635, that is taken for dates in fourteen digits.
_BAND_STARTS = np.array([1e11, 1.9e13, 2.1e13, 1e14, 1e17])
_MICROS_IN_UNIT = np.array([1e6, 1e3, np.nan, 1e3, 1, 1])
_UNITS_IN_MICRO = np.array([1, 1, 1, 1, 1, 1e3])
_BAND_OF_DATES = 2
_DAYS_1990_TO_2040 = (7305, 25_569)
"""The numbers of a spreadsheet's serial dates start where these end."""
_DAY_S = 86_400
_NAMED_AS_DATE = re.compile(r"date|datum|day", re.IGNORECASE)
_NAMED_AS_COUNT = re.compile(
    r"time|elapsed|clock|tick|step|sample|frame|offset|index|seq|second|milli|micro|nano"
    r"|(?<![a-z])(t|ts|[mun]?s|secs?|x)(?![a-z])",
    re.IGNORECASE,
)

Whole = Callable[[str], Iterable[object]]
"""Gives all the cells of a field in a file."""


class TimeSpelling(msgspec.Struct):
    """What a field has shown so far of the way in which it is written."""

    order: DateOrder | None = None
    has_counts: bool = False
    """Among counts, such as an uptime, 20260311 is one more count and no date."""
    has_days: bool = False
    """Small counts are days since 1970, as in Kafka Connect's Date, and not seconds."""


class TimeReader:
    """Reads one field's times in order. The first date that can be read in only one way shows
    whether days or months come first; until then, one like 01/02/2026 is unreadable.

    A file is searched for such a date through `whole`.
    """

    def __init__(
        self,
        stated: DateOrder | None = None,
        shown: TimeSpelling | None = None,
        whole: Whole | None = None,
    ) -> None:
        self.shown = shown or TimeSpelling()
        self._stated = stated
        self._whole = whole
        self._name = ""

    def study(self, name: str, opening: Sequence[object], cure: str = "") -> None:
        """Learn from the first cells. Raises UsageError if most of them are in doubt."""
        self._name = name
        counts = (cell for cell in opening if not math.isnan(_count(cell)))
        self.shown.has_counts = not all(map(is_compact_date, counts))
        self.shown.has_days = are_days(name, opening)
        if self._stated or self._whole or self.shown.order:
            return
        doubtful = [found for found in map(_date_parts, opening) if _needs_order(found)]
        if 2 * len(doubtful) > sum(map(bool, opening)):
            self.shown.order = next(filter(None, map(_order_shown, doubtful)), None)
            if self.shown.order is None:
                raise _in_doubt(name, doubtful[0], cure)

    def adopt(self, name: str, opening: Sequence[object]) -> None:
        """Settle the order for a field that nobody named: a UsageError comes now or never."""
        self._name = name
        if doubtful := [found for found in map(_date_parts, opening) if _needs_order(found)]:
            order = self._stated or next(filter(None, map(_order_shown, doubtful)), None)
            if not (order or self._whole):
                cure = "set input.dates to day-first or month-first, and reset a job that has run"
                raise _in_doubt(name, doubtful[0], cure)
            self.shown.order = order or self._order(doubtful[0])
        self._whole = None

    def read(self, cells: Column) -> Floats:
        """NaN where unreadable. A time without a zone is in UTC."""
        if isinstance(cells, Coded):
            return self.read(cells.names).take(cells.codes)
        if isinstance(cells, np.ndarray):
            if cells.dtype.kind == "M":
                return np.asarray((cells - np.datetime64(0, "us")) / np.timedelta64(1, "s"), float)
            if cells.dtype.kind in "iuf":
                return self._seconds(cells.astype(np.float64, copy=False))
            return self.read(cells.tolist())
        kinds = set(map(type, cells))
        if kinds <= {str, NoneType}:
            texts: Any = [cell or "" for cell in cells] if NoneType in kinds else cells
            if all(map(contains, filter(None, texts), repeat(":"))):  # No count has a colon.
                return seconds_in_runs(texts, self.date_seconds)
        if kinds <= {int, float, NoneType}:
            try:
                return self._seconds(np.array(cells, dtype=np.float64))
            except OverflowError:
                pass
        counts = np.fromiter(map(_count, cells), np.float64, len(cells))
        if not self.shown.has_counts:
            numbered = np.flatnonzero(counts > 0).tolist()
            counts[[row for row in numbered if is_compact_date(cells[row])]] = np.nan
        seconds = self._seconds(counts)
        dated = np.flatnonzero(np.isnan(counts)).tolist()
        seconds[dated] = [self.date_seconds(cells[row]) for row in dated]
        return seconds

    def _seconds(self, counts: Floats) -> Floats:
        seconds = epoch_seconds(counts)
        if self.shown.has_days:
            is_days = np.abs(counts) < 2**31
            days_s = counts[is_days] * _DAY_S
            is_real = (days_s >= YEAR_1_S) & (days_s < YEAR_10000_S)
            seconds[is_days] = np.where(is_real, days_s, np.nan)
        return seconds

    def date_seconds(self, cell: object) -> float:
        """The time of a date, or of text that spells one; else NaN."""
        if isinstance(cell, str):
            try:
                # Python would take any ninth digit for the mark between a date and its time.
                cell = datetime.fromisoformat(cell if cell[4:5] == "-" else self.respell(cell))
            except ValueError:
                tidied = self.respell(str(cell)).strip().upper().replace("/", "-")
                try:
                    cell = datetime.fromisoformat(
                        _ZONE_NAME.sub(r"\1", tidied.removesuffix(" UTC"))
                    )
                except ValueError:
                    return math.nan
        if isinstance(cell, datetime):
            return (cell - (_EPOCH_UTC if cell.tzinfo else _EPOCH)).total_seconds()
        return (cell - _EPOCH.date()).total_seconds() if isinstance(cell, date) else math.nan

    def respell(self, cell: str) -> str:
        """A date in ISO 8601. Other text, and a date that is in doubt, comes back as it was."""
        if compact := _COMPACT.fullmatch(cell):
            return "{}-{}-{}T{}:{}:{}".format(*compact.groups("00"))
        if not (found := _date_parts(cell)):
            return cell
        first, _, second, third, hour, minute, whole_s, fraction, half, zone = found.groups()
        if len(first) == 4 and first.isdigit():
            year, month, day = first, second, third
        elif (order := self._order(found)) is None:
            return cell
        else:
            day, month = (first, second) if order == "day-first" else (second, first)
            year = third
        if not day.isdigit():
            return cell
        full_year, hours = int(year), int(hour or 0)
        if len(year) <= 2:
            full_year = _TWO_DIGIT_YEARS_FROM + (full_year - _TWO_DIGIT_YEARS_FROM) % 100
        if half:
            hours = hours % 12 + 12 * (half.lower() == "pm")
        months = int(month) if month.isdigit() else _MONTHS.index(month[:3].casefold()) + 1
        clock = f"{hours:02}:{minute or '00'}:{whole_s or '00'}.{fraction or '0'}{zone or ''}"
        return f"{full_year:04}-{months:02}-{int(day):02}T{clock}"

    def _order(self, found: re.Match[str]) -> DateOrder | None:
        if not (found[1].isdigit() and found[3].isdigit()):
            return "day-first" if found[1].isdigit() else "month-first"
        if self._stated or found[2] == ".":  # Nobody puts the month first with dots.
            return self._stated or "day-first"
        if self.shown.order is None:
            self.shown.order = self._search(self._whole) if self._whole else _order_shown(found)
        return self.shown.order

    def _search(self, whole: Whole) -> DateOrder:
        doubtful = None
        for found in filter(_needs_order, map(_date_parts, whole(self._name))):
            if order := _order_shown(found):
                return order
            doubtful = doubtful or (found if int(found[1]) != int(found[3]) else None)
        if doubtful:
            raise _in_doubt(self._name, doubtful, "pass --dates day-first or --dates month-first")
        return "day-first"  # Every date reads alike both ways.


def epoch_seconds(counts: Floats) -> Floats:
    """Counts since 1970, to the microsecond."""
    bands = _BAND_STARTS.searchsorted(np.abs(counts), "right")
    seconds: Floats = (
        np.rint(counts * _MICROS_IN_UNIT.take(bands) / _UNITS_IN_MICRO.take(bands)) / 1e6
    )
    seconds[(seconds < YEAR_1_S) | (seconds >= YEAR_10000_S)] = np.nan
    for row in (bands == _BAND_OF_DATES).nonzero()[0].tolist():
        if is_compact_date(digits := f"{counts[row]:.0f}"):
            seconds[row] = TimeReader().date_seconds(digits)
    return seconds


def are_days(name: str, cells: Sequence[object]) -> bool:
    """Whether a time field counts days: by its schema, or else by its size and its name."""
    if any(isinstance(cell, Days) for cell in cells):
        return True
    name = name.rpartition(".")[2]
    if _NAMED_AS_COUNT.search(name) and not _NAMED_AS_DATE.search(name):
        return False
    counts = [count for count in map(_count, cells) if not math.isnan(count)]
    low, high = _DAYS_1990_TO_2040
    return sum(low <= n < high and n.is_integer() for n in counts) > 0.9 * len(counts)


def looks_like_date(cell: str) -> bool:
    return bool(_date_parts(cell))


def is_date(cell: object) -> bool:
    """Whether the cell holds a date, whichever of day and month comes first."""
    return bool(_date_parts(cell)) or not math.isnan(TimeReader().date_seconds(cell))


def _count(cell: object) -> float:
    is_none = isinstance(cell, bool) or (isinstance(cell, str) and ":" in cell)
    return math.nan if is_none else number_or_nan(cell)


def is_compact_date(cell: object) -> bool:
    return isinstance(cell, str) and bool(_COMPACT.fullmatch(cell))


def _date_parts(cell: object) -> re.Match[str] | None:
    """None also for a version such as 1.4.2 or 2.10.15, which has a date's shape."""
    found = _DATE.match(cell) if isinstance(cell, str) else None
    if not found or len(found[1]) > 2 or not found[3].isdigit():
        return found
    first, mark, second, year, hour = found.groups()[:5]
    is_bare = mark == "." and hour is None and len(year) == 2 and len(first + second) < 4
    return None if len(year) == 1 or is_bare else found


def _needs_order(found: re.Match[str] | None) -> TypeGuard[re.Match[str]]:
    return found is not None and len(found[1]) <= 2 and found[3].isdigit() and found[2] != "."


def _order_shown(found: re.Match[str]) -> DateOrder | None:
    first, second = int(found[1]), int(found[3])
    if not min(first, second) <= len(_MONTHS) < max(first, second) <= 31:
        return None
    return "day-first" if first > second else "month-first"


def _in_doubt(name: str, found: re.Match[str], cure: str) -> UsageError:
    dates = f"The dates in {name}, such as {found.string!r},"
    return UsageError(f"{dates} could have the day or the month first; {cure}.")
