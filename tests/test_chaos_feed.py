import json
from collections import defaultdict
from contextlib import suppress
from itertools import groupby, islice

import numpy as np
import pytest

from streamdet.config.input import InputSettings
from tools.chaos.feed import FIELDS, INTERVAL_S, PARTITIONS, messages
from tools.fuzz import trace

DAY_S = 86_400


def longest_repeat(records):
    runs = (run for name in FIELDS for _, run in groupby(record[name] for record in records))
    return max(len(list(run)) for run in runs)


@pytest.mark.parametrize("seed", [0, 7])
def test_each_partition_of_a_short_run_has_a_season_a_stuck_field_and_a_silence(seed):
    partitions = defaultdict(list)
    for partition, value in islice(messages(seed), 60_000):
        partitions[partition].append(value)
    assert len(partitions) == PARTITIONS
    for values in partitions.values():
        opening = trace(values[:200], InputSettings())
        assert opening.fields.numeric == FIELDS
        assert any("Using ts as the event time" in notice for notice in opening.notices)
        records, devices = [], defaultdict(list)
        for value in values:
            with suppress(ValueError, TypeError, KeyError):
                record = json.loads(value)
                devices[record["device"]].append(record)
                records.append(record)
        assert longest_repeat(records) >= 3 * 60
        silences = []
        for own in (own for name, own in devices.items() if name.startswith("pump")):
            own = [r for r in own if isinstance(r["ts"], int) and 1e9 < r["ts"] < 2e9]
            times_s = np.array([record["ts"] for record in own])
            steps = np.diff(np.maximum.accumulate(times_s)) / INTERVAL_S
            assert steps.sum() * INTERVAL_S >= 4 * DAY_S
            assert np.mean(steps == 1) > 0.98
            silences.append(steps.max())
            temps, wave = np.array([r["temp"] for r in own]), np.sin(2 * np.pi * times_s / DAY_S)
            assert np.median(temps[wave > 0.7]) - np.median(temps[wave < -0.7]) > 8
        assert max(silences) > 20
