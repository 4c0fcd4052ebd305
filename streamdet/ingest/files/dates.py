"""Dates as people and spreadsheets spell them, put into ISO 8601."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamdet.core.records import Floats
from streamdet.errors import UsageError
from streamdet.ingest.values import epoch_seconds, to_times

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_PART = r"(\d{4}|\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?"
_DATE = re.compile(
    rf"\s*(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"{_PART}([-/. ]) ?{_PART}(?:[-/. ] ?|, )(\d{{4}}|\d{{1,2}})"
    r"(?:(?:[T_:]|,? +)(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?\s*([ap]m)?"
    r"\s*(?:Z|UTC|GMT)?([-+]\d\d(?::?\d\d)?)?)?\s*$",
    re.IGNORECASE,
)
_COMPACT = re.compile(
    r"((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)(?:[T_ ]?([0-2]\d)([0-5]\d)([0-5]\d)?)?"
)
_CLOCK = re.compile(r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)?$")
_ISO_START = re.compile(r"\s*\d{4}-\d\d-\d\d([T ]\d\d:[\d:.]+(Z|[-+][\d:]+)?)?\s*$")

DAY_S = 86_400
SERIAL_OF_1970, SERIAL_OF_2100 = 25_569, 73_051
"""Spreadsheets count days from the end of 1899."""
TWO_DIGIT_YEARS_FROM = 1969


def _date_parts(cell: str) -> re.Match[str] | None:
    """None also for a version such as 1.4.2 or 2.10.15, which has a date's shape."""
    found = _DATE.match(cell)
    if not found or len(found[1]) > 2 or not found[3].isdigit():
        return found
    first, mark, second, year, hour = found.groups()[:5]
    is_bare = mark == "." and hour is None and len(year) == 2 and len(first + second) < 4
    return None if len(year) == 1 or is_bare else found


def looks_like_date(cell: str) -> bool:
    found = _date_parts(cell)
    if not found:
        return bool(_CLOCK.match(cell))
    return all(part.isdigit() or _month(part) for part in (found[1], found[3]))


def is_compact_date(cell: str) -> bool:
    """As in 20260311 or 20260311080000, which as epoch numbers would be in 1970 and 2612."""
    return bool(_COMPACT.fullmatch(cell))


def needs_respelling(cell: str) -> bool:
    return bool(_date_parts(cell) or is_compact_date(cell)) and not _ISO_START.match(cell)


class DateReader:
    """Reads one column. `all_cells` is called only to tell whether days or months come first."""

    def __init__(
        self, where: str, day_first: bool | None, all_cells: Callable[[], Iterable[str]]
    ) -> None:
        self._where = where
        self._stated = day_first
        self._all_cells = all_cells

    def read(self, column: pa.Array) -> Floats:
        """Seconds since the epoch of a column of dates; NaN where unreadable."""
        if pa.types.is_integer(column.type):
            column = column.cast(pa.string())
        for zone in ("UTC", None):
            try:
                column[:1].cast(kind := pa.timestamp("us", zone), safe=False)
                micros = column.cast(kind, safe=False).cast(pa.int64())
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
                continue
            seconds: Floats = micros.to_numpy(zero_copy_only=False) / 1e6
            return seconds
        encoded = pc.dictionary_encode(column.cast(pa.string()).fill_null(""))
        distinct = to_times([self.respell(cell) for cell in encoded.dictionary.to_pylist()])
        return distinct.take(np.asarray(encoded.indices))

    def respell(self, cell: str) -> str:
        """Text that is no date comes back as it was."""
        if compact := _COMPACT.fullmatch(cell):
            return "{}-{}-{}T{}:{}:{}".format(*compact.groups("00"))
        if not (found := _date_parts(cell)):
            return cell
        first, mark, second, third, hour, minute, whole_s, fraction, half, zone = found.groups()
        if len(first) == 4 and first.isdigit():
            year, month, day = first, second, third
        elif not second.isdigit() or (first.isdigit() and self._is_day_first(mark)):
            day, month, year = first, second, third
        else:
            month, day, year = first, second, third
        if not day.isdigit() or not _month(month):
            return cell
        full_year = int(year)
        if len(year) <= 2:
            full_year = TWO_DIGIT_YEARS_FROM + (full_year - TWO_DIGIT_YEARS_FROM) % 100
        hours = int(hour or 0)
        if half:
            hours = hours % 12 + 12 * (half.lower() == "pm")
        clock = f"{hours:02}:{minute or '00'}:{whole_s or '00'}.{fraction or '0'}{zone or ''}"
        return f"{full_year:04}-{_month(month):02}-{int(day):02}T{clock}"

    def _is_day_first(self, mark: str) -> bool:
        if self._stated is not None:
            return self._stated
        return mark == "." or self._shows_day_first  # Nobody puts the month first with dots.

    @cached_property
    def _shows_day_first(self) -> bool:
        doubtful = None
        for cell in self._all_cells():
            found = _date_parts(cell)
            if not found or len(found[1]) > 2 or not found[3].isdigit():
                continue
            first, second = int(found[1]), int(found[3])
            if (first > len(MONTHS)) != (second > len(MONTHS)):
                return first > second
            doubtful = doubtful or (cell if first != second else None)
        if doubtful is None:
            return True
        raise UsageError(
            f"The dates in {self._where}, such as {doubtful!r}, could have the day or the month "
            "first; pass --dates day-first or --dates month-first."
        )


def are_serial_dates(name: str, values: Floats) -> bool:
    """Days have long fractions that come to whole seconds; a count of seconds has not."""
    values = values[np.isfinite(values)]
    if not len(values) or values.min() < SERIAL_OF_1970 or values.max() > SERIAL_OF_2100:
        return False
    if re.search("date|datum|day|stamp", name, re.IGNORECASE):
        return True
    return _are_whole(values * DAY_S, 0.05) and not _are_whole(values * 1000, 1e-4)


def numbers_as_times(values: Floats, are_serial: bool) -> Floats:
    if are_serial:
        return np.round((values - SERIAL_OF_1970) * DAY_S, 3)
    return epoch_seconds(values)


def _are_whole(values: Floats, tolerance: float) -> bool:
    return bool(np.all(np.abs(values - np.round(values)) <= tolerance))


def _month(text: str) -> int:
    """0 if the text names no month."""
    if text.isdigit():
        return int(text)
    return MONTHS.index(text[:3].lower()) + 1 if text[:3].lower() in MONTHS else 0
