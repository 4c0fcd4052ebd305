"""Feeds the agents' parsers damaged messages: `python -m tools.fuzz_agents --seconds 600`.

Each round mutates valid messages, and checks that nothing is raised, that every message is
accounted for, and that each gives the same in bulk as it does alone in a new reader.
"""

import argparse
import json
from collections import Counter
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from streamdet.ingest.agents.reader import PHRASES, AgentReader, recognise
from streamdet.ingest.refusals import KINDS, Unusable
from tests.agents import encoders
from tools import fuzzing
from tools.fuzz import damaged

_TOKENS = [
    *rb', = \ \, \= " "" ="" ="x" \" # i u e E . - + t F true null 0 1e5 NaN +Inf _ le=1,'.split(),
    *(b" ", b"\\ ", b"\n", b"\r", b"\t", b"\xff", b",a=1", b',s="a b"', b',="x"'),
]


class Catalogue:
    """Numbers series as they come, and refuses new ones past `limit`."""

    def __init__(self, limit=None):
        self.series, self._numbers, self._limit = [], {}, limit

    def __call__(self, name, labels, fields, kind):
        key = (name, tuple(sorted(labels.items())), fields, kind)
        if key not in self._numbers:
            if len(self.series) == self._limit:
                raise Unusable("limit", "There are too many series.")
            self._numbers[key] = len(self.series)
            self.series.append((name, dict(labels), fields, kind))
        return self._numbers[key]


@dataclass
class Parsed:
    """All that a reader gave for some messages, in a form that can be compared."""

    points: list = field(default_factory=list)
    """Each point's (message, index, (name, labels, fields, type), time or None, values)."""
    rejects: list = field(default_factory=list)
    """Each one's (message, index, kind, reason)."""
    skipped: Counter = field(default_factory=Counter)

    def add(self, points, catalogue, start):
        values, end = points.values.tolist(), 0
        columns = (points.messages + start, points.indexes, points.series, points.times_s)
        for message, index, number, time_s in zip(*map(np.ndarray.tolist, columns), strict=True):
            series = catalogue.series[number]
            begin, end = end, end + (len(series[2]) or 1)
            time_s = None if np.isnan(time_s) else time_s
            self.points.append((message, index, series, time_s, values[begin:end]))
        assert end == len(values), "the values do not match the series' fields"
        self.rejects += [(start + m, n, why.kind, why.reason) for m, n, why in points.rejects]
        self.skipped.update(points.skipped)


def parse(agent, values, *, size=None, limit=None, renewing=False, primer=()):
    """In batches of `size`, after the `primer`. `renewing` takes a new reader for each batch."""
    catalogue, parsed = Catalogue(limit), Parsed()
    reader = AgentReader(agent, catalogue)
    reader.parse(primer)
    size = size or len(values) or 1
    for start in range(0, len(values), size):
        reader = AgentReader(agent, catalogue) if renewing else reader
        parsed.add(reader.parse(values[start : start + size]), catalogue, start)
    return parsed


def valid_message(agent, rng):
    labels = {"host": rng.choice(["a", "b c", "d,e=f"])}
    time_s = 1_800_000_000 + rng.randrange(3)
    fields = {"a": rng.gauss(0, 9), "b": rng.randrange(-5, 99), "up": rng.random() < 0.5}
    readings = [
        ("load", labels, rng.gauss(0, 1) * 10.0 ** rng.randint(-9, 20), time_s),
        ("sent_total", {}, rng.randrange(2**63), time_s),
        ("wait_bucket", labels | {"le": "1"}, 4, time_s),
    ]
    if agent in ("influx", "telegraf"):
        readings += [
            ("cpu", labels, fields, time_s),
            ("cpu", labels, fields | {"note": rng.choice(["", 'x="1, 2"', "a\nb"])}, time_s),
            ("log", {}, {"note": "text"}, time_s),
            ("prometheus", labels, {"wait_count": 3, "wait_sum": 0.5}, time_s),
            ("wait", labels, {"0.5": 1, "+Inf": 3, "count": 3, "sum": 0.5}, time_s),
        ]
    chosen = rng.choices(readings, k=rng.choice([1, 1, 1, 3]))
    if not agent.startswith("otlp"):
        return b"\n".join(value.strip() for value in encoders.messages(agent, chosen))
    request = encoders.otlp_request(chosen, {"host": "h"}, "library")
    metric = request.resource_metrics[0].scope_metrics[0].metrics.add(name="wait")
    metric.histogram.aggregation_temporality = rng.choice([1, 2])
    metric.histogram.data_points.add(start_time_unix_nano=1, time_unix_nano=9, count=2, sum=0.5)
    return request.SerializeToString() if agent == "otlp" else encoders.as_otlp_json(request)


def _mutated(value, rng):
    if rng.random() < 0.5:
        start = rng.randrange(len(value) + 1)
        return value[:start] + rng.choice([b"", *_TOKENS]) + value[start + rng.randrange(3) :]
    if rng.random() < 0.2:
        start = rng.randrange(len(value))
        return value[:start] + rng.randbytes(1) + value[start + 1 :]
    try:
        return damaged(json.loads(value), rng)
    except ValueError:
        return damaged(value, rng)


def check_round(agent, rng):
    """Raises AssertionError on a broken promise. Gives the counts of outcomes."""
    writers = [agent if rng.random() < 0.9 else rng.choice(list(PHRASES)) for _ in range(150)]
    valid = [valid_message(writer, rng) for writer in writers]
    share = rng.choice([0.02, 0.1, 0.7])
    values = [_mutated(value, rng) if rng.random() < share else value for value in valid]
    assert [recognise(value) for value in valid] == writers, "a valid message was not recognised"
    assert {recognise(value or b"") for value in values} <= {None, *PHRASES}

    alone = Parsed()
    for place, value in enumerate(values):
        catalogue = Catalogue()
        points = AgentReader(agent, catalogue).parse([value])
        assert len(points.series) or points.rejects or points.skipped, "a message was not counted"
        assert value != valid[place] or not points.rejects, "a valid message was rejected"
        alone.add(points, catalogue, place)
    for size in (None, rng.randint(16, 40)):
        warm = parse(agent, values, size=size, primer=valid + values)
        assert warm == alone, "other messages or the caches changed the result"
    limited = parse(agent, values, size=rng.randint(16, 40), limit=9)
    assert limited == parse(agent, values, limit=9), "batch sizes changed which series fit"

    scored = [point[:2] for point in alone.points]
    rejected = [reject[:2] for reject in alone.rejects]
    assert scored == sorted(scored) and rejected == sorted(rejected), "points are out of order"
    assert len({*scored, *rejected}) == len(scored) + len(rejected), "an index was used twice"
    assert all(kind in KINDS and reason.isprintable() for *_, kind, reason in alone.rejects)
    json.dumps([point[2] for point in alone.points], ensure_ascii=False).encode()
    counts = {"scored": len(scored), "rejected": len(rejected), "skipped": alone.skipped.total()}
    return Counter(messages=len(values), **counts)


def fuzz(seeds, agents=None):
    """One round of every agent, or of those named, for each seed."""
    checks = {agent: partial(check_round, agent) for agent in agents or PHRASES}
    return fuzzing.run_rounds(checks, seeds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agent", dest="agents", choices=PHRASES, action="append")
    fuzzing.main(fuzz, parser)
