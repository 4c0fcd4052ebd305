"""Columns of numbers as spreadsheets write them: with either decimal mark, groups and units."""

import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamdet.core.records import Bools, Floats
from streamdet.core.wording import listed
from streamdet.errors import UsageError
from streamdet.ingest.files import units
from streamdet.ingest.files.cells import texts
from streamdet.ingest.values import MISSING_WORDS, is_missing, to_number

POINT, COMMA = ".", ","
OTHER_MARK = {POINT: COMMA, COMMA: POINT}
GAPS = " '\u00a0\u202f\u2009\u2019"
SYMBOLS = "[$€£¥%]"
EVIDENCE_ROWS = 2048
UNIT_ROWS = 64
MIN_EVIDENCE_SHARE = 0.05
"""A few stray cells must not change the meaning of all the others."""


def _spelling(mark: str) -> str:
    group = f"[{OTHER_MARK[mark]}{GAPS}]"
    whole = rf"([0-9]+|[1-9][0-9]{{0,2}}({group}[0-9]{{2,3}})*{group}[0-9]{{3}})"
    number = rf"({whole}([{mark}][0-9]*)?|[{mark}][0-9]+)([eE][-+]?[0-9]+)?"
    return rf"^([-+]?{SYMBOLS}?|{SYMBOLS}[-+]){number}([{GAPS}]?{SYMBOLS})?$"


_MISSING = pa.array(sorted(case(w) for w in MISSING_WORDS for case in (str.lower, str.upper)))
SPELLING = {mark: _spelling(mark) for mark in (POINT, COMMA)}
_BARE = "-+0123456789., "
_ANY_SPELLING = re.compile("|".join(SPELLING.values()) + r"|^[-+]?(?i:inf|infinity)$")


def looks_like_number(cell: str) -> bool:
    return bool(_ANY_SPELLING.match(_plain(cell)))


def looks_like_quantity(cell: str) -> bool:
    """A number, with or without a unit."""
    return looks_like_number(cell) or looks_like_number(units.split_unit(cell)[0])


def is_text(column: pa.Array) -> bool:
    return bool(pa.types.is_string(column.type))


def holds_numbers(column: pa.Array) -> bool:
    if not is_text(column):
        kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
        return any(is_kind(column.type) for is_kind in (*kinds, pa.types.is_duration))
    present = [cell for cell in texts(column) if not is_missing(cell)]
    numbers = sum(map(looks_like_number, present))
    if 2 * numbers < len(present) and not units.are_lettered(present):
        numbers = sum(map(looks_like_quantity, present))
    return numbers > 0 and 2 * numbers >= len(present)


class NumberReader:
    """Learns each column's decimal mark from the cells that can be read in only one way, and its
    unit from its first cells. Without a `file_name` it only guesses, and refuses no mix of units.
    """

    def __init__(self, file_name: str, decimal: str | None, likely: str | None) -> None:
        self._file_name = file_name
        self._stated = decimal and {"point": POINT, "comma": COMMA}[decimal]
        self._likely = likely
        self._marks: dict[str, str] = {}
        self._units: dict[str, str] = {}

    def read(self, columns: Mapping[str, pa.Array]) -> dict[str, tuple[Floats, list[int]]]:
        """Each column's values, NaN where missing, and the rows that hold no number at all."""
        quick = {name: self._read_plain(name, column) for name, column in columns.items()}
        bare, factors = dict(columns), {}
        for name, column in columns.items():
            if (plain := quick[name]) is not None and not self._units.get(name):
                if name not in self._units and not np.isnan(plain).all():
                    self._units[name] = ""
            elif self._unit(name, column) is not None and (
                cut := self._without_units(name, column)
            ):
                bare[name], factors[name] = cut
                quick[name] = self._read_plain(name, bare[name])
        if not self._stated and any(values is None for values in quick.values()):
            self._learn(bare)
            quick = {
                n: v if self._mark(n) != COMMA else self._read_plain(n, bare[n])
                for n, v in quick.items()
            }
        read = {
            name: self._read_untidy(name, bare[name]) if values is None else (values, [])
            for name, values in quick.items()
        }
        return read | {name: _converted(*read[name], by) for name, by in factors.items()}

    def unit_notices(self, opening: Mapping[str, pa.Array]) -> list[str]:
        """Says in which unit each column that has one will be read."""
        found = {name: self._unit(name, cells) for name, cells in opening.items() if is_text(cells)}
        phrases = [f"{name} in {unit}" for name, unit in found.items() if unit]
        return [f"Reading {listed(phrases)}."] if phrases else []

    def _unit(self, name: str, column: pa.Array) -> str | None:
        """None until the column has shown a number."""
        if name not in self._units:
            first = texts(_without_missing(column).drop_null()[:UNIT_ROWS])
            if (usual := units.usual_unit(first)) is None:
                return None
            self._units[name] = usual
        return self._units[name]

    def _without_units(self, name: str, column: pa.Array) -> tuple[pa.Array, Floats] | None:
        """The cells without their known units, and each one's factor, NaN where none will do.

        None if there is nothing to take off or convert.
        """
        usual = self._units[name]
        is_marked = pc.binary_length(pc.ascii_trim(column.fill_null(""), _BARE)).to_numpy() > 0
        marked = pc.utf8_trim_whitespace(column.filter(pa.array(is_marked)))
        sign, currency, number, suffix = pc.extract_regex(marked, units.CELL).flatten()
        spelled = pc.binary_join_element_wise(currency, suffix, "").fill_null("?")
        encoded = pc.dictionary_encode(spelled)
        spellings, places = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
        is_known = np.array([units.unit_of(one) is not None for one in spellings], bool)[places]
        if not (usual or is_known.any()):
            return None
        sizes = np.array([units.factor(one, usual) for one in spellings], float)[places]
        is_other = is_known & np.isnan(sizes) & (np.array(spellings, object) != "")[places]
        if usual and self._file_name and is_other.any():
            raise UsageError(
                f"The column {name} of {self._file_name} is in {usual}, but also holds "
                f"{marked[int(is_other.argmax())].as_py()!r}, which cannot be converted; export "
                "it in one unit or unformatted, or leave it out with --ignore."
            )
        factors = np.full(len(column), units.factor("", usual) or np.nan)
        factors[is_marked] = np.where(is_known, sizes, 1.0)
        digits = pc.replace_substring(pc.binary_join_element_wise(sign, number, ""), "\u2212", "-")
        cells = pc.if_else(pa.array(is_known), digits, marked)
        return pc.replace_with_mask(column, pa.array(is_marked), cells), factors

    def _mark(self, name: str) -> str | None:
        """A column without evidence of its own follows the others, if they agree."""
        if mark := self._stated or self._marks.get(name):
            return mark
        others = set(self._marks.values())
        return others.pop() if len(others) == 1 else None

    def _learn(self, columns: Mapping[str, pa.Array]) -> None:
        for name, column in columns.items():
            if name in self._marks or not is_text(column):
                continue
            marked = _with_marks(column)[:EVIDENCE_ROWS]
            point, comma = (_matches(marked, SPELLING[mark]) for mark in (POINT, COMMA))
            votes = {POINT: int((point & ~comma).sum()), COMMA: int((comma & ~point).sum())}
            mark = max(votes, key=votes.__getitem__)
            if votes[mark] > MIN_EVIDENCE_SHARE * (point | comma).sum():
                self._marks[name] = mark

    def _read_plain(self, name: str, column: pa.Array) -> Floats | None:
        """None unless every cell is missing or a bare number."""
        if not is_text(column):
            return _stored_numbers(name, column)
        if self._mark(name) == COMMA:
            if pc.any(pc.match_substring(column, POINT)).as_py():
                return None
            column = pc.replace_substring(column, COMMA, POINT)
        with suppress(pa.ArrowInvalid):
            _floats(column[:16])  # A cast that fails is slow, so try a few cells first.
            return _floats(column)
        with suppress(pa.ArrowInvalid):
            _floats(_without_missing(column[:16]))
            return _floats(_without_missing(column))
        return None

    def _read_untidy(self, name: str, column: pa.Array) -> tuple[Floats, list[int]]:
        mark = self._mark(name) or self._settle_doubt(name, column)
        encoded = pc.dictionary_encode(pc.utf8_trim_whitespace(column.fill_null("")))
        cells = encoded.dictionary
        is_number = _matches(cells, SPELLING[mark])
        bare = pc.replace_substring_regex(
            cells.filter(pa.array(is_number)), f"[{OTHER_MARK[mark]}{GAPS}+]|{SYMBOLS}", ""
        )
        values, stray = np.full(len(cells), np.nan), np.zeros(len(cells), dtype=bool)
        values[is_number] = _floats(pc.replace_substring(bare, COMMA, POINT))
        rest = cells.filter(pa.array(~is_number)).to_pylist()
        for place, cell in zip(np.flatnonzero(~is_number), rest, strict=True):
            try:
                values[place] = _read_odd_cell(cell, mark)
            except ValueError:
                stray[place] = True
        places = encoded.indices.to_numpy()
        return values[places], np.flatnonzero(stray[places]).tolist()

    def _settle_doubt(self, name: str, column: pa.Array) -> str:
        marked = _with_marks(column)
        doubtful = marked.filter(pa.array(_matches(marked, r"^\D*[1-9]\d{0,2},\d{3}\D*$")))
        if not len(doubtful):
            return POINT
        if self._likely:
            return self._marks.setdefault(name, self._likely)
        raise UsageError(
            f"In the column {name} of {self._file_name}, the comma in {doubtful[0].as_py()!r} "
            "could mark decimals or thousands; pass --decimal comma or --decimal point."
        )


def _converted(values: Floats, strays: list[int], factors: Floats) -> tuple[Floats, list[int]]:
    """Zero is the same in any unit. Another number whose unit is amiss becomes a stray."""
    rows = np.flatnonzero((factors != 1) & (values != 0) & ~np.isnan(values))
    values = values.copy()
    # Rounded, or 1.1 s would be 1100.0000000000002 ms.
    values[rows] = [float(f"{value:.15g}") for value in (values[rows] * factors[rows]).tolist()]
    return values, sorted(strays + rows[np.isnan(factors[rows])].tolist())


def _read_odd_cell(cell: str, mark: str) -> float:
    if OTHER_MARK[mark] in (plain := _plain(cell)):
        raise ValueError(cell)
    return to_number(plain.replace(COMMA, POINT))


def _plain(cell: str) -> str:
    """Full-width digits and the typographic minus, as ASCII."""
    return unicodedata.normalize("NFKC", cell).replace("\u2212", "-")


def _floats(column: pa.Array) -> Floats:
    values: Floats = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return values


def _stored_numbers(name: str, column: pa.Array) -> Floats:
    try:
        return _floats(column.cast(pa.int64()) if pa.types.is_duration(column.type) else column)
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:
        raise UsageError(
            f"The column {name} holds {column.type}, not numbers; leave it out with --ignore."
        ) from None


def _without_missing(column: pa.Array) -> pa.Array:
    trimmed = pc.ascii_trim_whitespace(column)
    return pc.if_else(pc.is_in(trimmed, _MISSING), pa.scalar(None, pa.string()), trimmed)


def _with_marks(column: pa.Array) -> pa.Array:
    has_mark = pc.or_(pc.match_substring(column, POINT), pc.match_substring(column, COMMA))
    return pc.utf8_trim_whitespace(column.filter(has_mark))


def _matches(column: pa.Array, pattern: str) -> Bools:
    found: Bools = pc.match_substring_regex(column, pattern).to_numpy(zero_copy_only=False)
    return found
