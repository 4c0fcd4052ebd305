"""Bursts, lasting shifts, the stream's pace, and the incidents that report them."""

import numpy as np
import pytest

from streamdet import Detector

START_S = 1.8e9


def noise(length, fields=4, seed=0):
    return np.random.default_rng(seed).normal(size=(length, fields))


def story(result):
    return [incident.resolution or incident.status for incident in result.incidents]


def spoiled(times):
    """Some stamps from 1970 and 2099, singly and in runs, and the rest somewhat out of order."""
    random = np.random.default_rng(1)
    times = times + random.normal(0, 20 * (times[1] - times[0]), len(times))
    wrong = np.repeat(random.random(len(times) // 50 + 1) < 0.01, 50)[: len(times)]
    wrong |= random.random(len(times)) < 0.01
    times[wrong] = np.where(np.arange(len(times)) // 700 % 2, 0, 4.1e9)[wrong]
    times[0] = 0
    return times


@pytest.mark.parametrize("seed", range(3))
def test_a_burst_is_one_incident_and_is_not_learned(seed):
    rows = noise(20_000, seed=seed)
    rows[8_000:8_500, 2] += 10
    rows[15_000, 2] += 10
    result = Detector().process(rows[:14_000], START_S + np.arange(14_000))
    assert result.outlier[8_000:8_500].all()
    assert story(result) == ["open", "recovered"]
    opened, resolved = result.incidents
    assert opened.id == resolved.id
    assert (opened.end, resolved.fields) == (None, ["x2"])
    assert resolved.records == pytest.approx(500, abs=3)
    assert resolved.peak_score == pytest.approx(np.nanmax(result.score), abs=1e-3)
    assert resolved.start == "2027-01-15T10:13:20.000Z"
    assert Detector().process(rows).outlier[15_000]


@pytest.mark.parametrize("size", [8, 1e4, 1e12])
def test_a_lasting_shift_is_one_incident_that_is_adopted(size):
    rows = noise(20_000)
    rows[8_000:, :2] += size
    rows[16_000, 0] += 14
    result = Detector().process(rows[:15_000])
    assert result.outlier[8_000:10_400].mean() > 0.99
    assert result.outlier[11_000:].mean() < 0.003
    assert np.isfinite(result.score[64:]).all()
    assert story(result) == ["open", "adopted"]
    assert Detector().process(rows).outlier[16_000]


@pytest.mark.parametrize("spell", [100, 500, 2_000, 4_000])
def test_a_machine_that_switches_on_and_off_becomes_normal(spell):
    rows = noise(30_000) + (np.arange(30_000) // spell % 2)[:, None] * [15, 15, 0, 0]
    assert Detector().process(rows).outlier[10_000:].mean() < 0.03


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_modes_that_come_in_spells_become_normal_at_any_pace(seed, timed):
    random = np.random.default_rng(seed)
    spells = random.choice(3, 2_000, p=[0.6, 0.3, 0.1]).repeat(200)
    rows = random.normal(0, 6, (3, 8))[spells] + noise(len(spells), 8, seed)
    times = START_S + np.arange(len(rows)) / 10_000 if timed else None
    assert Detector().process(rows, times).outlier[200_000:].mean() < 0.005


def test_a_second_fault_soon_after_the_first_is_flagged_as_long():
    detector = Detector()
    for minute, shift in enumerate([0, 10, *[0] * 10, 10]):
        times = START_S + 60 * minute + np.arange(60_000) / 1_000
        flagged = detector.process(noise(60_000, 1, minute) + shift, times).outlier
    assert flagged.mean() > 0.999


def test_a_dozen_short_bursts_stay_flagged():
    rows, faulty = noise(40_000), np.arange(40_000) % 3_000 >= 2_700
    rows[faulty, 0] += 10
    assert Detector().process(rows).outlier[faulty].mean() > 0.99


@pytest.mark.parametrize("seed", range(4))
def test_a_shift_on_a_daily_cycle_is_never_called_recovered(seed):
    day = np.sin(2 * np.pi * np.arange(5_000) / 1_440)
    rows = noise(5_000, 3, seed) * [0.2, 1, 1] + day[:, None] * [0.8, 8, 0]
    rows[2_700:, 0] += 5
    detector, times = Detector(), START_S + 60 * np.arange(5_000)
    detector.process(rows[:2_700], times[:2_700])
    result = detector.process(rows[2_700:], times[2_700:])
    assert result.outlier[:20].mean() > 0.9
    assert story(result)[:2] == ["open", "adopted"]


def test_hold_never_adopts():
    rows = noise(60_000)
    rows[8_000:, 0] += 8
    result = Detector(hold=True).process(rows)
    assert result.outlier[50_000:].mean() > 0.99
    assert story(result) == ["open"]


def test_an_extreme_record_is_an_incident_and_a_mild_outlier_is_not():
    rows = noise(12_000)
    rows[6_000, 0], rows[9_000, 1] = 5.5, 500
    result = Detector().process(rows)
    assert result.outlier[[6_000, 9_000]].all()
    assert story(result) == ["open", "recovered"]
    assert result.incidents[0].source == {"row": 9_000}


@pytest.mark.parametrize("entities", [1, 1_000])
def test_a_million_clean_records_open_at_most_one_incident(entities):
    keys = np.arange(1_000_000) % entities
    result = Detector().process(noise(len(keys)) + keys[:, None], keys=keys)
    assert story(result).count("open") <= 1


@pytest.mark.parametrize("stamp", [np.asarray, spoiled])
def test_a_fast_stream_flags_a_whole_minute_and_adopts_within_half_an_hour(stamp):
    detector, flagged = Detector(), []
    for minute, shift in enumerate([0, 10, 0, *[10] * 12]):
        rows = noise(600_000, 1, minute) + shift
        times = stamp(START_S + 60 * minute + np.arange(600_000) / 10_000)
        flagged.append(detector.process(rows, times).outlier.mean())
    assert min(flagged[1], *flagged[3:10]) > 0.999
    assert max(flagged[0], flagged[2], flagged[-1]) < 0.003


@pytest.mark.parametrize("stamp", [np.asarray, spoiled])
def test_a_slow_stream_adopts_within_a_day(stamp):
    rows = noise(9_000)
    rows[5_000:, 0] += 10
    result = Detector().process(rows, stamp(START_S + 60 * np.arange(9_000.0)))
    assert result.outlier[5_000:5_500].all()
    assert result.outlier[5_000 + 1_440 :].mean() < 0.005
    assert story(result) == ["open", "adopted"]


def test_a_clock_that_gets_stuck_does_not_stop_an_adoption():
    rows, times = noise(16_000), START_S + 60 * np.minimum(np.arange(16_000), 5_000)
    rows[8_000:] += 10
    assert story(Detector().process(rows, times)) == ["open", "adopted"]


def test_timestamps_that_never_move_count_as_none():
    rows = noise(12_000)
    rows[5_000:] += 10
    stuck, untimed = Detector().process(rows, np.full(12_000, START_S)), Detector().process(rows)
    np.testing.assert_array_equal(stuck.score, untimed.score)


@pytest.mark.parametrize("sigmas", [5, 15])
def test_a_gross_shift_is_adopted_no_sooner_than_a_mild_one(sigmas):
    rows = np.random.default_rng(0).normal(size=(6_000, 3))
    rows[5_000:, 0] += sigmas
    _, ended = Detector().process(rows, 1.7e9 + 300 * np.arange(6_000)).incidents
    assert ended.resolution == "adopted"
    assert ended.source["row"] >= 5_590


@pytest.mark.parametrize(("level", "incidents"), [(8e9 + 4096, 0), (7e9, 1)])
def test_a_large_whole_number_that_has_stood_still_must_move_by_percents(level, incidents):
    rows = np.full((3_500, 1), 8e9)
    rows[3_000:] = level
    assert len(Detector().process(rows, 1.7e9 + 60 * np.arange(3_500)).incidents) == incidents
