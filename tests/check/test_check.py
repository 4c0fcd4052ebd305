import json

import pytest

from streamdet import Detector
from streamdet.errors import UsageError
from streamdet.ingest.refusals import RegistryUnavailable
from streamdet.offline.check.run import run_check
from tests.decoding.samples import encoded, readings, vectors
from tests.kafka.conftest import Job, streamdet
from tools.fuzz import scaled
from tools.registry import StandInRegistry


@pytest.fixture(scope="module")
def pumps(broker):
    """Ten pumps on each of two partitions; both sites appear on both."""
    job = Job(broker, partitions=2)
    for partition in range(2):
        rows = [
            {"ts": 1.8e9 + n, "pump": f"p{partition}-{n % 10}", "site": "ab"[n % 2], **row}
            for n, row in enumerate(readings(495))
        ]
        job.send([*encoded(rows), *[b"{"] * 5, None], partition)
    return job


def report(job, capsys, **flags):
    run_check(job.settings(flags))
    return " ".join(capsys.readouterr().out.split())


def test_the_command_describes_the_topic_and_changes_nothing(broker, pumps):
    done = streamdet("check", "-b", broker.address, "-t", pumps.topic)
    assert (done.returncode, done.stderr) == (0, "")
    shown = " ".join(done.stdout.split())
    assert "1,002 messages, with 990 usable records and 2 to skip" in shown
    assert "Rejected 1.0% (10 records) 10 malformed: The message is not valid JSON" in shown
    assert "Fields 3: temp, flow, rpm Left out ts: the event time pump, site: text" in shown
    assert "Time ts Using ts as the event time" in shown
    assert "Likely keys input.key: pump, with 20 entities, each on one partition" in shown
    assert "site, with 2 entities, 2 of them on more than one partition" in shown
    assert "for 2 models" in shown
    topics = broker.admin().list_topics(timeout=30).topics
    assert [name for name in topics if name.startswith(pumps.topic)] == [pumps.topic]
    assert pumps.committed().offset < 0


def test_a_key_sets_the_memory_and_may_span_partitions(pumps, capsys):
    by_pump = report(pumps, capsys, **{"input.key": "pump"})
    assert "for 22 models" in by_pump
    assert "Warning" not in by_pump
    assert "Regrouping" not in by_pump
    by_site = report(pumps, capsys, **{"input.key": "site"})
    assert "for 4 models" in by_site
    assert f"Regrouping the job brings each entity onto one partition of {pumps.topic}." in by_site
    assert pumps.cluster.partition_count(f"{pumps.topic}.regrouped") is None


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"input.key": "pumps"}, "did you mean pump"),
        ({"input.key": "kafka"}, "no sampled message has a Kafka key"),
        ({"input.format": "csv"}, "100% of the sample would be rejected.*input.format: json"),
        ({"detector.rules.tmp.direction": "up"}, "'tmp', which is not a scored field"),
        ({"state.max_memory": 2000}, "max_memory is 2,000 bytes"),
        ({"input.topic": "no-such-topic"}, "does not exist"),
    ],
)
def test_wrong_settings_fail(pumps, flags, message):
    with pytest.raises(UsageError, match=message):
        run_check(pumps.settings(flags))


def test_decimals_in_base64_fail_until_they_are_ignored(broker, capsys):
    job = Job(broker)
    rows = [row | {"price": scaled(row["temp"])["value"]} for row in readings()]
    job.send(encoded({"op": "c", "after": row} for row in rows))
    with pytest.raises(UsageError, match=r"price would not be scored.*decimal\.handling\.mode"):
        run_check(job.settings())
    assert "Fields 3" in report(job, capsys, **{"input.ignore": ["price"]})


def test_an_empty_topic_passes_and_says_so(broker, capsys):
    assert "the topic is empty" in report(Job(broker), capsys)


def test_the_registry_is_tried_even_for_an_empty_topic(broker, capsys):
    with StandInRegistry(login="ann:right") as stand_in:
        flags = {"input.format": "avro", "input.registry.url": stand_in.url}
        job = Job(broker, **flags, **{"input.registry.username": "ann"})
        assert "the topic is empty" in report(job, capsys, **{"input.registry.password": "right"})
        with pytest.raises(RegistryUnavailable, match="401"):
            report(job, capsys, **{"input.registry.password": "wrong"})


def test_the_newest_messages_are_sampled_too(broker, capsys):
    job = Job(broker)
    job.send([*encoded(readings(12_000)), *[vectors(1).tobytes()] * 1000], key=b"k")
    shown = report(job, capsys)
    assert "10,000 messages" in shown
    assert "Rejected 10.0% (1,000 records) 1,000 format" in shown


def test_names_cannot_drive_the_terminal(broker, capsys):
    job = Job(broker)
    job.send([json.dumps({"a\x1b[2J": n / 7, "k\x1b[2J": "ab"[n % 2]}) for n in range(20)])
    shown = report(job, capsys)
    assert "\x1b" not in shown
    assert shown.count("\\x1b[2J") == 3


def test_a_vector_is_named_once_and_too_little_memory_is_pointed_out(broker, capsys):
    job = Job(broker)
    job.send(encoded({"user": f"u{n % 50}", "emb": [n % 7 / 3] * 64} for n in range(200)))
    shown = report(job, capsys, **{"input.key": "user", "state.max_memory": "100KiB"})
    assert "Fields 64: emb.0 to emb.63 Vectors emb (64 components)" in shown
    assert "that is too few" in shown


def test_a_key_that_never_recurs_may_be_a_large_fleet(broker):
    job = Job(broker)
    job.send(
        encoded(
            {"event_id": n, "car": f"c{n}", "make": "ab"[n % 2], "v": n % 7 / 2} for n in range(300)
        )
    )
    done = streamdet(
        "check", "-b", broker.address, "-t", job.topic, "--key", "car", "--time", "none"
    )
    assert done.returncode == 0
    assert "has a key of its own" in done.stdout
    assert "GiB for every 100,000" in done.stdout
    assert "input.key: make" in done.stdout
    assert "records are counted" in done.stdout
    with pytest.raises(UsageError, match="event_id names a record and not an entity"):
        run_check(job.settings({"input.key": "event_id"}))


def test_a_model_file_and_memory_are_tried_even_for_an_empty_topic(broker, tmp_path):
    job, detector = Job(broker), Detector()
    detector.process(vectors())
    detector.save(tmp_path / "model")
    with pytest.raises(UsageError, match=r"model file needs detector\.lags"):
        run_check(job.settings({"detector.model": str(tmp_path / "model"), "detector.lags": 2}))
    with pytest.raises(UsageError, match="max_memory"):
        run_check(job.settings({"state.max_memory": 100}))


def test_a_job_that_keeps_another_time_than_the_evident_one_says_so(broker, capsys):
    job = Job(broker)
    job.send(encoded([{"ts": 1.8e9 + n, **row} for n, row in enumerate(readings(200))]))
    job.run({"input.time": "kafka"})
    assert "it also keeps Kafka's timestamp as the event time" in report(job, capsys)
    assert "it also keeps" not in report(job, capsys, **{"input.time": "kafka"})


def test_saved_models_must_survive_the_settings(broker, capsys):
    job = Job(broker)
    job.send(encoded(readings(200)))
    assert "Saved models" not in report(job, capsys)
    job.run()
    assert "Saved models they fit" in report(job, capsys, **{"detector.alert_rate": 0.01})
    with pytest.raises(UsageError, match=r"detector\.method.*streamdet reset"):
        report(job, capsys, **{"detector.method": "codebook"})
