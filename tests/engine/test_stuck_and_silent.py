"""A field that stops moving, and an entity that stops reporting."""

import numpy as np
import pytest

from streamdet import Detector
from tests.engine.timelines import DAY_S, HOUR_S, MONDAY_S, clock, judge, openings


@pytest.fixture
def random():
    return np.random.default_rng(41)


def story(result):
    return [(i.key, i.type, i.resolution or i.status) for i in result.incidents]


def test_a_stuck_field_is_one_incident_each_time(random):
    rows = random.normal(20, 1, size=(9_000, 3)).round(2)
    rows[3_000:4_000, 1] = rows[6_000:6_500, 1] = 20.123
    result = judge(rows, MONDAY_S + 60 * np.arange(9_000))
    assert story(result) == [(None, "stuck", "open"), (None, "stuck", "recovered")] * 2
    opened, ended = result.incidents[:2]
    assert (opened.source["row"], ended.source["row"], ended.records) == (3_030, 4_000, 1_000)
    assert (ended.id, ended.fields, ended.summary) == (opened.id, ["x1"], "x1 is stuck at 20.123")
    assert (ended.start, ended.end) == ("2027-03-03T02:00:00.000Z", "2027-03-03T18:40:00.000Z")


def test_switches_constants_and_rare_counts_may_rest(random):
    ticks = np.arange(9_000)
    rows = np.c_[ticks // 40 % 2, random.random(9_000) < 0.5, 0 * ticks, random.poisson(0.2, 9_000)]
    rows[5_000:] = rows[5_000]
    assert "stuck" not in {incident.type for incident in judge(rows).incidents}


def test_a_field_that_rests_every_night_is_stuck_only_at_first(random):
    times = clock(10, 300)
    sun = np.maximum(-np.cos(2 * np.pi * times / DAY_S), 0) * random.normal(1, 0.02, len(times))
    assert [i for i in openings(judge(sun, times), 3 * 288) if i.type == "stuck"] == []


def fleet(random, days=1, step_s=60, size=6):
    times = np.repeat(clock(days, step_s), size)
    keys = np.resize([f"pump-{n}" for n in range(size)], len(times))
    return random.normal(size=(len(times), 2)), times + random.uniform(0, 3, len(times)), keys


def during(times, first_hour, last_hour):
    return (times >= MONDAY_S + first_hour * HOUR_S) & (times < MONDAY_S + last_hour * HOUR_S)


def without(lost, rows, times, keys):
    return judge(rows[~lost], times[~lost], keys[~lost])


def test_a_steady_entity_that_stops_is_silent_each_time(random):
    rows, times, keys = fleet(random)
    lost = (keys == "pump-2") & (during(times, 6, 10) | during(times, 15, 16))
    result = without(
        lost | (random.random(len(rows)) < 0.03) & (keys != "pump-2"), rows, times, keys
    )
    assert story(result) == [("pump-2", "silent", "open"), ("pump-2", "silent", "recovered")] * 2
    opened, ended = result.incidents[:2]
    assert opened.source["row"] < 6 * 6 * 62
    assert (ended.id, ended.start[11:16], ended.end[11:16]) == (opened.id, "05:59", "10:00")
    assert opened.summary.startswith("pump-2 has sent nothing since 2027-03-01 05:59:0")
    assert opened.summary.endswith("usually reports every minute")


def test_an_entity_that_was_never_regular_is_not_silent(random):
    times = MONDAY_S + np.cumsum(random.exponential(5, 30_000))
    keys = random.integers(30, size=30_000)
    keys[15_000:] %= 5
    assert judge(random.normal(size=30_000), times, keys).incidents == []


def test_a_pause_that_comes_every_night_becomes_a_habit(random):
    rows, times, keys = fleet(random, days=8, step_s=300)
    lost = (keys == "pump-0") & (times % DAY_S > 18 * HOUR_S)
    assert len(openings(without(lost, rows, times, keys))) == 2


@pytest.mark.parametrize("harm", ["outage", "sorted", "jitter", "absurd", "skew"])
def test_odd_times_silence_nobody(random, harm):
    rows, times, keys = fleet(random, size=40)
    if harm == "outage":
        times[30_000:] += 5 * HOUR_S
    elif harm == "sorted":
        rows, times, keys = (
            column[np.argsort(keys, kind="stable")] for column in (rows, times, keys)
        )
    elif harm == "jitter":
        times += random.uniform(-HOUR_S, HOUR_S, len(times))
    elif harm == "absurd":
        times[np.arange(len(times)) % 3_000 > 2_950] = 4.1e9
    else:
        times[keys == "pump-3"] -= 2 * HOUR_S
    assert judge(rows, times, keys).incidents == []


def test_an_entity_that_dies_in_an_incident_is_not_resolved_until_it_is_retired(random):
    rows, times, keys = fleet(random, days=10, step_s=300)
    rows[(keys == "pump-1") & during(times, 40, 41)] += 30
    kept = (keys != "pump-1") | during(times, 0, 41)
    detector = Detector()
    week, rest = (
        detector.process(rows[part], times[part], keys[part])
        for part in (kept & during(times, 0, 200), kept & during(times, 200, 240))
    )
    assert story(week) == [("pump-1", "outliers", "open"), ("pump-1", "silent", "open")]
    assert story(rest) == [("pump-1", "outliers", "expired"), ("pump-1", "silent", "expired")]
    assert detector.census().open_incidents == 0
