"""An entity with under eight records keeps only those, and is judged as if it had a model."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamdet import Detector
from streamdet.core.commands import Mute
from tests.engine.partitions import Run
from tests.engine.test_entities import room_for

KEYED = {"key": "user", "fields": ["amount", "total"], "categories": ["shop"], "time": "ts"}


def payments(count, users, seed):
    random = np.random.default_rng(seed)
    user = random.zipf(1.2, count) % users
    amount = random.lognormal(3 + user % 3 / 2, 0.3) * np.where(random.random(count) < 0.01, 40, 1)
    shop = np.where(random.random(count) < 0.01, random.integers(500, size=count), user % 4)
    times_s = 1.7e9 + np.cumsum(random.exponential(20, count)).round()
    return [
        {"user": f"u{u}", "amount": a, "total": 3 * t, "shop": f"s{s}", "ts": t}
        for u, a, s, t in zip(user.tolist(), amount.tolist(), shop, times_s.tolist(), strict=True)
    ]


@pytest.mark.parametrize("detector", [{}, {"lags": 2, "rules": {"total": {"counter": True}}}])
def test_the_verdicts_are_those_of_a_model_from_the_first_record(detector, monkeypatch):
    def run():
        messages, flags = payments(12_000, 3_000, seed=0), {"input": KEYED, "detector": detector}
        run = Run().feed(messages[:4_000], **flags).obey(Mute(0, "u1*", 100))
        run.feed(messages[4_000:6_000], **flags)
        run.take(run.partition.oversight.end_mutes(run.offset, 200))
        return run.feed(messages[6_000:], size=1_000, restoring=True, **flags)

    young = run()
    for module in ("detection.plan", "detection.pool", "engine.budget"):
        monkeypatch.setattr(f"streamdet.{module}.has_young", lambda *_: False)
    whole = run()
    assert sum(alert.model == "shared" for alert in young.alerts) > 20
    assert young.scores == whole.scores
    assert young.alerts == whole.alerts
    assert young.partition.census().state_bytes < whole.partition.census().state_bytes / 5


def test_an_entity_with_seven_records_of_four_fields_takes_at_most_512_bytes():
    detector, keys = Detector(), np.arange(7 * 5_000) % 5_000
    detector.process(np.random.default_rng(1).normal(size=(len(keys), 4)), keys=keys)
    assert detector.census().warming == 5_000
    assert detector.census().state_bytes <= room_for(0, 4) + 512 * 5_000


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 100), st.integers(2, 12), st.integers(50, 700))
def test_cuts_and_restores_change_nothing_under_a_tight_cap(seed, models, size):
    messages, memory_bytes = payments(1_500, 600, seed), room_for(models, 2)
    whole = Run(memory_bytes).feed(messages, input=KEYED)
    cut = Run(memory_bytes).feed(messages, size=size, restoring=True, input=KEYED)
    assert cut.output == whole.output
    assert cut.partition.census() == whole.partition.census()
    assert whole.partition.census().evictions > 0
    assert whole.partition.census().state_bytes <= memory_bytes


def test_more_devices_than_models_leave_those_that_have_one_in_peace():
    detector, keys = Detector(max_memory=room_for(40, 2)), np.arange(200 * 50) % 50
    detector.process(np.random.default_rng(2).normal(size=(len(keys), 2)), keys=keys)
    assert detector.census().ready == 40


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 100), st.integers(6, 14), st.integers(50, 700))
def test_kinds_that_compete_for_memory_do_not_depend_on_the_cuts(seed, models, size):
    random, flags = np.random.default_rng(seed), {"input": {"key": "user"}}
    users, values = random.zipf(1.1, 2_000) % 900, random.normal(size=(2_000, 2)).tolist()
    names = [("temp", "humidity"), ("volts", "amps")]
    messages = [
        {"user": f"u{user}", **dict(zip(names[user % 2], row, strict=True))}
        for user, row in zip(users.tolist(), values, strict=True)
    ]
    whole = Run(room_for(models, 2)).feed(messages, **flags)
    cut = Run(room_for(models, 2)).feed(messages, size=size, restoring=True, **flags)
    assert "engine.1/head" in whole.parts
    assert cut.output == whole.output
    assert cut.partition.census() == whole.partition.census()
    assert whole.partition.census().evictions > 0
