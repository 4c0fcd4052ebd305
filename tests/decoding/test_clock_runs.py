"""A long column of dates gives the same bits as its cells do one by one."""

import random
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from streamdet.ingest.clock_runs import seconds_in_runs
from streamdet.ingest.times import TimeReader

SPELLINGS = [
    "%Y-%m-%dT%H:%M:%S.%fZ",
    "%Y-%m-%dT%H:%M:%S.%f987+05:30",
    "%Y-%m-%dT%H:%M:%S-03:00[America/Sao_Paulo]",
    "%Y-%m-%d %H:%M:%S,%f",
    "%m/%d/%Y %I:%M:%S %p",
    "%d.%m.%y %H:%M:%S.%f",
    "%d/%b/%Y:%H:%M:%S +0000",
]


def moments(year, count=400):
    draw, start = random.Random(year).randrange, datetime(year, 3, 12, 23, 40, tzinfo=UTC)
    return [start + timedelta(seconds=9 * n, microseconds=draw(10**6)) for n in range(count)]


def test_one_date_an_hour_is_parsed():
    given, parsed = moments(2026), []

    def parse(text):
        parsed.append(text)
        return datetime.fromisoformat(text).timestamp()

    seconds = seconds_in_runs([f"{moment:{SPELLINGS[0]}}" for moment in given], parse)
    assert seconds.tolist() == [moment.timestamp() for moment in given]
    assert len(parsed) == 2


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("year", [1700, 1969, 2026, 2105, 2400, 9999])
def test_damaged_dates_are_read_as_they_are_alone(spelling, year):
    draws = random.Random(year)
    cells = [f"{moment:{spelling}}" for moment in moments(year)]
    for row in draws.sample(range(1, len(cells)), 120):
        at, char = draws.randrange(len(cells[row]) + 1), draws.choice([*"0569 .,-Zé٣\0", "", "00"])
        damaged = cells[row][:at] + char + cells[row][at + 1 :]
        cells[row] = damaged if row % 20 else None
    alone = TimeReader()
    np.testing.assert_array_equal(TimeReader().read(cells), [*map(alone.date_seconds, cells)])
