"""What happens when something changes under a job."""

import time

import pytest
from confluent_kafka import KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import NewPartitions

from streamdet.errors import IncompatibleStateError, SnapshotError, StreamdetError, UsageError
from streamdet.kafka.client import clients
from streamdet.kafka.client.reader import Reader
from streamdet.kafka.worker.reset import Reset
from streamdet.kafka.worker.state_log import MANIFEST_KEY
from tests.kafka.conftest import SPIKE, Job, readings, streamdet, wait_until


def crash_after(job, count, monkeypatch):
    """Leaves a snapshot at offset 1000, and the committed offset `count` further on."""
    job.send(readings(1000))
    job.run()
    job.send(readings(count, seed=1))
    with job.running() as worker:
        worker.wait_for_records(count)
        worker.crash(monkeypatch)


def expire(job, before):
    answers = job.broker.admin().delete_records([TopicPartition(job.topic, 0, before)])
    [answer.result(60) for answer in answers.values()]


def breaks(job):
    events = [event for event in job.output("incidents") if event["type"] != "outliers"]
    return [(event["type"], event["from_offset"], event["to_offset"]) for event in events]


def is_still_warm(job):
    """A cold model could not flag its first record."""
    job.send([SPIKE])
    job.run()
    return job.output("alerts")[-1]["source"]["offset"] == job.committed().offset - 1


def assert_refused(job, kind, cause, flags=None):
    before = job.entries("state"), job.entries("alerts"), job.committed().offset
    with pytest.raises(kind, match=cause) as refusal:
        job.run(flags)
    assert "streamdet reset" in str(refusal.value)
    assert (job.entries("state"), job.entries("alerts"), job.committed().offset) == before


def test_a_crash_is_replayed_silently(job, monkeypatch):
    crash_after(job, 1500, monkeypatch)
    job.send(readings(1000, seed=2))
    total = job.run()
    assert (total("replayed_records_total"), total("records_total")) == (1500, 1000)
    assert total("inexact_replays_total") == 0
    assert job.output("alerts") == job.undisturbed("alerts")


@pytest.mark.parametrize("has_landed", [False, True])
def test_a_commit_of_unknown_fate_counts_once(job, monkeypatch, has_landed):
    failures = [KafkaError(KafkaError._FENCED, fatal=True)]

    class Unlucky(Producer):
        def commit_transaction(self, *arguments):
            if has_landed or not failures:
                super().commit_transaction(*arguments)
            if failures:
                raise KafkaException(failures.pop())

    job.send(readings(3000))
    monkeypatch.setattr(clients, "Producer", Unlucky)
    assert job.run()("aborts_total") == 1
    assert job.output("alerts") == job.undisturbed("alerts")


def test_a_restore_reads_past_a_dead_workers_open_transaction(job):
    job.send(readings(1000))
    with job.running() as worker:
        worker.wait_for_records(1000)
        dead = Producer(
            job.client | {"transactional.id": job.topic, "transaction.timeout.ms": 3000}
        )
        dead.init_transactions(60)
        dead.begin_transaction()
        dead.produce(f"{job.topic}.state", b"never committed", MANIFEST_KEY, 0)
        dead.flush(60)
        job.send(readings(500, seed=1))
        worker.wait_for_records(1500)
    job.send(readings(500, seed=2))
    assert job.run()("replayed_records_total") == 0
    assert job.output("alerts") == job.undisturbed("alerts")


@pytest.mark.parametrize(("earliest", "scored"), [(1200, 1000), (1800, 700)])
def test_expired_records_are_published_as_a_gap(job, monkeypatch, earliest, scored):
    crash_after(job, 500, monkeypatch)
    job.send(readings(1000, seed=2))
    expire(job, earliest)
    total = job.run()
    assert (total("gaps_total"), total("gap_records_total")) == (1, earliest - 1000)
    assert total("records_total") == scored
    assert is_still_warm(job)
    assert breaks(job) == [("gap", 1000, earliest)]


def test_records_that_expire_under_a_running_worker_are_a_gap(job, monkeypatch):
    start = Reader.start_all

    def start_too_late(self, positions):
        if positions == {0: 0}:
            expire(job, 600)
        start(self, positions)

    job.send(readings(1000))
    with monkeypatch.context() as patch:
        patch.setattr(Reader, "start_all", start_too_late)
        assert job.run()("records_total") == 400
    assert breaks(job) == [("gap", 0, 600)]


@pytest.mark.parametrize(("offset", "scored"), [(1900, 100), (800, 1200)])
def test_reset_offsets_are_followed_with_the_models_kept(job, offset, scored):
    job.send(readings(1000))
    job.run()
    job.send(readings(1000, seed=1))
    job.set_offset(offset)
    total = job.run()
    assert (total("offset_jumps_total"), total("records_total")) == (1, scored)
    assert is_still_warm(job)
    assert breaks(job) == [("offset_jump", 1000, offset)]


def test_lost_offsets_resume_at_the_snapshot(job):
    job.send(readings(1000))
    job.run()
    job.broker.admin().delete_consumer_groups([job.topic])[job.topic].result(60)
    job.send(readings(1000, seed=1))
    assert job.run()("records_total") == 1000
    assert job.output("alerts") == job.undisturbed("alerts")


def test_a_changed_alert_rate_keeps_the_models_even_across_a_replay(job, monkeypatch):
    crash_after(job, 3000, monkeypatch)
    before = job.output("alerts")
    total = job.run({"detector.alert_rate": 0.2})
    assert (total("replayed_records_total"), total("inexact_replays_total")) == (3000, 1)
    assert job.output("alerts") == before
    assert is_still_warm(job)


def test_a_changed_key_or_method_is_refused_until_a_reset(job):
    job.send(readings(1000, site="north"))
    job.run()
    job.send(readings(100, site="north"))
    assert_refused(job, IncompatibleStateError, "key", {"input.key": "site"})
    assert_refused(job, IncompatibleStateError, "method", {"detector.method": "codebook"})
    other = {"name": job.topic, "input.topic": job.broker.create_topic()}
    assert_refused(job, IncompatibleStateError, "another --name", other)

    target = ("reset", "-b", job.broker.address, "-t", job.topic)
    assert streamdet(*target, input="n\n").returncode == 1
    assert_refused(job, IncompatibleStateError, "method", {"detector.method": "codebook"})
    assert streamdet(*target, "--yes").returncode == 0
    assert job.run({"detector.method": "codebook"})("records_total") == 100
    Reset(job.settings()).forget(rewind=True)
    assert job.run({"input.key": "site"})("records_total") == 1100


def test_reset_refuses_while_a_worker_runs(job):
    job.send(readings(100))
    planned_earlier = Reset(job.settings())
    with job.running() as worker:
        worker.wait_for_records(100)
        with pytest.raises(StreamdetError, match="stop them first"):
            Reset(job.settings())
        with pytest.raises(StreamdetError, match="stop them first"):
            planned_earlier.forget(rewind=False)
    assert dict(job.entries("state"))[MANIFEST_KEY]


def test_a_recreated_topic_is_refused_running_or_not(job):
    job.send(readings(200))
    with pytest.raises(StreamdetError, match="deleted under"), job.running() as worker:
        worker.wait_for_records(200)
        job.broker.admin().delete_topics([job.topic])[job.topic].result(60)
        wait_until(lambda: job.cluster.partition_count(job.topic) is None)
        job.broker.create_topic(job.topic)
        worker.join(60)
    job.send(readings(300))
    assert_refused(job, IncompatibleStateError, "created again")
    Reset(job.settings()).forget(rewind=False)
    assert job.run()("records_total") == 300


def test_damaged_newer_and_missing_snapshots_are_refused(job):
    job.send(readings(1000))
    job.run()
    job.send(readings(100))
    state = dict(job.entries("state"))
    manifest, key = state[MANIFEST_KEY], max(state, key=lambda key: len(state[key] or b""))
    chunk = state[key]
    for value, sealed_by, cause in [
        (chunk[:-1], manifest, "truncated or altered"),
        (chunk[:99] + bytes([chunk[99] ^ 1]) + chunk[100:], manifest, "truncated or altered"),
        (None, manifest, "of its .* chunks"),
        (chunk, manifest[:-5], "manifest is truncated"),
        (chunk, manifest.replace(b"manifest/2", b"manifest/3"), "version 3, newer than this"),
        (chunk, None, "missing from the state topic"),
    ]:
        job.send([value], topic=f"{job.topic}.state", key=key)
        job.send([sealed_by], topic=f"{job.topic}.state", key=MANIFEST_KEY)
        assert_refused(job, SnapshotError, cause)
    job.send([manifest], topic=f"{job.topic}.state", key=MANIFEST_KEY)
    assert job.run()("records_total") == 100


def test_a_state_topic_that_would_expire_is_refused(job):
    job.broker.create_topic(f"{job.topic}.state")
    with pytest.raises(UsageError, match=r"kafka-configs\.sh .*cleanup\.policy=compact"):
        job.run()


def test_added_partitions_are_picked_up_from_their_start(broker):
    job = Job(
        broker, **{"worker.start": "latest", "kafka": {"topic.metadata.refresh.interval.ms": 500}}
    )
    with job.running() as worker:
        worker.wait_until_ready()
        job.send(readings(500))
        worker.wait_for_records(500)
        broker.admin().create_partitions([NewPartitions(job.topic, 2)])[job.topic].result(60)
        wait_until(lambda: job.cluster.partition_count(job.topic) == 2)
        job.send(readings(2000), partition=1)
        worker.wait_for_records(2500)
    assert any(alert["source"]["partition"] == 1 for alert in job.output("alerts"))
    assert dict(job.entries("state", partition=1))[MANIFEST_KEY]


def test_a_quiet_partition_keeps_its_event_age_across_a_restart(job):
    """The rule that pages for open incidents goes by it."""
    job.send(readings(300, ts=time.time() - 5000))
    before = job.run()("event_age_seconds")
    assert 5000 < before == job.run()("event_age_seconds")
