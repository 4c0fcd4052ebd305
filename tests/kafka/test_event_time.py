import json
from datetime import datetime, timedelta

import numpy as np

from tests.kafka.conftest import streamdet


def test_a_worker_on_a_produced_file_finds_the_backtests_times(job, tmp_path):
    """The opening messages alone could not tell the day from the month."""
    values = np.random.default_rng(0).normal(50, 1, 3000).round(3)
    values[[1500, 2500]] += 30
    moments = [datetime(2026, 3, 11) + timedelta(minutes=5 * row) for row in range(len(values))]
    lines = (f"{at:%m/%d/%Y %H:%M},{value}\n" for at, value in zip(moments, values, strict=True))
    path = tmp_path / "readings.csv"
    path.write_text("measured,temp\n" + "".join(lines))
    produced = streamdet("produce", path, "-b", job.broker.address, "-t", job.topic)
    assert produced.returncode == 0, produced.stderr

    job.flags = {"input.topic": job.topic, "metrics.port": 0}
    with job.running() as worker:
        worker.wait_for_records(len(values))

    backtested = map(json.loads, streamdet("backtest", path).stdout.splitlines())
    expected = {a["source"]["row"]: (a["time"], a["score"]) for a in backtested}
    assert expected[1500][0] == "2026-03-16T05:00:00.000Z"
    alerts = job.output("alerts")
    assert {a["source"]["offset"]: (a["time"], a["score"]) for a in alerts} == expected
