"""`output.scores` and `output.include` on real Apache Kafka."""

import json
import signal
import subprocess
import sys
from itertools import takewhile

import pytest
from confluent_kafka import Consumer, TopicPartition

from streamdet.kafka.worker.reset import Reset
from tests.kafka.conftest import Job, readings, streamdet

SCORES = {"output.scores": True}


def payments(count, start=0):
    rows = map(json.loads, readings(count, seed=start))
    return [
        json.dumps(r | {"txn": f"t{n}", "user": f"u{n % 3}"}) for n, r in enumerate(rows, start)
    ]


@pytest.mark.parametrize("point", ["before-commit", "after-commit"])
def test_every_score_is_published_once_across_a_kill(broker, tmp_path, point):
    flags = {"input.key": "user", "output.include": ["txn"], "worker.id": "w", **SCORES}
    job = Job(broker, **flags, kafka={"session.timeout.ms": 3000})
    job.send(payments(30))  # These are held, and go into the snapshot.
    job.run()
    assert job.output("scores") == []
    job.send(payments(970, 30))
    job.run()

    job.send([*payments(2000, 1000), "{broken"])
    config = job.settings().model_dump(mode="json", exclude_defaults=True)
    (tmp_path / "job.yaml").write_text(json.dumps(config))
    (tmp_path / "trap").write_text(f"{point} SIGKILL")
    trapped = [sys.executable, "-m", "tools.chaos.worker", tmp_path / "trap", "restore"]
    killed = subprocess.run([*trapped, "run", "-c", tmp_path / "job.yaml"], timeout=240)
    assert killed.returncode == -signal.SIGKILL
    job.send(payments(500, 3001))
    replayed = job.run()("replayed_records_total")

    entries, scores, alerts = job.entries("scores"), job.output("scores"), job.output("alerts")
    assert [score["source"]["offset"] for score in scores] == [*range(3000), *range(3001, 3501)]
    assert scores == job.undisturbed("scores")
    assert [key.decode() for key, _ in entries] == [score["key"] for score in scores]
    assert (scores[0]["score"], scores[0]["outlier"]) == (None, False)
    shared = ("id", "time", "key", "score", "source")
    assert [score for score in scores if score["outlier"]] == [
        {name: alert[name] for name in shared} | {"outlier": True} for alert in alerts
    ]
    assert all(alert["record"] == {"txn": f"t{alert['source']['offset']}"} for alert in alerts)
    # The kill left what it should: aborted scores in the log, or records to replay in silence.
    everything = {"isolation.level": "read_uncommitted", "enable.partition.eof": True}
    with Consumer(job.client | {"group.id": "look", **everything}) as consumer:
        consumer.assign([TopicPartition(f"{job.topic}.scores", 0, 0)])
        written = sum(1 for _ in takewhile(lambda m: not m.error(), iter(consumer.poll, None)))
    assert written > len(scores) if point == "before-commit" else replayed > 0


def test_a_running_job_takes_both_settings_and_a_reset_keeps_the_scores(job):
    job.send(payments(1000))
    job.run()
    before = job.output("alerts")
    assert job.cluster.partition_count(f"{job.topic}.scores") is None
    job.send(payments(1000, 1000))
    job.run({"output.include": ["txn"], **SCORES})
    scores, alerts = job.output("scores"), job.output("alerts")
    assert [score["source"]["offset"] for score in scores] == list(range(1000, 2000))
    assert None not in [score["score"] for score in scores]
    assert 0 < len(before) < len(alerts)
    assert ["record" in alert for alert in alerts] == [alert not in before for alert in alerts]
    Reset(job.settings(SCORES)).forget(rewind=False)
    assert job.output("scores") == scores


def test_a_backtest_gives_the_workers_records_under_each_settings_file(broker, tmp_path):
    job = Job(broker, partitions=2, **SCORES, **{"output.include": ["txn"]})
    for partition in (0, 1):
        job.send(payments(1000, 1000 * partition), partition)
    job.run()
    (tmp_path / "job.yaml").write_text("detector: {alert_rate: 0.03}\noutput: {include: [txn]}")
    (tmp_path / "keyed.yaml").write_text("input: {key: user}")
    place = ("-b", broker.address, "-t", job.topic)
    files = ("-c", "keyed.yaml", "-c", "job.yaml", "--scores", "s.jsonl")
    ran = streamdet("backtest", *place, *files, cwd=tmp_path)
    assert ran.returncode == 0, ran.stderr
    for role, text in {"alerts": ran.stdout, "scores": (tmp_path / "s.jsonl").read_text()}.items():
        lines = [
            one for one in map(json.loads, text.splitlines()) if one.pop("settings") == "job.yaml"
        ]
        lines.sort(key=lambda line: line["source"]["partition"])
        assert lines == job.output(role, 0) + job.output(role, 1)
    checked = streamdet("check", *place, "--include", "txm_id,usr")
    assert "did you mean user?" in " ".join(checked.stdout.split())
