"""A stream that reaches every stage."""

import numpy as np

from streamdet.config.load import validate_settings
from streamdet.core.records import Batch, Fields

FIELDS = Fields(("a", "b", "total"), ("status",))
LENGTH = 6_000


def job(key="device", **detector):
    detector = {
        "lags": 1,
        "timezone": "Asia/Kolkata",
        "rules": {"total": {"counter": True}},
        **detector,
    }
    return validate_settings({"input": {"key": key}, "detector": detector})


def eventful(seed):
    """Returns a function that cuts a batch from a stream with every feature and kind of event."""
    random = np.random.default_rng(seed)
    values = random.normal(10, 1, size=(LENGTH, 3))
    values[:, 2] = values[:, 2].cumsum()
    values[2_000:2_200, 0] += 20
    values[3_000:, 1] += 20
    values[4_000:4_400, 0] = 3.5
    values[random.random(values.shape) < 0.02] = np.nan
    values[random.integers(LENGTH, size=5), 0] = np.inf
    keys = [None if n == 3 else str(n) for n in random.zipf(1.8, LENGTH)]
    statuses = [str(n) for n in random.zipf(3, LENGTH)]
    # Key 1 takes every other turn, and so reports steadily until it pauses.
    keys = [
        ("2" if 4_600 < row < 4_800 else "1") if row % 2 else (key and key + "+")
        for row, key in enumerate(keys)
    ]
    times = 1.8e9 + 120 * np.arange(LENGTH) + random.normal(0, 3, LENGTH)
    values[:, 1] += 8 * np.sin(2 * np.pi * times / 86_400)
    times[random.integers(LENGTH, size=20)] = 0

    def cut(start, end):
        part = slice(start, end)
        rows = np.arange(LENGTH)[part]
        return Batch(values[part], rows, None, times[part], keys[part], (statuses[part],))

    return cut
