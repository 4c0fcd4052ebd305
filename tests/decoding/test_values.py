import math
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamdet.ingest.values import MAX_KEY_CHARS, to_key, to_keys, to_number
from tests.decoding.samples import to_time, to_times

quick = settings(derandomize=True, deadline=None, max_examples=100, database=None)
cells = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.binary()


@pytest.mark.parametrize(
    ("cell", "number"),
    [(" 1.5 ", 1.5), ("1e3", 1e3), (True, 1), ("FALSE", 0), (Decimal("2.5"), 2.5), (7, 7)],
)
def test_numbers(cell, number):
    assert to_number(cell) == number


def test_numbers_too_large_for_a_float_are_extreme():
    assert [to_number(c) for c in (10**400, -(10**400), "-Infinity")] == [np.inf, -np.inf, -np.inf]


@pytest.mark.parametrize("cell", [None, "", " ", "NA", "n/a", "#N/A", "NULL", "NaN", "\\N"])
def test_missing_values(cell):
    assert math.isnan(to_number(cell))


@pytest.mark.parametrize("cell", ["hot", "1,5", "2024_01", "0x10", "12 kg", b"1", [1], {}])
def test_other_cells_are_no_numbers(cell):
    with pytest.raises(ValueError, match="not a number"):
        to_number(cell)


def test_a_key_is_the_same_in_every_type():
    assert {to_key(cell) for cell in (17, 17.0, "17", b"17")} == {"17"}
    assert {to_key(cell) for cell in (None, "", b"", math.nan, {}, [1])} == {None}
    assert to_key((17).to_bytes(4)) == "0x00000011"
    assert to_key("pümpe".encode()) == "pümpe"


def test_long_keys_are_cut_but_stay_apart():
    first, second = to_key("k" * 9000 + "a"), to_key("k" * 9000 + "b")
    assert first != second
    assert len(first) == MAX_KEY_CHARS


@pytest.mark.parametrize(
    ("column", "keys"),
    [
        ([1, 1.0, "1", None, "", 2.5, math.nan], ["1", "1", "1", None, None, "2.5", None]),
        ([True, None, "true", False], ["true", None, "true", "false"]),
        ([1, True, 0.0, False], ["1", "true", "0", "false"]),
    ],
)
def test_keys_of_mixed_types(column, keys):
    assert to_keys(column) == keys


@quick
@given(st.lists(cells) | st.lists(st.integers()) | st.lists(st.binary()) | st.lists(st.text()))
def test_a_column_is_read_like_its_cells(column):
    assert to_keys(column) == [to_key(cell) for cell in column]
    np.testing.assert_array_equal(to_times(column), [to_time(cell) for cell in column])


@quick
@given(st.integers(10**12, 4 * 10**12))
def test_every_spelling_of_a_moment_gives_the_same_bits(ms):
    moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=ms)
    naive = moment.replace(tzinfo=None)
    spellings = [ms / 1000, ms, str(ms), ms * 1000, ms * 10**6, moment, naive, moment.isoformat()]
    spellings += [f"{naive}", f"{naive} UTC", f"{naive:%Y/%m/%d %H:%M:%S.%f}"]
    spellings += [f"{(naive + timedelta(hours=2)).isoformat()}+02:00", f"{naive.isoformat()}z"]
    assert set(to_times(spellings)) == {ms / 1000}


def test_dates_and_unreadable_times():
    assert to_time(date(1970, 1, 3)) == to_time("1970-01-03") == 2 * 86_400
    assert np.isnan(to_times([None, "soon", True, math.inf, 10**400, "01/02/2027", {}])).all()
