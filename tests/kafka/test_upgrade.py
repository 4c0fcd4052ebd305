"""A job that release 0.1.0 stopped goes on under this one."""

from pathlib import Path

import msgspec

from tests.kafka.conftest import Job, readings

SAVED = msgspec.msgpack.decode((Path(__file__).parent / "stored/job-v1.msgpack").read_bytes())


def test_a_job_of_format_version_1_keeps_its_models_and_its_incident(broker):
    """After 600 records, pump 0 is at 20, and pump 1 is at 50 and in an incident."""
    job = Job(broker, **{"input.key": "pump", "input.time": "ts", "detector.alert_rate": 0.001})
    job.topic = job.flags["input.topic"] = broker.create_topic("released")
    state = broker.create_topic("released.state", config={"cleanup.policy": "compact"})
    for key, value in SAVED["state"]:
        job.send([value], topic=state, key=key)
    job.send(["long since scored"] * SAVED["offset"])
    job.set_offset(SAVED["offset"], metadata=SAVED["stamp"])

    def send(numbers, spike):
        records = [msgspec.json.decode(text) for text in readings(len(numbers), fields="ab")]
        records[0]["b"] += spike
        for n, record in zip(numbers, records, strict=True):
            record.update({name: value + 30 * (n % 2) for name, value in record.items()})
            record.update(pump=f"pump-{n % 2}", ts=1_800_000_000 + 10 * n)
        job.send(map(msgspec.json.encode, records))

    for numbers in (range(600, 900), range(900, 1_000)):  # the second run reads the new format
        send(numbers, 30)
        total = job.run()
        assert (total("entities", state="ready"), total("inexact_replays_total")) == (2, 0)
    spikes = [a for a in job.output("alerts") if a["source"]["offset"] in (600, 900)]
    assert [(a["key"], a["why"][0]["field"], "model" in a) for a in spikes] == [
        ("pump-0", "b", False)
    ] * 2
    (ended,) = (incident for incident in job.output("incidents") if incident["key"] == "pump-1")
    assert (ended["id"], ended["resolution"]) == ("incident/released/0/573/0", "recovered")
    assert job.output("rejects") == []
