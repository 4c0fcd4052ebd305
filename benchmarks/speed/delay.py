"""The delay from producing a record to seeing its alert as a read_committed consumer."""

import json
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial

import numpy as np

from benchmarks.speed import messages, readings
from benchmarks.speed.bench import RECORDS_PER_S, Bench, tell
from benchmarks.speed.processes import program, running
from benchmarks.speed.programs.bare import open_consumer
from benchmarks.speed.results import BenchmarkError, Result

PLANTED_EVERY = 200
_LAST_ALERT_S = 0.5


def delay(bench: Bench) -> Iterator[Result]:
    rows = readings.table(messages.CALM_RECORDS + bench.scaled(8 * RECORDS_PER_S))
    planted = slice(messages.CALM_RECORDS, None, PLANTED_EVERY)
    rows[planted] = readings.break_down(rows[planted])
    trial = partial(_trial, bench, messages.as_json(rows))
    found = bench.medians({side: partial(trial, side) for side in ("worker", "relay")})
    yield Result(
        "Delay to an alert, 99th percentile / bare transactional relay",
        found["worker"] / found["relay"],
        f"{found['worker']:.0f} and {found['relay']:.0f} ms",
        most=3,
    )


def _trial(bench: Bench, values: list[bytes], side: str) -> float:
    broker, calm = bench.broker, messages.CALM_RECORDS
    topic = broker.create_topic()
    alerts = broker.create_topic(f"{topic}.alerts")
    relay = program("relay", broker.address, topic, PLANTED_EVERY)
    producer = bench.producer(linger_ms=1)
    for value in values[:calm]:
        producer.produce(topic, value)
    producer.flush()
    with (
        running(bench.worker(topic, job=topic) if side == "worker" else relay) as process,
        closing(open_consumer(broker.address, alerts)) as consumer,
    ):
        process.wait_until(lambda: bench.committed(topic) > calm - PLANTED_EVERY)
        sent_s, delays_ms, cpu_s = {}, [], process.cpu_s()
        start_s, offset = time.monotonic(), calm
        length_s = (len(values) - calm) / RECORDS_PER_S
        while (passed_s := time.monotonic() - start_s) < length_s + _LAST_ALERT_S:
            while offset < min(calm + passed_s * RECORDS_PER_S, len(values)):
                if offset % PLANTED_EVERY == 0:
                    sent_s[offset] = time.monotonic()
                producer.produce(topic, values[offset])
                offset += 1
            producer.poll(0)
            if alert := consumer.poll(0.001):
                source = json.loads(alert.value())["source"]["offset"]
                if source in sent_s:
                    delays_ms.append(1000 * (time.monotonic() - sent_s[source]))
        cores = (process.cpu_s() - cpu_s) / length_s
    if len(delays_ms) < 0.99 * len(sent_s):
        raise BenchmarkError(f"the {side} gave {len(delays_ms)} of {len(sent_s)} alerts in time")
    middle_ms, tail_ms = np.percentile(delays_ms, [50, 99])
    tell(f"{side}: median {middle_ms:.0f} ms, 99% within {tail_ms:.0f} ms, on {cores:.2f} cores")
    return tail_ms
