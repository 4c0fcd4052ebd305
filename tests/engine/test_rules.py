"""Rules for single fields, and categories."""

import numpy as np
import pytest

from streamdet import Detector
from streamdet.config.job import Settings
from streamdet.core.records import Batch, Fields
from streamdet.engine.engine import Engine
from streamdet.errors import UsageError


def judge(rows, rule, times=None):
    detector = Detector(fields=["load", "heat"], rules={"load": rule})
    return detector.process(rows, times, explain=True)


@pytest.fixture
def rows():
    return np.random.default_rng(0).normal(100, 1, size=(10_000, 2))


@pytest.mark.parametrize(("direction", "sign"), [("up", 1), ("down", -1)])
def test_only_the_named_direction_alerts(rows, direction, sign):
    rows[[5_000, 6_000, 7_000], 0] += sign * np.array([20, -20, -20])
    rows[7_000, 1] -= 15
    result = judge(rows, {"direction": direction})
    assert result.outlier[[5_000, 6_000, 7_000]].tolist() == [True, False, True]
    reasons = [reason for alert in result.alerts for reason in alert.why if reason.field == "load"]
    assert all(sign * (reason.value - reason.expected) > 0 for reason in reasons)


def test_small_changes_are_ignored(rows):
    rows[[5_000, 6_000], 0] += [15, 40]
    assert judge(rows, {"min_change": 25}).outlier[[5_000, 6_000]].tolist() == [False, True]


@pytest.mark.parametrize("timed", [False, True])
def test_a_counter_is_scored_by_its_rate_and_survives_resets(rows, timed):
    intervals = np.random.default_rng(1).uniform(1, 9, len(rows)) if timed else np.ones(len(rows))
    rows[8_000, 0] = 160
    rows[:, 0] = np.cumsum(rows[:, 0] * intervals)
    rows[6_000:, 0] -= rows[6_000, 0]
    result = judge(rows, {"counter": True}, 1.8e9 + np.cumsum(intervals) if timed else None)
    assert not result.outlier[6_000:6_002].any()
    assert result.outlier.mean() < 0.003
    alert = next(alert for alert in result.alerts if alert.source["row"] == 8_000)
    assert alert.summary.startswith("the rate of load is 160,")


@pytest.mark.parametrize("zeros", [1, 3])
def test_a_counter_that_reads_zero_and_comes_back_has_not_surged(rows, zeros):
    rows[7_000, 0] = 400
    rows[:, 0] = 500_000 + np.cumsum(rows[:, 0])
    rows[5_000 : 5_000 + zeros, 0] = 0
    result = judge(rows, {"counter": True})
    assert not result.outlier[[5_000, 5_000 + zeros, 5_001 + zeros]].any()
    assert result.outlier[7_000]


@pytest.mark.parametrize(
    ("rule", "change", "incidents"),
    [
        ({"direction": "up"}, -20, 0),
        ({"direction": "up"}, -2, 0),
        ({"direction": "up"}, 2, 1),
        ({"min_change": 25}, 15, 0),
        ({"min_change": 25}, 40, 1),
    ],
)
def test_rules_govern_incidents_too(rows, rule, change, incidents):
    rows[5_000:5_200, 0] += change
    assert sum(incident.status == "open" for incident in judge(rows, rule).incidents) == incidents


def test_a_wrong_timestamp_makes_no_false_rate(rows):
    rows[:, 0] = np.cumsum(rows[:, 0])
    times = 1.8e9 + np.arange(len(rows))
    times[5_000], times[7_000] = 0, 4.1e9
    result = judge(rows, {"counter": True}, times)
    assert not result.outlier[[5_000, 5_001, 5_002, 7_000, 7_001, 7_002]].any()


def test_a_rule_for_an_unknown_field_is_refused(rows):
    with pytest.raises(UsageError, match="'load', which is not a scored field"):
        Detector(rules={"load": {"direction": "up"}}).process(rows)


def judge_categories(rows, values):
    numeric = ("a", "b")[: rows.shape[1]]
    batch = Batch(rows, np.arange(len(rows)), categories=(values,))
    return Engine(Settings(), Fields(numeric, ("status",))).process(batch)


@pytest.mark.parametrize("numeric", [0, 2])
def test_a_rare_category_is_flagged_and_named(rows, numeric):
    values = np.random.default_rng(2).choice(["ok", "slow", "retry"], 10_000, p=[0.9, 0.09, 0.01])
    values = values.tolist()
    values[6_000], values[7_000], values[8_000:8_300] = "fire", None, ["flood"] * 300
    result = judge_categories(rows[:, :numeric], values)
    alert = next(alert for alert in result.alerts if alert.source["row"] == 6_000)
    assert alert.summary == "status is 'fire', which is rare"
    assert alert.scores["category"] == alert.score
    assert result.outlier[8_000:8_300].mean() > 0.95
    assert result.outlier[:8_000].sum() < 20
    assert [(i.status, i.fields) for i in result.incidents] == [
        ("open", ["status"]),
        ("resolved", ["status"]),
    ]


def test_a_field_of_ever_new_values_raises_nothing(rows):
    result = judge_categories(rows, [f"request-{n}" for n in range(len(rows))])
    assert result.outlier.mean() < 0.003
