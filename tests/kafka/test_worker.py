import base64
import logging
import re
import signal
import socket
import subprocess
import sys
import time

import pytest
from confluent_kafka import Producer

from streamdet.config.load import load_settings
from streamdet.errors import StreamdetError, UsageError
from streamdet.ingest.decoder import Decoder
from streamdet.ingest.refusals import RegistryUnavailable
from streamdet.kafka.client.clients import Cluster
from streamdet.kafka.client.topics import create_topic
from tests.kafka.conftest import SPIKE, Job, Running, http_get, readings, streamdet, wait_until
from tools.broker import free_port


def test_alerts_and_rejects_name_their_source(job):
    job.send([*readings(1999), SPIKE, "{broken", None, *readings(10, seed=1)])
    total = job.run()

    alerts = {alert["source"]["offset"]: alert for alert in job.output("alerts")}
    assert alerts[1999]["id"] == f"{job.topic}/0/1999/0"
    assert alerts[1999]["why"][0]["field"] == "c"
    [reject] = job.output("rejects")
    assert reject["source"] == {"topic": job.topic, "partition": 0, "offset": 2000, "index": 0}
    assert "broken" not in str(reject)
    counts = [total("records_total", result=r) for r in ("scored", "rejected", "skipped")]
    assert counts == [2010, 1, 1]
    assert total("outliers_total") == total("alert_fields_total") == len(alerts)
    assert (job.committed().offset, total("lag_records")) == (2012, 0)


def test_payloads_are_copied_on_request_even_if_rejected_after_a_restart(job):
    late = '{"a": "hot", "b": 1, "c": 1, "d": 1}'
    flags = {"output.copy_payload": True}
    job.send([*readings(10), late])
    job.run(flags)
    job.send([*readings(100), "x" * 100_000])
    job.run(flags)
    payloads = [base64.b64decode(reject["payload"]) for reject in job.output("rejects")]
    assert sorted(payloads) == [b"x" * 16_384, late.encode()]


def test_the_end_is_found_behind_markers_and_aborted_records(job):
    producer = Producer(job.client | {"transactional.id": job.topic})
    producer.init_transactions(60)
    for end in (
        producer.commit_transaction,
        producer.abort_transaction,
        producer.commit_transaction,
    ):
        producer.begin_transaction()
        for value in readings(100):
            producer.produce(job.topic, value)
        producer.flush()
        end()
    with job.running() as worker:
        worker.wait(lambda: job.committed().offset == 303)
    assert (worker.total("records_total"), worker.total("lag_records")) == (200, 0)
    assert job.run()("records_total") == 0


def test_sigterm_commits_and_logs_are_json(job):
    job.send(readings(3000))
    command = [sys.executable, "-m", "streamdet", "run", "-b", job.broker.address, "-t", job.topic]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as run:
        try:
            wait_until(lambda: job.committed().offset == 3000, 240)
        finally:
            run.send_signal(signal.SIGTERM)
        out, err = run.communicate(timeout=90)
    assert (run.returncode, out) == (0, "")
    assert "3,000 scored" in err
    assert all(line.startswith('{"time": "') for line in err.splitlines())
    assert job.run()("replayed_records_total") == 0


def test_an_unreachable_broker_and_a_missing_topic_are_named(broker):
    address = f"127.0.0.1:{free_port()}"
    unreachable = streamdet("run", "-b", address, "-t", "sensors")
    assert unreachable.returncode == 1
    assert re.fullmatch(f"streamdet: cannot reach Kafka at {address} .*\n", unreachable.stderr)
    missing = streamdet("run", "-b", broker.address, "-t", "misspelt")
    assert missing.returncode == 2
    assert re.fullmatch("streamdet: the topic misspelt does not exist .*\n", missing.stderr)
    assert not any("misspelt" in name for name in broker.admin().list_topics(timeout=60).topics)


@pytest.mark.parametrize("count", [3, 5000])
def test_a_new_job_that_can_use_nothing_stops_and_commits_nothing(job, count):
    job.send(["1.5,2.5,3.5"] * count)
    with pytest.raises(UsageError, match=r"nothing was committed.*csv"):
        job.run()
    assert job.committed().offset < 0
    assert job.entries("rejects") == job.entries("state") == []
    assert job.run({"input.format": "csv"})("records_total", result="scored") == count


def test_a_running_job_that_rejects_everything_says_so_and_recovers(job, caplog):
    job.send(readings(200))
    with job.running({"metrics.enabled": True, "metrics.port": 0}) as worker:
        worker.wait_for_records(200)
        port = worker.worker.metrics_port
        assert [http_get(port, path)[0] for path in ("/healthz", "/readyz")] == [200, 200]
        job.send(["{broken"] * 10_000)
        worker.wait(lambda: http_get(port, "/healthz")[0] == 503)
        assert "rejecting nearly everything" in http_get(port, "/healthz")[1]
        assert "rejecting nearly everything" in caplog.text
        assert "streamdet_rejecting 1.0" in http_get(port, "/metrics")[1]
        assert http_get(port, "/livez")[0] == 200
        job.send(readings(2000))
        worker.wait(lambda: http_get(port, "/healthz")[0] == 200)


def test_a_registry_outage_stalls_but_loses_nothing_and_keeps_the_session(job, monkeypatch):
    decode, outage = Decoder.decode, []

    def unless_out(self, messages):
        if outage:
            raise RegistryUnavailable("no answer")
        return decode(self, messages)

    monkeypatch.setattr(Decoder, "decode", unless_out)
    job.send(readings(1000))
    flags = {"metrics.enabled": True, "metrics.port": 0, "metrics.stall_after": 1}
    with job.running(flags) as worker:
        worker.wait_for_records(1000)
        outage.append(True)
        job.send(readings(1000, seed=1))
        worker.wait(lambda: "stalled" in http_get(worker.worker.metrics_port, "/healthz")[1])
        worker.wait(lambda: worker.total("lag_records") == 1000)
        with job.running() as second:  # the group could not form if the first had stopped polling
            second.wait_until_ready()
        outage.clear()
        worker.wait(lambda: job.committed().offset == 2000)
        worker.wait(lambda: http_get(worker.worker.metrics_port, "/healthz")[0] == 200)
    assert worker.total("registry_waits_total") > 0
    assert job.output("rejects") == []
    assert job.output("alerts") == job.undisturbed("alerts")


def test_latest_warms_up_on_history_without_alerting(job):
    job.send(readings(500, seed=1), timestamp=int((time.time() - 7200) * 1000))
    job.send(readings(2000))
    flags = {"worker.start": "latest", "worker.warm_up": "1h"}
    total = job.run(flags)
    assert (total("replayed_records_total"), total("records_total")) == (2000, 0)
    job.send([SPIKE])
    job.run(flags)
    assert [alert["source"]["offset"] for alert in job.output("alerts")] == [2500]


def test_latest_is_pinned_before_the_first_record(job):
    job.send(readings(500))
    job.run({"worker.start": "latest"})
    job.send(readings(70))
    assert job.run({"worker.start": "latest"})("records_total") == 70


def test_a_second_worker_says_first_that_it_joins_and_nothing_is_restored_twice(broker, caplog):
    job = Job(broker, partitions=2)
    caplog.set_level(logging.INFO, "streamdet")
    for partition in (0, 1):
        job.send(readings(1000, seed=partition), partition)
    with job.running() as first:
        first.wait_for_records(2000)
        caplog.clear()
        with job.running() as second:
            second.wait_until_ready()
            assert re.match(r"Joining the job .* --name", caplog.messages[0])
            for partition in (0, 1):
                job.send(readings(1000, seed=2 + partition), partition)
            second.wait_for_records(1000)
            first.wait_for_records(3000)
            assert caplog.text.count("restored the models") == 1
    assert first.total("rebalances_total") >= 1
    for partition in (0, 1):
        assert job.output("alerts", partition) == job.undisturbed("alerts", partition)


def test_a_chosen_metrics_port_that_is_taken_is_an_error(job):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(UsageError, match="port"):
        job.run({"metrics.enabled": True, "metrics.port": taken.getsockname()[1]})


@pytest.mark.parametrize("guarantee", ["at_least_once", "exactly_once"])
def test_the_embedded_broker_serves(guarantee):
    host = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    [node] = host.list_topics(timeout=30).brokers.values()
    settings = load_settings(
        flags={
            "kafka": {"bootstrap.servers": f"{node.host}:{node.port}"},
            "input.topic": "sensors",
            "worker.guarantee": guarantee,
            "metrics.enabled": False,
        }
    )
    create_topic(Cluster(settings), "sensors", 4)
    for value in [*readings(1999), SPIKE]:
        host.produce("sensors", value, partition=0)
    host.flush(60)
    with Running(settings) as worker:
        worker.wait_for_records(2000)
    assert worker.total("alert_fields_total", field="c") >= 1


def test_one_unusable_partition_does_not_stop_a_new_job(broker):
    job = Job(broker, partitions=3)
    for partition in (0, 2):
        job.send(["{broken"] * 9000, partition)
    job.send(readings(100), partition=1)
    assert job.run()("records_total", result="rejected") == 18_000


def test_output_that_a_topic_refuses_stops_the_worker(job):
    job.broker.create_topic(f"{job.topic}.alerts", config={"max.message.bytes": "100"})
    job.send([*readings(1000), SPIKE])
    with pytest.raises(StreamdetError, match="cannot publish the job's output"):
        job.run()
    assert job.committed().offset < 1001


def test_a_trained_model_alerts_from_the_first_record_and_after_a_restart(job, tmp_path):
    (tmp_path / "normal.jsonl").write_text("\n".join(readings(2000)))
    trained = streamdet("train", tmp_path / "normal.jsonl", "--out", tmp_path / "model")
    assert trained.returncode == 0, trained.stderr
    for _ in range(2):
        job.send([SPIKE])
        job.run({"detector.model": str(tmp_path / "model"), "detector.frozen": True})
    assert [alert["source"]["offset"] for alert in job.output("alerts")] == [0, 1]


def test_a_wrong_key_commits_nothing_and_a_trickle_survives_its_correction(job):
    job.send(readings(500, site="north"))
    with pytest.raises(UsageError, match="sight"):
        job.run({"input.key": "sight"})
    assert job.committed().offset < 0

    slow = Job(job.broker)
    slow.send(readings(10, site="north"))
    with slow.running({"input.key": "sight"}) as worker:
        worker.wait_for_records(10)
    slow.send(readings(490, seed=1, site="north"))
    flags = {"input.key": "site"}
    assert slow.run(flags)("records_total") == 490
    assert slow.output("alerts") == slow.undisturbed("alerts", flags=flags)
