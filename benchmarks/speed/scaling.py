"""The CPU that a record costs when one, two or four workers share eight partitions."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

from confluent_kafka import ConsumerGroupState

from benchmarks.speed import messages
from benchmarks.speed.bench import Bench, Feed, tell
from benchmarks.speed.processes import running
from benchmarks.speed.results import Result

PARTITIONS = 8
WORKERS = (1, 2, 4)
_SETTLING_S = 0.5


def scaling(bench: Bench) -> Iterator[Result]:
    values = list(messages.clean(bench.scaled(2_400_000)))
    found = bench.medians({count: partial(_trial, bench, values, count) for count in WORKERS})
    yield Result(
        "1, 2 and 4 workers: the most CPU a record / the least",
        max(found.values()) / min(found.values()),
        ", ".join(f"{1 / cpu_s:,.0f}" for cpu_s in found.values()) + " a CPU-second",
        most=1.25,
    )


def _trial(bench: Bench, values: list[bytes], count: int) -> float:
    """An open transaction hides the records until all have joined, or the first would take all."""
    topic = bench.broker.create_topic(partitions=PARTITIONS)
    producer = bench.producer(transactional_id=topic, transaction_timeout_ms=600_000)
    producer.init_transactions(30)
    producer.begin_transaction()
    with ExitStack() as stack:
        command = bench.worker(topic, job=topic)
        workers = [stack.enter_context(running(command)) for _ in range(count)]
        Feed(producer, topic, PARTITIONS).send(values)
        workers[0].wait_until(lambda: _is_shared(bench, topic, count))
        time.sleep(_SETTLING_S)
        before_s = [worker.cpu_s() for worker in workers]
        producer.commit_transaction(30)
        workers[0].wait_until(lambda: bench.committed(topic, PARTITIONS) >= len(values))
        spent_s = [worker.cpu_s() - s for worker, s in zip(workers, before_s, strict=True)]
    bench.broker.admin().delete_topics([topic])[topic].result()
    tell(f"{count} worker(s): {' + '.join(f'{s:.2f}' for s in spent_s)} s of CPU")
    return sum(spent_s) / len(values)


def _is_shared(bench: Bench, job: str, count: int) -> bool:
    answer = bench.broker.admin().describe_consumer_groups([job])[job]
    if answer.exception() or (group := answer.result()).state != ConsumerGroupState.STABLE:
        return False
    shares = [len(member.assignment.topic_partitions) for member in group.members]
    return shares == [PARTITIONS // count] * count
