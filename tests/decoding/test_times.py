"""One reading of dates, on a topic, in a file and in `Detector`."""

import json
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from streamdet import Detector
from streamdet.config.input import InputSettings
from streamdet.errors import UsageError
from tests.decoding.samples import decode, encoded, vectors
from tests.files.reading_aids import read_whole
from tools.fuzz import trace

VALUES = [*vectors(99, 1)[:, 0].tolist(), 900.0]
START = datetime(2026, 3, 13, tzinfo=UTC)
DAYS = [START + timedelta(days=n) for n in range(100)]
SECONDS = [START + timedelta(hours=8, seconds=n) for n in range(100)]


def records(times):
    return [{"ts": time, "v": value} for time, value in zip(times, VALUES, strict=True)]


def month_first(moment):
    return f"{moment.month}/{moment.day}/{moment:%Y %H:%M:%S}"


@pytest.mark.parametrize(
    ("moments", "spell"),
    [
        (SECONDS, month_first),
        (DAYS, month_first),  # 4/1/2026 follows the order that 3/13/2026 has shown
        (DAYS, "{:%d/%m/%Y}".format),
        (DAYS, "{:%d.%m.%Y %H:%M}".format),
        (DAYS, "{:%d %b %Y}".format),
        (DAYS, "{:%Y%m%d}".format),
        (SECONDS, "{:%Y%m%d%H%M%S}".format),
        (SECONDS, lambda moment: int(f"{moment:%Y%m%d%H%M%S}")),
        (SECONDS, lambda moment: f"{moment.timestamp() * 1000:.0f}"),
    ],
)
def test_every_source_reads_a_date_alike(moments, spell, tmp_path):
    times, expected = list(map(spell, moments)), [moment.timestamp() for moment in moments]
    for size in (1, 100):
        seen = trace(encoded(records(times)), InputSettings(time="ts"), size=size, restoring=True)
        assert seen.times_s.tolist() == expected
    path = tmp_path / "data"
    table = "ts,v\n" + "".join("{ts},{v}\n".format(**record) for record in records(times))
    for text in (table, json.dumps(records(times))):
        path.write_text(text)
        assert read_whole(path, time="ts").times_s == expected
    detector = Detector()
    detector.process(np.c_[VALUES[:-1]], times[:-1])
    detector.save(path)
    (alert,) = Detector.load(path).process([VALUES[-1:]], times[-1:], explain=True).alerts
    assert datetime.fromisoformat(alert.time) == moments[-1]


def test_the_stated_order_reads_a_file_that_opens_past_the_12th(tmp_path):
    (tmp_path / "data").write_text("ts,v\n3/13/2026 08:00:00,1.5\n")
    whole = read_whole(tmp_path / "data", time="ts", dates="month-first")
    assert whole.times_s == [SECONDS[0].timestamp()]


def test_the_order_is_never_guessed_on_a_topic_or_in_a_detector():
    times = ["3/4/2026"] * 100
    with pytest.raises(UsageError, match=r"ts, such as '3/4/2026'.*set input\.dates"):
        decode(records(times), time="ts")
    with pytest.raises(UsageError, match="day or the month first; give datetimes"):
        Detector().process(np.c_[VALUES], times)
    for order, day in [("day-first", "2026-04-03T00Z"), ("month-first", "2026-03-04T00Z")]:
        seen = decode(records(times), time="ts", dates=order)
        assert set(seen.times_s) == {datetime.fromisoformat(day).timestamp()}


def test_a_stray_doubtful_date_stops_no_worker_and_is_pointed_out():
    seen = decode(records(["2026-03-13", "3/4/2026"] + ["2026-03-13"] * 98), time="ts", topic="t")
    assert np.flatnonzero(np.isnan(seen.times_s)).tolist() == [1]
    assert "without a readable ts, such as offset 1," in seen.notices[-1]


def test_a_count_that_passes_through_a_dates_digits_stays_a_count():
    counts = list(range(20_260_250, 20_260_350))
    assert decode(records(map(str, counts)), time="ts").times_s.tolist() == counts
