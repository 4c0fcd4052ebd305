"""Peak memory on input that is far larger in memory than it is in Kafka."""

import json
from collections.abc import Iterator
from itertools import chain, cycle, islice

from benchmarks.speed import messages
from benchmarks.speed.bench import Bench, Feed
from benchmarks.speed.processes import STREAMDET, Command, watched
from benchmarks.speed.results import Result

_MOST_MB = 600


def backlogs(bench: Bench) -> Iterator[Result]:
    def compressed(values: Iterator[bytes], partitions: int) -> str:
        topic = bench.broker.create_topic(partitions=partitions)
        producer = bench.producer(
            compression_type="zstd", linger_ms=200, queue_buffering_max_kbytes=65_536
        )
        Feed(producer, topic, partitions).send(values)
        return topic

    def worker(topic: str, settings: dict | None = None) -> Command:
        return [*bench.worker(topic, settings), "--exit-at-end"]

    opening = (b'{"a":%d}' % (n * n % 97) for n in range(2000))
    topic = bench.topic_of([*opening, b"[%b]" % b",".join([b'{"a":"x"}'] * 70_000)])
    yield _peak("70,000 rejects of one message", worker(topic, {"output": {"copy_payload": True}}))

    topic = compressed(islice(cycle(_ordinary()), bench.scaled(3_000_000)), 64)
    yield _peak("zstd JSON on 64 partitions", worker(topic))

    padding = b" " * 900_000
    topic = compressed((one + padding for one in messages.clean(bench.scaled(3000))), 1)
    yield _peak("900 KB messages of padding, run", worker(topic))
    for name in ("check", "backtest"):
        command = [STREAMDET, name, "-b", bench.broker.address, "-t", topic]
        yield _peak(f"900 KB messages of padding, {name}", command)

    padded = (one + padding for one in messages.clean(bench.scaled(1500)))
    topic = compressed(chain(messages.clean(50_000), padded), 1)
    yield _peak("Ordinary messages and then padded ones", worker(topic))


def _ordinary() -> list[bytes]:
    """Few digits and some constant text, as most JSON has."""
    same = {"site": "north-harbour", "firmware": "v4.2.1-stable", "unit": "celsius"}
    records = map(json.loads, messages.clean(50_000))
    return [
        json.dumps({name: round(record[name], 1) for name in list(record)[:4]} | same).encode()
        for record in records
    ]


def _peak(work: str, command: Command) -> Result:
    peak_mb = watched(command).peak_bytes / 1e6
    return Result(f"{work} / {_MOST_MB} MB", peak_mb / _MOST_MB, f"{peak_mb:,.0f} MB", most=1)
