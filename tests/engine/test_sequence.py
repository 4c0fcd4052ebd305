"""A record is judged by what came before it, and incidents are what a person would call one."""

import numpy as np
import pytest

from tests.engine.timelines import judge, openings, rows_of

AT = 6_000


@pytest.fixture(params=[31, 32, 33])
def random(request):
    return np.random.default_rng(request.param)


@pytest.fixture
def rows(random):
    return random.normal(size=(8_000, 4))


def test_a_jump_within_the_usual_range(rows):
    wave = np.sin(np.arange(8_000) / 40) + 0.01 * rows[:, 0]
    wave[AT:] *= -1
    result = judge(wave)
    (incident,) = openings(result, 1_000)
    assert (incident.source["row"], result.outlier[AT]) == (AT, True)
    assert incident.why[0].expected == pytest.approx(wave[AT - 1], abs=0.1)
    assert "jumped to" in incident.summary


def test_a_dip_in_a_trend(rows):
    trend = np.arange(8_000) / 20 + rows[:, 0]
    trend[AT : AT + 20] -= 15
    assert rows_of(openings(judge(trend), 4_000)) == [AT]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda x: x + 1.6, "x2 has averaged 1."),
        (lambda x: x / 10, "x2 varies less"),
    ],
)
def test_a_small_shift_and_a_collapsed_spread_are_one_incident(rows, change, words):
    rows[AT : AT + 400, 2] = change(rows[AT : AT + 400, 2])
    opened, ended = judge(rows).incidents
    assert AT <= opened.source["row"] < AT + 100
    assert opened.summary.startswith(words)
    assert (ended.resolution, ended.fields[0]) == ("recovered", "x2")
    assert ended.source["row"] < AT + 600


def test_a_tripled_spread_is_as_a_rule_one_incident():
    counts = []
    for seed in range(30, 50):
        rows = np.random.default_rng(seed).normal(size=(8_000, 4))
        rows[AT : AT + 400, 2] *= 3
        opened = openings(judge(rows))
        assert AT <= opened[0].source["row"] < AT + 100
        assert {incident.fields[0] for incident in opened} == {"x2"}
        counts.append(len(opened))
    assert counts.count(1) >= 18
    assert max(counts) <= 3


def test_a_relation_that_stays_broken_pages(rows, random):
    rows[:, 1] = rows[:, 0] + 0.05 * rows[:, 1]
    rows[AT : AT + 300, 1] = random.normal(size=300)
    opened, ended = judge(rows).incidents
    assert opened.source["row"] < AT + 30
    assert sorted(ended.fields) == ["x0", "x1"]


@pytest.mark.parametrize("alert_rate", [1e-3, 1e-7])
def test_a_gross_fault_pages_at_once_and_a_second_pages_again(rows, alert_rate):
    rows[AT : AT + 15, 0] += 40
    rows[AT + 7, 0] = 90
    rows[AT + 45 : AT + 60, 3] += 40
    first, ended, second, _ = judge(rows, alert_rate=alert_rate).incidents
    assert rows_of([first, second]) == [AT, AT + 45]
    assert (ended.why[0].value, ended.records, second.fields) == (90, 15, ["x3"])
    assert ended.summary.startswith("x0 is 90, usually -2.")


@pytest.mark.parametrize(("period", "length"), [(20, 10), (60, 1), (100, 50), (400, 100)])
def test_a_flapping_fault_is_a_few_incidents(random, period, length):
    rows = random.normal(size=(20_000, 4))
    rows[AT:, 0] += 20 * (np.arange(20_000 - AT) % period < length)
    assert 1 <= len(openings(judge(rows))) <= 4


def test_a_percentage_at_its_bound_and_a_tiny_move_of_a_constant_page_nobody(rows):
    assert judge(np.minimum(100.2 + 0.1 * rows[:, 0], 100).round(2)).incidents == []
    constant = np.full(3_000, 250.0)
    constant[[2_000, 2_500]] = 250.02, 700
    assert rows_of(openings(judge(constant))) == [2_500]


def test_heavy_tails_page_seldom(random):
    assert len(openings(judge(random.lognormal(size=(100_000, 4))))) <= 15
