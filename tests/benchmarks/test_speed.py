"""The speed benchmark's inputs and verdicts. Nothing here is timed."""

import json
from collections import Counter

import numpy as np
import pytest

from benchmarks.speed import agents, messages, readings, shapes
from benchmarks.speed.programs.bare import parse_line
from benchmarks.speed.results import BenchmarkError, Result
from benchmarks.speed.throughput import require_work
from streamdet import Detector


@pytest.mark.parametrize(
    ("ratio", "bounds", "is_short"),
    [
        (9.99, {"least": 10}, True),
        (10, {"least": 10}, False),
        (3.01, {"most": 3}, True),
        (3, {"most": 3}, False),
        (float("nan"), {"most": 3}, True),
        (0.1, {}, False),
    ],
)
def test_a_ratio_past_its_bound_is_a_miss(ratio, bounds, is_short):
    result = Result("work", ratio, "", **bounds)
    assert result.is_short == is_short
    assert ("MISS" in result.line()) == is_short


def test_untidy_messages_have_the_stated_shares():
    broken = incomplete = 0
    for message in messages.untidy(20_000):
        try:
            record = json.loads(message)
        except ValueError:
            broken += 1
            continue
        cells = [record.get(name) for name in readings.NAMES]
        broken += any(isinstance(cell, str) for cell in cells)
        incomplete += None in cells
    assert broken == pytest.approx(200, rel=0.2)
    assert incomplete == pytest.approx(1000, rel=0.1)


def test_keys_are_interleaved():
    keys = [json.loads(message)["device"] for message in messages.keyed(10_000)]
    assert len(set(keys)) == 10_000


def test_each_scrape_has_every_series_once():
    samples = [json.loads(message) for message in agents.prometheus(600, series=300)]
    assert len({json.dumps(sample["labels"]) for sample in samples}) == 300
    assert len({(json.dumps(s["labels"]), s["timestamp"]) for s in samples}) == 600


def test_the_bare_loop_reads_all_of_a_line():
    lines, points = agents.line_protocol(20, 10), map(json.loads, agents.telegraf_json(20, 10))
    for line, point in zip(lines, points, strict=True):
        expected = point["name"], point["tags"], point["fields"], point["timestamp"] * 10**9
        assert parse_line(line) == expected


def test_most_rare_keys_have_under_eight_records():
    counts = Counter(json.loads(line)["user"] for line in shapes.rare_keys(20_000))
    assert sum(count < 8 for count in counts.values()) > 0.75 * len(counts)


def test_the_outliers_are_all_flagged():
    rows = np.array([list(json.loads(m).values()) for m in messages.outliers(20_000)])
    assert Detector(hold=True).process(rows).outlier[messages.CALM_RECORDS :].mean() > 0.99


@pytest.mark.parametrize(
    ("scored", "rejected", "outliers"), [(9000, 0, 5000), (0, 10_000, 5000), (10_000, 0, 12)]
)
def test_a_worker_that_skipped_its_work_gets_no_rate(scored, rejected, outliers):
    line = "Stopped: {:,} scored, {:,} rejected, 0 skipped; {:,} outliers; lag 0"
    require_work(line.format(10_000, 0, 5000), 10_000, rejected=0, flagged=0.99)
    with pytest.raises(BenchmarkError):
        require_work(line.format(scored, rejected, outliers), 10_000, rejected=0, flagged=0.99)
