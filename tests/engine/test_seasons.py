"""A value is judged against what is usual at its time."""

import re
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from streamdet import Detector
from streamdet.config.load import validate_settings
from streamdet.core.records import Batch, Fields
from streamdet.engine.engine import Engine
from streamdet.engine.local_time import local_times
from streamdet.errors import UsageError
from tests.engine.timelines import DAY_S, HOUR_S, MONDAY_S, clock, judge, openings, rows_of, traffic


@pytest.fixture(params=[21, 22])
def random(request):
    return np.random.default_rng(request.param)


def noisy(level, random):
    return level * random.normal(1, 0.03, len(level))


def first_row_at(times, days, hours):
    return int(np.searchsorted(times, MONDAY_S + days * DAY_S + hours * HOUR_S))


@pytest.mark.parametrize("step_s", [5, 300, 3_600, "random"])
def test_night_traffic_at_noon_pages_at_any_sampling_rate(random, step_s):
    times = clock(12, 200 if step_s == "random" else step_s)
    if step_s == "random":
        times = np.sort(random.uniform(times[0], times[-1], len(times)))
    rows, fault = noisy(traffic(times), random), first_row_at(times, 11, 12)
    rows[fault : fault + 2] = 250
    result = judge(rows, times)
    settled = first_row_at(times, 4, 0)
    (incident,) = openings(result, settled)
    assert incident.source["row"] == fault
    assert np.delete(result.outlier, [fault, fault + 1])[settled:].mean() < 0.01
    (reason,) = incident.why
    assert reason.expected == pytest.approx(1_000, rel=0.04)
    assert 850 < reason.usual[0] < 975 < 1_025 < reason.usual[1] < 1_150
    assert re.fullmatch(r"x0 is 250, usually \d+ to 1,\d+ at 12:\d\d", incident.summary)


def test_a_season_that_switches_on_neither_floods_nor_deafens(random):
    times = clock(6, 120)
    rows = random.normal(traffic(times)[:, None], 10, (len(times), 5))
    rows[3_300:3_380, 3] += 180
    flagged = judge(rows, times).outlier
    assert flagged[700:3_300].sum() <= 8
    assert flagged[3_300:3_380].all()


def test_a_weekday_as_quiet_as_a_weekend(random):
    times = clock(31, 600)
    day = (times - MONDAY_S) // DAY_S
    rows = noisy(traffic(times) * np.where(day % 7 >= 5, 0.4, 1), random)
    fault = first_row_at(times, 29, 14)
    rows[fault : fault + 6] *= 0.4
    (incident,) = openings(judge(rows, times), first_row_at(times, 15, 0))
    assert incident.summary.endswith("on a Tuesday at 14:00")


@pytest.mark.parametrize(("period_s", "step_s", "days"), [(DAY_S, 60, 12), (HOUR_S, 10, 3)])
def test_a_job_is_normal_at_its_time_and_only_then(random, period_s, step_s, days):
    times = clock(days, step_s)
    running = (times % period_s >= period_s / 12) & (times % period_s < period_s / 12 + 10 * step_s)
    stray = len(times) - period_s // step_s // 2
    running[stray : stray + 10] = True
    result = judge(np.where(running, 70, 10) + random.normal(0, 1.5, len(times)), times)
    assert rows_of(openings(result, len(times) // 2)) == [stray]


@pytest.mark.parametrize("step_s", [10, 300, 3_600])
def test_a_stream_without_a_season_passes_unchanged(random, step_s):
    rows = random.normal(size=(12_000, 3))
    timed, untimed = judge(rows, MONDAY_S + step_s * np.arange(12_000)), judge(rows)
    np.testing.assert_array_equal(timed.score, untimed.score)


@pytest.mark.parametrize("harm", ["jitter", "absurd", "missing", "repeated", "gaps"])
def test_bad_times_page_nobody_and_hide_no_fault(random, harm):
    times = clock(14, 120)
    rows, fault = noisy(traffic(times), random), first_row_at(times, 13, 12)
    rows[fault : fault + 10] = 250
    some = (random.random(len(times)) < 0.02) | (np.arange(len(times)) % 1_500 < 25)
    some[fault - 30 :] = False
    if harm == "jitter":
        times += random.uniform(-HOUR_S, HOUR_S, len(times))
    elif harm == "absurd":
        times[some] = random.choice([0, 4.1e9], some.sum())
    elif harm == "missing":
        times[some] = np.nan
    elif harm == "repeated":
        times -= times % 1_200
    else:
        rows, times, fault = rows[~some], times[~some], fault - some.sum()
    assert rows_of(openings(judge(rows, times), 3_000)) == [fault]


def wall_clock_s(times, zone):
    offsets = [datetime.fromtimestamp(t, ZoneInfo(zone)).utcoffset() for t in times.tolist()]
    return times + [offset.total_seconds() for offset in offsets]


def working_days(random):
    """Paris puts its clocks forward on day 27."""
    times = clock(32, 300)
    hour = wall_clock_s(times, "Europe/Paris") % DAY_S / HOUR_S
    return noisy(np.where((hour >= 9) & (hour < 18), 80, 20), random), times


def test_seasons_follow_the_zone_through_a_change_of_the_clocks(random):
    rows, times = working_days(random)
    assert openings(judge(rows, times, timezone="Europe/Paris"), 1_000) == []
    assert min(rows_of(openings(judge(rows, times), 1_000))) > 27 * 288


def test_naming_the_zone_later_keeps_the_seasons(random):
    rows, times = working_days(random)
    early, late = (
        Batch(rows[s, None], np.arange(len(rows))[s], None, times[s])
        for s in (slice(3_000), slice(3_000, None))
    )
    engine = Engine(validate_settings({}), Fields(("a",)))
    engine.process(early)
    zoned = validate_settings({"detector": {"timezone": "Europe/Paris"}})
    assert Engine.restore(engine.to_parts(), zoned).process(late).incidents == []


@pytest.mark.parametrize("zone", ["America/St_Johns", "Australia/Lord_Howe", "Asia/Kathmandu"])
def test_local_times_agree_with_the_standard_library(random, zone):
    times = random.uniform(1.7e9, 1.9e9, 2_000)
    np.testing.assert_array_equal(local_times(times, zone), wall_clock_s(times, zone))
    assert np.isnan(local_times(np.array([np.nan]), zone)).all()
    assert len(local_times(np.empty(0), zone)) == 0


@pytest.mark.parametrize("zone", ["Paris", "../etc", "", "Europe"])
def test_an_unknown_zone_is_refused(zone):
    with pytest.raises(UsageError, match="IANA name"):
        Detector(timezone=zone)
