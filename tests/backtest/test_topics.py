"""`produce` and `backtest -b -t` on real Apache Kafka."""

import time
import uuid

import numpy as np
from confluent_kafka import Producer
from confluent_kafka.admin import ConfigResource

from streamdet import Detector
from streamdet.cli.commands.options import settings_from
from streamdet.kafka.client.clients import Cluster
from streamdet.kafka.client.history import history_spans, read_spans


def test_an_archive_gives_the_same_alerts_from_a_topic(streamdet, broker, tmp_path, monkeypatch):
    rows = np.random.default_rng(0).normal(size=(3000, 3))
    rows[2000] += 30
    np.savez(tmp_path / "rows.npz", X=rows, y=np.arange(3000) == 2000)
    place = ("-b", broker.address, "-t", topic := f"new-{uuid.uuid4()}")
    assert (
        f"Sent 3,000 records to {topic}." in streamdet("produce", tmp_path / "rows.npz", *place).err
    )
    from_topic = streamdet("backtest", *place, "--time", "none").lines()
    from_file = streamdet("backtest", tmp_path / "rows.npz").lines()
    flagged = np.flatnonzero(Detector().process(rows).outlier).tolist()
    assert 2000 in flagged
    assert [alert["source"]["offset"] for alert in from_topic] == flagged
    assert [alert["why"] for alert in from_topic] == [alert["why"] for alert in from_file]
    admin = broker.admin()
    assert not [
        name for name in admin.list_topics(timeout=10).topics if name.startswith(f"{topic}.")
    ]
    assert topic not in [group.group_id for group in admin.list_consumer_groups().result().valid]


def test_a_key_stays_on_the_partition_that_java_would_choose(
    streamdet, broker, make_fleet, tmp_path
):
    fleet = make_fleet(devices=("21", "abc"))
    place = ("-b", broker.address, "-t", broker.create_topic(partitions=5))
    streamdet("produce", fleet.path, *place, "--key", "device")
    ran = streamdet(
        "backtest", *place, "--key", "kafka", "--label", "fault", "--scores", tmp_path / "s"
    )
    assert "Scored 4,000 records" in ran.err
    cells = [line.split(",") for line in (tmp_path / "s").read_text().splitlines()[1:]]
    # The hashes are those in Apache Kafka's own test of murmur2.
    expected = {'"21"': (-973932308 & 0x7FFFFFFF) % 5, '"abc"': 479470107 % 5}
    assert {(row[-2], int(row[0])) for row in cells} == set(expected.items())


def test_since_follows_the_times_that_produce_set(streamdet, broker, tmp_path):
    now_s, day_s = int(time.time()), 86_400
    lines = [f"{now_s - days * day_s - 3600},{days % 7}.5,x\n" for days in range(29, -1, -1)]
    (tmp_path / "old.csv").write_text("at,v,y\n" + "".join(lines))
    place = ("-b", broker.address, "-t", topic := f"old-{uuid.uuid4()}")
    streamdet("produce", tmp_path / "old.csv", *place, "--time", "at", "--label", "y")
    assert "Scored 7 records" in streamdet("backtest", *place, "--since", "7d").err
    assert "longer history" in streamdet("backtest", *place, "--since", "1m").err
    assert (
        "No opening record has the field 'y'" in streamdet("backtest", *place, "--label", "y").err
    )
    (config,) = broker.admin().describe_configs([ConfigResource("topic", topic)]).values()
    assert config.result()["retention.ms"].value == "-1"


def test_a_refused_record_fails_the_command(streamdet, broker, tmp_path):
    topic = broker.create_topic(config={"max.message.bytes": "200"})
    (tmp_path / "in.csv").write_text(f"v,note\n1.5,{'x' * 300}\n")
    ran = streamdet("produce", tmp_path / "in.csv", "-b", broker.address, "-t", topic)
    assert ran.code == 1
    assert "too large" in ran.err
    assert "Sent" not in ran.err


def test_broken_messages_in_a_history_are_named(streamdet, broker):
    topic, producer = (
        broker.create_topic(),
        Producer({"bootstrap.servers": broker.address, "log_level": 0}),
    )
    for value in (b"[1.5, 2]", b"{broken", None, b"[2.5, 1]"):
        producer.produce(topic, value)
    producer.flush(30)
    ran = streamdet("backtest", "-b", broker.address, "-t", topic)
    assert "Scored 2 records" in ran.err
    assert "Skipped 1 message" in ran.err
    assert "partition 0, offset 1: The message is not valid JSON" in ran.err


def test_a_line_without_a_time_is_stamped_like_its_neighbour(streamdet, broker, tmp_path):
    lines = ['{"kwh": 0}', *(f'{{"at": {1_700_000_000 + n}, "kwh": {n}}}' for n in range(20)), "{"]
    (tmp_path / "in.jsonl").write_text("\n".join(lines))
    topic = broker.create_topic(config={"retention.ms": "-1"})
    streamdet("produce", tmp_path / "in.jsonl", "-b", broker.address, "-t", topic, "--time", "at")
    settings = settings_from(None, broker.address, topic)
    cluster = Cluster(settings)
    batches = read_spans(cluster, settings, history_spans(cluster, topic, None))
    stamps = np.concatenate([messages.timestamps_s for _, messages in batches])
    assert (stamps - 1_700_000_000).tolist() == [0, *range(20), 19]


def test_produce_says_what_it_could_not_take_a_field_out_of(streamdet, broker, tmp_path):
    lines = ['{"v": 1.5}'] * 100 + ['{"v": 2.5, "Email": "a@b"}', '{"v": 3.5, "email": "a@b']
    (tmp_path / "late.jsonl").write_text("\n".join(lines))
    place = ("-b", broker.address, "-t", topic := broker.create_topic(partitions=1))
    ran = streamdet("produce", tmp_path / "late.jsonl", *place, "--ignore", "email")
    assert "Left out 1 record whose fields cannot be told apart, from row 101 on." in ran.err
    assert f"Sent 101 records to {topic}." in ran.err
    assert "a@b" not in ran.err
