"""The memory cap is shared among partitions by their need."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq

from streamdet.engine.shares import Load, Usage, fair_shares, lend
from streamdet.engine.starvation import Starvation
from tests.engine.partitions import Run

CAP = 2**30
NEEDS = st.lists(st.integers(0, CAP), min_size=2, max_size=30)
KEYED = {"input": {"key": "device", "fields": ["a", "b"]}}


def evenly(needs, **more):
    return {p: Load(Usage(CAP // len(needs), need), **more) for p, need in enumerate(needs)}


@given(NEEDS)
def test_scarce_memory_is_filled_to_one_level(needs):
    shares, demands = fair_shares(CAP, evenly(needs)), 2 * np.array(needs)
    assert CAP - len(needs) <= sum(shares.values()) <= CAP
    found = np.array([shares[p] for p in range(len(needs))])
    if demands.sum() <= CAP:
        assert (found >= demands).all()
    else:
        level = brentq(lambda level: np.minimum(demands, level).sum() - CAP, 0, 2 * CAP)
        np.testing.assert_allclose(found, np.minimum(demands, level), atol=len(needs))


@given(NEEDS)
def test_a_loan_keeps_the_sum_and_takes_nothing_that_an_even_share_holds(needs):
    loads = evenly(needs)
    changes = lend(CAP, loads, 0, range(1, len(needs)))
    assert sum(changes.values()) == len(changes) * (CAP // len(needs))
    assert all(share >= min(needs[p], CAP // len(needs)) for p, share in changes.items())


def test_a_partition_that_is_yet_to_be_read_is_not_taken_for_an_idle_one():
    short = Load(Usage(CAP // 2, CAP), read=1_000, unread=9_000)
    assert lend(CAP, {0: short, 1: Load(Usage(CAP // 2), 0, 10_000)}, 0, [1]) == {}
    assert lend(CAP, {0: short, 1: Load(Usage(CAP // 2), 0, 50)}, 0, [1])[0] > 0.95 * CAP


def test_one_off_keys_elsewhere_take_nothing_from_models():
    devices = Load(Usage(CAP * 7 // 10, CAP * 6 // 10, CAP * 6 // 10))
    flood = Load(Usage(CAP // 10, CAP, 10_000, is_churning=True))
    loads = {0: devices, 1: flood, 2: flood, 3: flood}
    assert fair_shares(CAP, loads)[0] > devices.usage.needed
    assert lend(CAP, loads, 1, [0]) == {}


def records(devices, shifted=(), seed=0):
    values = np.random.default_rng(seed).normal(size=(len(devices), 2))
    values += 40 * np.isin(devices, shifted)[:, None]
    rows = zip(devices, values.tolist(), strict=True)
    return [{"device": f"d{device}", "a": a, "b": b} for device, (a, b) in rows]


def test_a_smaller_share_evicts_the_idlest_and_the_others_go_on_as_before():
    def started():
        run = Run().feed(records([*range(20)] * 300), **KEYED)
        run.feed(records([3, 17] * 30, shifted=[3, 17]), **KEYED)
        return run.feed(records([*range(10, 20)] * 5, shifted=[17]), **KEYED)

    whole, cut = started(), started()
    assert sorted(one.key for one in cut.opened) == ["d17", "d3"]
    share = cut.partition.usage.needed * 11 // 21 + 1
    cut.allot(share)
    assert cut.partition.census().state_bytes <= share
    assert (cut.partition.census().ready, cut.partition.census().evictions) == (10, 10)
    assert [(one.key, one.resolution) for one in cut.incidents[2:]] == [("d3", "expired")]
    assert sum(map(len, cut.parts.values())) < 0.6 * sum(map(len, whole.parts.values()))

    later = records([*range(10, 20)] * 100, seed=1)
    assert cut.feed(later, **KEYED).scores == whole.feed(later, **KEYED).scores
    assert (cut.incidents[-1].key, cut.incidents[-1].resolution) == ("d17", "recovered")


def test_models_that_an_upgrade_took_past_their_share_lose_only_what_is_cut():
    run = Run().feed(records([*range(39)] * 70), **KEYED)
    run.memory_bytes = (held := run.partition.usage.needed) // 2
    run.feed(records([0]), **KEYED).allot(held // 2 - held // 10)
    assert run.partition.census().ready == 35


@pytest.mark.parametrize("size", [97, 10_000])
def test_a_share_that_grows_when_asked_gives_the_results_of_a_large_one(size):
    messages = records([n % (1 + n // 40) for n in range(4_000)], seed=2)
    large = Run().feed(messages, **KEYED)
    small = Run(memory_bytes=0).feed(messages[:1], **KEYED)
    partition = small.partition
    partition.call_on_shortage(lambda usage: partition.oversight.allot(usage.needed, 0, 0))
    small.go_on(messages[1:], size)
    assert small.output == large.output
    assert partition.census() == large.partition.census()


@pytest.mark.parametrize(("returning", "flood"), [(0, 9_000), (40, 100), (30, 4_000), (500_000, 0)])
def test_entities_that_return_after_evictions_are_counted_and_one_off_keys_are_not(
    returning, flood
):
    random, starvation = np.random.default_rng(3), Starvation()
    keys = random.integers(2**64, size=returning, dtype=np.uint64)
    for second in range(9):
        one_offs = random.integers(2**64, size=flood, dtype=np.uint64)
        starvation.note(np.concatenate([keys, one_offs]), second)
    assert starvation.count(9) == pytest.approx(returning, rel=0.15)
    assert starvation.count(1_000) == 0
