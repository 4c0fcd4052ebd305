"""The memory of one worker process over a long stream, and as entities come and go."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import count, cycle, islice
from urllib.request import urlopen

import numpy as np
from confluent_kafka import TopicPartition
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.speed import messages, readings
from benchmarks.speed.bench import Bench, Feed, tell
from benchmarks.speed.processes import Running, running
from benchmarks.speed.programs.bare import open_consumer
from benchmarks.speed.results import Result
from tools.broker import free_port

MOST_GROWTH = 1.05
BUSY_KEYS, ONE_OFF_KEYS = 50, 200_000
_RESIDENTS, _TENANTS, _VISITORS = 50, 146, 4
_TICK_S = 900
_SMALL_SEGMENTS = {"segment.bytes": str(2**27), "file.delete.delay.ms": "0"}


@dataclass(frozen=True)
class Job:
    bench: Bench
    topic: str
    feed: Feed
    worker: Running
    port: int

    def take(self, values: Iterable[bytes]) -> float:
        """Sends the messages, and gives the worker's resident megabytes once they are committed."""
        self.feed.send(values)
        self.worker.wait_until(lambda: self.bench.committed(self.topic) >= self.feed.sent)
        megabytes = self.worker.resident_bytes() / 1e6
        tell(f"{self.feed.sent:,} records: {megabytes:.0f} MB")
        # Spares the disk.
        place = TopicPartition(self.topic, 0, self.feed.sent)
        for answer in self.bench.broker.admin().delete_records([place]).values():
            answer.result()
        return megabytes

    def metric(self, name: str) -> float:
        with urlopen(f"http://127.0.0.1:{self.port}/metrics") as page:
            families = text_string_to_metric_families(page.read().decode())
        return sum(s.value for family in families for s in family.samples if s.name == name)


@contextmanager
def _job(bench: Bench, settings: Mapping) -> Iterator[Job]:
    topic, port = bench.broker.create_topic(config=_SMALL_SEGMENTS), free_port()
    with running(bench.worker(topic, {**settings, "metrics": {"port": port}}, topic)) as worker:
        yield Job(bench, topic, Feed(bench.producer(), topic), worker, port)


def _growth(work: str, later_mb: list[float], earlier_mb: list[float]) -> Result:
    later, earlier = max(later_mb), max(earlier_mb)
    return Result(work, later / earlier, f"{later:.0f} and {earlier:.0f} MB", most=MOST_GROWTH)


def soak(bench: Bench) -> Iterator[Result]:
    """Untidy JSON, so that alerts and rejects flow too."""
    step = bench.scaled(1_000_000)
    stream = cycle(list(messages.untidy(2 * step)))
    resident_mb, model_bytes = [], []
    with _job(bench, {}) as job:
        for _ in range(50):
            resident_mb.append(job.take(islice(stream, step)))
            model_bytes.append(job.metric("streamdet_state_bytes"))
    work = f"Soak of {50 * step:,}: most memory after the first fifth / in it"
    yield _growth(work, resident_mb[10:], resident_mb[:10])
    work = f"The model after {10 * step:,} records / after {step:,}"
    figures = f"{model_bytes[9]:,.0f} and {model_bytes[0]:,.0f} bytes"
    yield Result(work, model_bytes[9] / model_bytes[0], figures, most=1)


def _site(ticks: range, swing: float = 1) -> Iterator[bytes]:
    """Residents stay, tenants are replaced every 1 to 4 weeks, and visitors come once."""
    random = np.random.default_rng(ticks.start)
    stays = np.linspace(7, 28, _TENANTS) * readings.DAY_S // _TICK_S
    for tick in ticks:
        names = [b"resident-%d" % number for number in range(_RESIDENTS)]
        names += (b"tenant-%d-%d" % pair for pair in enumerate((tick // stays).tolist()))
        names += (b"visitor-%d-%d" % (number, tick) for number in range(_VISITORS))
        time_s = 1_000_000_000 + tick * _TICK_S
        rows = (
            100
            + 20 * swing * readings.cycles(np.array(time_s))
            + random.normal(size=(len(names), 2))
        )
        for name, row in zip(names, rows.tolist(), strict=True):
            yield b'{"device":"%b","time":%d,"load":%.2f,"heat":%.2f}' % (name, time_s, *row)


def churn(bench: Bench) -> Iterator[Result]:
    """Months of seasonal records, under a cap that those who have left soon fill."""
    step = bench.scaled(1500)
    with _job(bench, {"input": {"key": "device"}, "state": {"max_memory": 2**23}}) as job:
        resident_mb = [job.take(_site(range(n * step, (n + 1) * step))) for n in range(10)]
        # The probe is an ordinary value at the wrong time of day, which only a season shows.
        day = np.arange(10 * step, 10 * step + readings.DAY_S // _TICK_S)
        peak = int(day[readings.cycles(1_000_000_000 + day * _TICK_S).argmax()])
        job.take(_site(range(10 * step, peak)))
        first_probe, evictions = job.feed.sent, job.metric("streamdet_evictions_total")
        job.take(islice(_site(range(peak, peak + 1), swing=-1), _RESIDENTS))
    work = "Seasons and churn: most memory after the first fifth / in it"
    yield _growth(work, resident_mb[2:], resident_mb[:2])
    kept = _own_alerts(bench, job.topic, first_probe)
    figures = f"{kept} of {_RESIDENTS}, through {evictions:,.0f} evictions"
    yield Result("Lasting entities that still know their season", kept / _RESIDENTS, figures, 1)


def flood(bench: Bench) -> Iterator[Result]:
    """One record in two has a key that never comes again. The first third fills the cap."""
    busy = [f"busy-{number}" for number in range(BUSY_KEYS)]
    opening, step = 1000 * BUSY_KEYS, ONE_OFF_KEYS // 10
    rows = next(readings.chunks(opening, devices=BUSY_KEYS))
    values = messages.as_json(rows)
    regular = messages.with_devices(cycle(values), cycle(busy))
    one_off = messages.with_devices(cycle(values), (f"once-{number}" for number in count()))
    mixed = (message for pair in zip(regular, one_off, strict=True) for message in pair)
    with _job(bench, {"input": {"key": "device"}, "state": {"max_memory": 2**26}}) as job:
        job.take(islice(regular, opening))
        resident_mb = [job.take(islice(mixed, 2 * step)) for _ in range(10)]
        first_probe = job.feed.sent
        probes = messages.as_json(readings.break_down(rows[:BUSY_KEYS]))
        job.take(messages.with_devices(probes, busy))
        evictions = job.metric("streamdet_evictions_total")
    work = f"{ONE_OFF_KEYS:,} one-off keys: most memory in the second half / first"
    yield _growth(work, resident_mb[5:], resident_mb[:5])
    kept = _own_alerts(bench, job.topic, first_probe)
    figures = f"{kept} of {BUSY_KEYS}, through {evictions:,.0f} evictions"
    yield Result("Busy keys that still alert by their own model", kept / BUSY_KEYS, figures, 1)


def _own_alerts(bench: Bench, job: str, first_offset: int) -> int:
    """The alerts from that offset on that came from an entity's own model."""
    alerts = (alert for alert in _alerts(bench, job) if alert["source"]["offset"] >= first_offset)
    return sum(alert.get("model", "own") == "own" for alert in alerts)


def _alerts(bench: Bench, job: str) -> Iterator[dict]:
    with closing(open_consumer(bench.broker.address, f"{job}.alerts")) as consumer:
        while batch := consumer.consume(100_000, 3):
            yield from (json.loads(message.value()) for message in batch)
