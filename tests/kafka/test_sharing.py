"""Memory goes to the partitions that have the entities, on real Kafka."""

import json

import numpy as np
from confluent_kafka.admin import NewPartitions

from streamdet.kafka.client.stamp import Commit
from tests.engine.test_entities import room_for
from tests.kafka.conftest import Job, http_get, streamdet, wait_until

KEYED = {"input.key": "device", "input.fields": list("abcd"), "detector.alert_rate": 0.001}


def rounds(devices, count, seed=0, faulty=()):
    """Each device reports `count` times, and the faulty ones end with a spike."""
    values = np.random.default_rng(seed).normal(20, 1, (count, len(devices), 4)).round(3)
    values[-1, np.isin(devices, faulty), 2] += 60
    return [
        json.dumps(dict(zip("abcd", row, strict=True), device=f"d{device}"))
        for rows in values.tolist()
        for device, row in zip(devices, rows, strict=True)
    ]


def shares(job, partitions):
    places = map(job.committed, range(partitions))
    stamps = [Commit(place.offset, place.metadata or "").stamp() for place in places]
    return [stamp.memory.share for stamp in stamps if stamp]


def spiked(job, partition=0):
    alerts = job.output("alerts", partition)
    return {a["key"] for a in alerts if a["why"][0]["value"] > 60 and "model" not in a}


def test_a_crowded_partition_borrows_and_its_replay_is_exact(broker, monkeypatch):
    job = Job(broker, 12, **KEYED)
    small = {"state.max_memory": room_for(150, 4)}
    job.send(rounds(range(200, 202), 80), partition=5)
    with job.running(small) as first:
        job.send(rounds(range(30), 60) + rounds(range(100), 30, seed=1))
        first.wait_for_records(4_960)
        job.send(rounds(range(100), 10, seed=2))
        first.wait_for_records(5_960)
        first.crash(monkeypatch)
    job.send(rounds(range(100), 100, seed=3, faulty=range(0, 100, 5)))
    total = job.run(small)
    assert total("replayed_records_total") >= 1_000
    assert total("inexact_replays_total") == 0
    assert first.total("evictions_total") + total("evictions_total") == 0
    assert total("memory_share_bytes") <= small["state.max_memory"]
    assert len(spiked(job)) == 20
    assert job.output("alerts") == job.undisturbed("alerts")

    arguments = ["--key", "device", "-b", broker.address, "-t", job.topic]
    monkeypatch.setenv("STREAMDET_STATE__MAX_MEMORY", str(small["state.max_memory"]))
    tested = streamdet("backtest", *arguments).stdout.splitlines()
    assert [a for a in map(json.loads, tested) if a["source"]["partition"] == 0] == job.output(
        "alerts"
    )


def test_memory_moves_between_workers_and_back_to_an_added_partition(broker):
    job, cap = Job(broker, 2, **KEYED), room_for(100, 4)
    job.flags["state.max_memory"] = cap
    with job.running() as one, job.running() as other:

        def both(name):
            return one.total(name) + other.total(name)

        one.wait(lambda: one.total("partitions") == other.total("partitions") == 1)
        job.send(rounds(range(80), 10, seed=1))
        wait_until(lambda: max(w.total("memory_share_bytes") for w in (one, other)) > 0.85 * cap)
        job.send(rounds(range(80), 100, seed=2, faulty=range(0, 80, 4)))
        wait_until(lambda: both("records_total") == 8_800)
        assert len(spiked(job)) == 20
        assert sum(shares(job, 2)) <= cap

        broker.admin().create_partitions([NewPartitions(job.topic, 3)])[job.topic].result(60)
        job.send(rounds(range(600, 680), 10), partition=2)
        wait_until(lambda: len(found := shares(job, 3)) == 3 and found[2] > 0.4 * cap)
    assert sum(shares(job, 3)) <= cap
    assert job.run()("state_bytes") <= cap


def test_a_changed_cap_applies_at_the_next_start(broker):
    job = Job(broker, 2, **KEYED)
    job.send(rounds(range(60), 70))
    assert job.run({"state.max_memory": room_for(200, 4)})("entities") == 60
    total = job.run({"state.max_memory": room_for(30, 4)})
    assert room_for(25, 4) < total("state_bytes") <= room_for(30, 4)
    job.send(rounds(range(60), 70, seed=1))
    total = job.run({"state.max_memory": room_for(200, 4)})
    assert (total("entities", state="ready"), total("evictions_total")) == (60, 0)


def test_eviction_that_prevents_warm_up_is_unhealthy_and_one_off_keys_are_not(broker, caplog):
    job = Job(broker, **KEYED)
    flags = {"state.max_memory": room_for(20, 4), "metrics.enabled": True, "metrics.port": 0}
    job.send(rounds(range(10), 100) + rounds(range(1_000, 1_900), 1))
    with job.running(flags) as running:
        running.wait_for_records(1_900)
        running.wait(lambda: running.total("evictions_total") > 300)
        assert http_get(running.worker.metrics_port, "/healthz")[0] == 200
        job.send(rounds(range(60), 100))
        running.wait(lambda: running.worker.health.starvation)
        status, text = http_get(running.worker.metrics_port, "/healthz")
        assert (status, "raise state.max_memory" in text) == (503, True)
        assert http_get(running.worker.metrics_port, "/livez")[0] == 200
        running.wait(lambda: 35 <= running.total("starved_entities") <= 60)
    assert "raise state.max_memory" in caplog.text
