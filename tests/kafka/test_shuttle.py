"""The worker, the backtest and the Python interface agree on a public data set."""

import json

import numpy as np
from prometheus_client.parser import text_string_to_metric_families
from sklearn.metrics import roc_auc_score

from streamdet import Detector
from tests.kafka.conftest import http_get, streamdet


def test_worker_backtest_and_detector_flag_the_same_rows(job, data_folder):
    path = data_folder / "adbench/32_shuttle.npz"
    with np.load(path) as data:
        rows, labels = data["X"], data["y"]
    job.send([b"{broken", None])
    produced = streamdet("produce", path, "-b", job.broker.address, "-t", job.topic)
    assert produced.returncode == 0, produced.stderr
    job.send([b"\xff\xfe", b"[1, 2]", b'"text"'])

    job.flags = {"input.topic": job.topic, "input.time": "none", "metrics.port": 0}
    with job.running() as worker:
        worker.wait_for_records(len(rows) + 5)
        text = http_get(worker.worker.metrics_port, "/metrics")[1]

    result = Detector().process(rows)
    backtested = [json.loads(line) for line in streamdet("backtest", path).stdout.splitlines()]
    alerts = job.output("alerts")
    flagged = np.flatnonzero(result.outlier).tolist()
    assert [alert["source"]["offset"] - 2 for alert in alerts] == flagged
    assert [alert["source"]["row"] for alert in backtested] == flagged
    assert [(a["score"], a["why"]) for a in alerts] == [(a["score"], a["why"]) for a in backtested]
    scored = ~np.isnan(result.score)
    assert roc_auc_score(labels[scored], result.score[scored]) >= 0.98

    families = text_string_to_metric_families(text)
    samples = {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}
    counts = [samples["streamdet_records_total", r] for r in ("scored", "rejected", "skipped")]
    assert counts == [49_097, 4, 1]
    assert samples["streamdet_outliers_total",] == len(flagged)
    assert samples["streamdet_score_count",] == scored.sum()
    assert len(job.output("rejects")) == 4
