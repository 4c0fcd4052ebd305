"""A model for each key, under a memory cap."""

import numpy as np
import pytest

from streamdet import Detector
from streamdet.config.job import Settings
from streamdet.core.records import Fields
from streamdet.detection.arena import Sizes
from streamdet.detection.plan import make_shape
from streamdet.errors import UsageError


def sizes_of(fields):
    shape = make_shape(Settings().detector, Fields(tuple(map(str, range(fields)))))
    return Sizes.of(shape, has_young=True)


def room_for(models, fields):
    return (models + 1) * sizes_of(fields).slot


def test_a_model_of_sixteen_fields_takes_under_73_kb():
    assert sizes_of(16).model <= 73_000


@pytest.mark.parametrize("fields", [1, 4])
def test_a_value_that_is_normal_for_the_fleet_is_flagged_for_its_entity(fields):
    random = np.random.default_rng(0)
    keys = np.tile(np.arange(1_000), 1_000)
    rows = random.uniform(0, 200, (1_000, fields))[keys] + random.normal(size=(len(keys), fields))
    spots = random.choice(np.arange(200_000, len(keys)), 1_000, replace=False)
    rows[spots, 0] += np.where(rows[spots, 0] < 100, 12, -12)
    flagged = Detector().process(rows, keys=keys).outlier
    assert flagged[spots].mean() >= 0.95
    assert np.delete(flagged, spots).mean() <= 0.003


def test_an_entity_is_judged_as_if_it_were_alone():
    random = np.random.default_rng(1)
    keys = random.integers(3, size=6_000)
    rows = random.normal(size=(6_000, 3)) * (1 + keys[:, None])
    together = Detector().process(rows, keys=keys).score
    for key in range(3):
        alone = Detector().process(rows[keys == key]).score
        np.testing.assert_array_equal(together[keys == key][64:], alone[64:])


def test_a_newcomer_is_judged_by_the_shared_model_without_a_storm():
    random = np.random.default_rng(2)
    detector = Detector()
    detector.process(random.normal(size=(20_000, 3)), keys=np.arange(20_000) % 20)
    spiky = random.normal(size=(30, 3))
    spiky[10, 1] = 40
    (alert,) = detector.process(spiky, keys=["new"] * 30, explain=True).alerts
    assert (alert.key, alert.model, alert.why[0].field) == ("new", "shared", "x1")

    other = detector.process(random.normal(90, 1, size=(500, 3)), keys=["unlike"] * 500)
    assert other.outlier.sum() <= 2
    assert other.incidents == []


def test_one_off_keys_do_not_displace_busy_entities():
    random = np.random.default_rng(3)
    detector = Detector(max_memory=room_for(100, 2))
    busy = np.arange(10_000) % 50
    detector.process(random.normal(size=(10_000, 2)) + 10 * busy[:, None], keys=busy)
    detector.process(random.normal(size=(200_000, 2)), keys=1_000 + np.arange(200_000))
    census = detector.census()
    assert (census.ready, census.warming + census.evictions) == (50, 200_000)
    assert census.warming < 2_000
    assert census.state_bytes <= room_for(100, 2)
    spikes = detector.process(10.0 * busy[:50, None] + [25, 0], keys=busy[:50], explain=True)
    assert [alert.model for alert in spikes.alerts] == ["own"] * 50


def test_eviction_agrees_with_two_plain_queues():
    keys, cap = np.random.default_rng(4).zipf(1.3, 20_000) % 3_000, room_for(20, 1)
    sizes, young, models, evictions = sizes_of(1), {}, {}, 0
    for now, key in enumerate(keys.tolist()):
        queue = models if key in models else young
        count, first, _ = queue.pop(key, (0, now, now))
        queue[key] = count + 1, first, now
        if queue is young and count == 7:
            entity, idlest = young.pop(key), next(iter(models), None)
            evictions += len(models) == 20
            if len(models) == 20 and models[idlest][2] < first:
                del models[idlest]
            if len(models) < 20:
                models[key] = entity
        while (1 + len(models)) * sizes.model + len(young) * sizes.young > cap:
            del young[next(iter(young))]
            evictions += 1
    detector = Detector(max_memory=cap)
    detector.process(np.zeros((len(keys), 1)), keys=keys)
    census = detector.census()
    assert (census.evictions, census.warming + census.ready) == (evictions, len(young | models))
    assert census.ready == sum(count >= 64 for count, _, _ in models.values())


def test_an_incident_expires_when_its_entity_is_evicted():
    random = np.random.default_rng(5)
    detector = Detector(max_memory=room_for(3, 2))
    rows = random.normal(size=(1_100, 2))
    rows[1_000:] += 30
    (opened,) = detector.process(rows, keys=["pump"] * 1_100).incidents
    (ended,) = detector.process(random.normal(size=(100, 2)), keys=np.arange(100) // 10).incidents
    assert (ended.id, ended.key, ended.resolution) == (opened.id, "pump", "expired")
    assert detector.census().open_incidents == 0


def test_too_little_memory_is_refused():
    with pytest.raises(UsageError, match="max_memory"):
        Detector(max_memory=1_000).process([[1.0]], keys=["a"])
