"""prometheus-kafka-adapter's JSON: one sample, with its value as text."""

import math
import sys
from typing import Any

import msgspec
import numpy as np

from streamdet.ingest.agents.json_points import MISFITS, NULL, JsonPoints, decode_each, parse_labels
from streamdet.ingest.agents.labels import sample_code
from streamdet.ingest.agents.parser import (
    BUCKET,
    STALE,
    UNSEEN,
    Collector,
    Rows,
    numbered,
    stamp_seconds,
)
from streamdet.ingest.agents.points import Register
from streamdet.ingest.agents.spellings import Spellings
from streamdet.ingest.refusals import Unusable


class _Sample(msgspec.Struct, gc=False):
    labels: msgspec.Raw
    name: str
    value: str | float
    timestamp: str | float | None = None


_BLANK = _Sample(NULL, "", 0.0)


def is_sample(item: dict[str, Any]) -> bool:
    """With the name repeated among the labels, or else in exactly the adapter's shape."""
    try:
        name, labels, value = item["name"], item["labels"], item["value"]
        float(value)
    except (KeyError, TypeError, OverflowError, *MISFITS):
        return False
    if not (isinstance(name, str) and isinstance(labels, dict) and "timestamp" in item):
        return False
    is_exact = len(item) == 4 and isinstance(value, str) and isinstance(item["timestamp"], str)
    is_named = labels.get("__name__") == name
    return (is_exact or is_named) and all(isinstance(label, str) for label in labels.values())


class PrometheusParser(JsonPoints):
    decoder = msgspec.json.Decoder(_Sample)
    misfit = "This is not a Prometheus sample, which has a name, labels and a value."

    def __init__(self, register: Register) -> None:
        self._register = register
        self._codes: Spellings[int] = Spellings()

    def add(self, point: _Sample, index: int, out: Collector) -> int:
        try:
            value = float(point.value)
        except ValueError:
            raise Unusable("value", "The sample's value is not a number.") from None
        # Series share one object for a name, which a look-up then finds in the processor's cache.
        name, labels = spelling = sys.intern(point.name), bytes(point.labels)
        code = self._codes.get(spelling)
        if code is None and math.isnan(value):  # A series that has ended is not worth a number.
            code = sample_code(lambda *_: STALE, name, parse_labels(labels))
        elif code is None:
            code = sample_code(self._register, name, parse_labels(labels))
            self._codes.keep(spelling, len(name) + len(labels), code)
        is_stale = math.isnan(value) and code != BUCKET
        out.add(index, STALE if is_stale else code, point.timestamp, (value,))
        return 1

    def read_known(self, values: list[bytes]) -> Rows:
        samples, messages = self.decode_all(values, _BLANK)
        count = len(samples)
        codes = self._codes.codes([(s.name, bytes(s.labels)) for s in samples], count)
        parsed: list[float | None] = decode_each(float, [s.value for s in samples], None)
        numbers = np.array(parsed, np.float64)
        for row in np.flatnonzero(np.isnan(numbers)).tolist():
            if parsed[row] is None:
                codes[row] = UNSEEN
            elif codes[row] not in (UNSEEN, BUCKET):
                codes[row] = STALE
        times_s = stamp_seconds([s.timestamp for s in samples])
        return numbered(messages, codes, times_s, np.ones(count, np.int64), numbers)
