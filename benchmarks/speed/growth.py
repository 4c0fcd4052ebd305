"""A worker's time and memory at ten times the entities, series or partitions, and the records."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from benchmarks.speed import agents, messages
from benchmarks.speed.bench import Bench
from benchmarks.speed.processes import watched
from benchmarks.speed.results import Result
from benchmarks.speed.throughput import require_work

FACTOR = 10


@dataclass(frozen=True)
class Axis:
    name: str
    fewer: int
    records_each: int
    make: Callable[[int, int], Iterable[bytes]]
    """From the number of messages, and that of entities, series or partitions."""
    settings: dict = field(default_factory=dict)


_AXES = (
    Axis("entities", 1000, 150, messages.keyed, {"input": {"key": "device"}}),
    Axis("series", 2000, 100, agents.prometheus),
    Axis("partitions", 10, 20_000, lambda count, _: messages.clean(count)),
)


def _cost(bench: Bench, axis: Axis, topic: str, records: int) -> np.ndarray:
    cpu_s, peak_bytes, log = watched([*bench.worker(topic, axis.settings), "--exit-at-end"])
    require_work(log, records, rejected=0, flagged=0)
    return np.array([cpu_s, peak_bytes / 1e6])


def growth(bench: Bench) -> Iterator[Result]:
    """What a worker spends on a single entity, series or partition of few records is taken out."""
    for axis in _AXES:
        more, trials = FACTOR * axis.fewer, {}
        for number in (1, axis.fewer, more):
            records = 100 if number == 1 else number * bench.scaled(axis.records_each)
            partitions = number if axis.name == "partitions" else 1
            topic = bench.topic_of(axis.make(records, number), partitions=partitions)
            trials[number] = partial(_cost, bench, axis, topic, records)
        found = bench.medians(trials)
        net = (found[number] - found[1] for number in (more, axis.fewer))
        for what, unit, large, small in zip(("time", "memory"), ("s", "MB"), *net, strict=True):
            work = f"{more:,} {axis.name} / {axis.fewer:,}: {what}"
            yield Result(work, large / small, f"{large:,.2f} and {small:,.2f} {unit}", most=FACTOR)
