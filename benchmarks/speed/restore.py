"""What many partitions cost when a worker restarts, and when it takes over from a peer."""

import re
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import cycle

from confluent_kafka import OFFSET_END, Consumer, TopicPartition

from benchmarks.speed import messages
from benchmarks.speed.bench import Bench, Feed
from benchmarks.speed.processes import TIMEOUT_S, Running, run, running
from benchmarks.speed.results import BenchmarkError, Result

FEW, MANY = 6, 200
_RECORDS_EACH = 1200


def restore(bench: Bench) -> Iterator[Result]:
    topics = {count: _learned(bench, count) for count in (FEW, MANY)}
    for work, trial, most in (
        ("A restart", _restart_s, 3),
        ("A kept partition's pause as a peer leaves", _pause_s, 1),
    ):
        found = bench.medians({n: partial(trial, bench, topic, n) for n, topic in topics.items()})
        yield Result(
            f"{work}: {MANY} partitions / {FEW}",
            found[MANY] / found[FEW],
            f"{found[MANY]:.2f} and {found[FEW]:.2f} s",
            most=most,
        )


def _learned(bench: Bench, partitions: int) -> str:
    topic = bench.broker.create_topic(partitions=partitions)
    Feed(bench.producer(), topic, partitions).send(messages.clean(_RECORDS_EACH * partitions))
    run([*bench.worker(topic, job=topic), "--exit-at-end"])
    return topic


def _restart_s(bench: Bench, topic: str, _partitions: int) -> float:
    began_s = time.monotonic()
    run([*bench.worker(topic, job=topic), "--exit-at-end"])
    return time.monotonic() - began_s


def _pause_s(bench: Bench, topic: str, partitions: int) -> float:
    """The longest wait for a record's score, until the worker holds all partitions."""
    command = bench.worker(topic, {"output": {"scores": True}}, job=topic)
    config = {"bootstrap.servers": bench.broker.address, "group.id": "observer"}
    with running(command) as worker, running(command) as peer:
        for one in (worker, peer):
            one.wait_until(lambda one=one: len(_held(one)) == partitions // 2)
        partition, producer = _held(worker)[0], bench.producer(linger_ms=0)
        values = cycle(messages.clean(1000))
        with closing(Consumer(config | {"fetch.wait.max.ms": 10})) as scores:
            scores.assign([TopicPartition(f"{topic}.scores", partition, OFFSET_END)])

            def delay_s(timeout_s: float = TIMEOUT_S) -> float | None:
                began_s = time.monotonic()
                producer.produce(topic, next(values), partition=partition)
                return time.monotonic() - began_s if scores.poll(timeout_s) else None

            while delay_s(2) is None:  # until the observer has found the end
                pass
            while scores.poll(1):
                pass
            peer.terminate()
            delays_s = []
            while len(_held(worker)) < partitions:
                delays_s.append(delay_s())
            delays_s += (delay_s() for _ in range(5))
        worker.terminate()
        worker.wait()
    if None in delays_s:
        raise BenchmarkError(f"a record of {topic} was never scored")
    return max(delays_s)


def _held(worker: Running) -> list[int]:
    lists = re.findall(r"this worker's partitions: ([\d, ]+)", worker.log())
    return [int(number) for number in lists[-1].split(",")] if lists else []
