import json

import numpy as np

from tests.kafka.conftest import Job, readings, wait_until


def test_a_model_of_megabytes_is_restored_from_a_compacted_topic(broker):
    # With one view, each component keeps a column of its own, which makes the model large.
    settings = {"input.format": "float32", "input.dimensions": 1536, "detector.method": "subspace"}
    job = Job(broker, **settings)
    eager = {
        "segment.bytes": 2**21,
        "min.cleanable.dirty.ratio": 0.01,
        "max.message.bytes": 300_000,
    }
    config = {name: str(value) for name, value in eager.items()} | {"cleanup.policy": "compact"}
    broker.create_topic(f"{job.topic}.state", config=config)
    vectors = np.random.default_rng(0).normal(size=(4, 300, 1536)).astype("<f4")
    vectors[:, 250, 7] += 100
    flags = {"detector.max_centres": 256}

    written = 0
    for run in vectors[:3]:
        job.send([vector.tobytes() for vector in run])
        written += job.run(flags)("snapshot_bytes_total")
    live = {key: value for key, value in dict(job.entries("state")).items() if value}
    assert sum(map(len, live.values())) > 3 * 2**20
    wait_until(lambda: sum(len(value or b"") for _, value in job.entries("state")) < 0.7 * written)

    job.send([vector.tobytes() for vector in vectors[3]])
    total = job.run(flags)
    assert (total("replayed_records_total"), total("records_total")) == (0, 300)
    assert job.output("alerts")[-1]["source"]["offset"] >= 900
    assert job.output("alerts") == job.undisturbed("alerts", flags=flags)


def test_only_changed_entities_are_written_and_evicted_ones_leave_the_topic(job):
    flags = {"input.key": "device", "state.max_memory": "1MiB"}

    def with_devices(names):
        pairs = zip(readings(len(names)), names, strict=True)
        return [json.dumps(json.loads(record) | {"device": name}) for record, name in pairs]

    job.send(with_devices([f"pump-{n % 30}" for n in range(3000)]))
    first = job.run(flags)
    assert (first("entities"), first("evictions_total")) == (30, 0)
    before = len(job.entries("state"))
    job.send(with_devices(["pump-1"] * 10))
    job.run(flags)
    assert len(job.entries("state")) - before < 10

    job.send(with_devices([f"once-{n}" for n in range(3000)]))
    total = job.run(flags)
    assert total("evictions_total") == 3030 - total("entities")
    assert sum(len(value or b"") for value in dict(job.entries("state")).values()) < 1.1 * 2**20
