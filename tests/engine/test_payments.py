"""Many keys with few records each: each is judged by its entity's habits and the others'."""

import re
from itertools import pairwise

import numpy as np
import pytest

from streamdet.config.load import validate_settings
from streamdet.core.records import Batch, Fields
from streamdet.engine.engine import Engine
from tests.engine.payments import FRAUDS, as_batch, new_engine, payments
from tests.engine.timelines import MONDAY_S, clock, judge


@pytest.fixture(scope="module")
def table():
    return payments(20_000, seed=41)


@pytest.fixture(scope="module")
def result(table):
    return new_engine().process(as_batch(table))


@pytest.mark.parametrize("fraud", FRAUDS)
def test_each_kind_of_fraud_is_flagged(table, result, fraud):
    assert result.outlier[table["fraud"] == fraud].mean() >= 0.8


def test_every_record_is_scored_and_few_others_are_flagged(table, result):
    assert np.isfinite(result.score[64:]).all()
    assert result.outlier[table["fraud"] == ""].mean() <= 0.002


@pytest.mark.parametrize(
    ("fraud", "field", "words"),
    [
        ("huge amount", "amount", r"amount is 25,000, usually [\d.]+ to [\d,.]+( where .*)?"),
        (
            "coffee at 900",
            "amount",
            r"amount is 900, usually 1\.\d+ to [\d.]+ where merchant is 'coffee'",
        ),
        ("rare country", "country", r"country is '\w\w', which is rare"),
        ("first foreign payment", "country", r"country is '\w\w', which is new for this key"),
        ("card testing", "@interval", r"\d+ records came within \d+ seconds, usually .* apart"),
    ],
)
def test_an_alert_says_what_is_odd(table, result, fraud, field, words):
    alert = [alert for alert in result.alerts if table["fraud"][alert.source["row"]] == fraud][-1]
    assert re.fullmatch(words, alert.summary)
    assert alert.why[0].field == field
    assert alert.score == max(alert.scores.values())
    assert sum(reason.share for reason in alert.why) == pytest.approx(1, abs=0.01)
    if field == "amount":
        merchant = table["merchant"][alert.source["row"]]
        alike = table["merchant"] == merchant if "where" in alert.summary else slice(None)
        assert alert.why[0].expected == pytest.approx(np.median(table["amount"][alike]), rel=0.2)


def test_travel_that_is_common_raises_no_alerts():
    table = payments(10_000, seed=42, travel=0.01)
    assert new_engine().process(as_batch(table)).outlier[table["fraud"] == ""].mean() <= 0.002


def test_batches_and_restores_change_nothing():
    table, engine, scores, alerts = payments(2_000, seed=43), new_engine(), [], []
    whole = new_engine().process(as_batch(table))
    cuts = [0, 1, 2, 70, 5_000, 5_001, 14_000, None]
    for start, end in pairwise(cuts):
        part = engine.process(as_batch(table, slice(start, end)))
        scores, alerts = [*scores, *part.score], [*alerts, *part.alerts]
        engine = Engine.restore(engine.to_parts(), validate_settings({"input": {"key": "user"}}))
    np.testing.assert_array_equal(scores, whole.score)
    assert alerts == whole.alerts != []


@pytest.mark.parametrize("apart", [1, 500])
def test_a_repeat_offender_is_flagged_ten_times_and_a_big_spender_not_for_ever(apart):
    random = np.random.default_rng(44)
    keys, amounts = random.integers(10_000, size=60_000), random.lognormal(3.5, 0.6, 60_000)
    spots = 30_000 + apart * np.arange(60)
    keys[spots], amounts[spots], amounts[spots[40]] = -1, random.normal(25_000, 500, 60), 900_000
    flagged = judge(amounts, keys=keys).outlier[spots]
    assert flagged[:10].all()
    assert np.flatnonzero(flagged[12:]).tolist() == [40 - 12]


def test_entities_that_send_in_bursts_or_catch_up_are_not_too_fast():
    random = np.random.default_rng(45)
    times = np.repeat(clock(1, 60), 20) + np.tile(np.arange(20) * 0.3, 1_440)
    keys = np.tile(np.arange(20) // 5, 1_440)
    outage = (keys == 0) & (times > MONDAY_S + 40_000) & (times < MONDAY_S + 42_000)
    times[outage] = MONDAY_S + 42_000 + 0.001 * np.arange(outage.sum())
    order = np.argsort(times, kind="stable")
    alerts = judge(random.normal(size=len(times)), times[order], keys[order]).alerts
    assert sum(alert.scores["pace"] > 1 for alert in alerts) <= 32


def test_a_rule_governs_a_number_within_its_category():
    random = np.random.default_rng(46)
    large = random.random(6_000) < 0.5
    amounts = np.where(large, 500, 5) * random.lognormal(0, 0.2, 6_000)
    large[[5_000, 5_500]], amounts[[5_000, 5_500]] = (False, True), (500, 5)
    kinds = np.where(large, "flight", "coffee").tolist()
    for rules, expected in (({}, [True, True]), ({"amount": {"direction": "up"}}, [True, False])):
        engine = Engine(
            validate_settings({"detector": {"rules": rules}}), Fields(("amount",), ("kind",))
        )
        flagged = engine.process(
            Batch(amounts[:, None], np.arange(6_000), categories=(kinds,))
        ).outlier
        assert flagged[[5_000, 5_500]].tolist() == expected
        assert flagged.sum() <= 20


def test_a_category_that_is_rare_in_the_fleet_is_a_habit_of_its_entity():
    keys = np.r_[np.arange(40_000) % 400, [400] * 200].astype(str).tolist()
    models = ["common"] * 40_000 + ["prototype"] * 200
    engine = Engine(validate_settings({"input": {"key": "k"}}), Fields((), ("model",)))
    batch = Batch(np.empty((40_200, 0)), np.arange(40_200), keys=keys, categories=(models,))
    assert np.flatnonzero(engine.process(batch).outlier).tolist() == [40_000, 40_001, 40_002]
