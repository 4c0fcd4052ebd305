"""Records per CPU-second from topic to topic, for the worker, its peers and bare loops."""

import json
import random
import re
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, partial

from benchmarks.peers import python_with
from benchmarks.speed import agents, messages
from benchmarks.speed.bench import Bench, Route, tell
from benchmarks.speed.processes import Finished, program, run
from benchmarks.speed.results import BenchmarkError, Result, rates

# Enough for the fields to be chosen and the first model to be learned.
OPENING_RECORDS = 2000
WIDTHS = (128, 1536)
_TOTALS = re.compile(r"Stopped: ([\d,]+) scored, ([\d,]+) rejected, .* ([\d,]+) outliers")

# Each row's comparisons: the work, our side, the other side, and the least ratio.
_COMPARISONS = {
    "json": [
        ("JSON objects / Quix Streams with River", "json", "quix river", 20),
        ("JSON objects / Quix Streams doing nothing", "json", "quix nothing", None),
        ("JSON objects / bare consume-and-decode loop", "json", "bare json", None),
    ],
    "float32": [("One float32 vector a message / bare consume()", "float32", "bare float32", 0.45)],
    "batched": [("1,000 vectors a message / Quix Streams with River", "batched", "quix river", 40)],
    "keyed": [
        ("JSON with 10,000 keys / unkeyed", "keyed", "json", 0.5),
        (
            "The same / Quix Streams with River, on {peer_keys:,} of the keys",
            "keyed",
            "quix keyed",
            20,
        ),
    ],
    "prometheus": [
        (
            "100,000 Prometheus series / bare consume-and-parse loop",
            "prometheus",
            "bare prometheus",
            0.3,
        )
    ],
    "influx": [
        (
            "10,000 series in line protocol / bare consume-and-parse loop",
            "influx",
            "bare influx",
            0.3,
        )
    ],
    "regrouped": [
        ("A regrouped job / the same on a well-keyed topic", "spread", "well keyed", 0.4)
    ],
    "untidy": [("JSON, 1% broken and 5% incomplete / clean", "untidy", "json", 0.7)],
    "outliers": [
        ("Every record an outlier / Quix Streams with River", "outliers", "quix river", 2)
    ],
    "avro": [("Avro / bare consume-and-deserialise loop", "avro", "bare avro", 0.8)],
    "wide": [
        (f"Worker, {width:,} float32 fields / 16, in values", f"float32 {width}", "float32", 1)
        for width in WIDTHS
    ],
}
ROWS = tuple(_COMPARISONS)
_CEILING_SHARE = 0.8
_RECORDS_A_KEY = 500
_PARTITIONS = 4


@dataclass(frozen=True)
class Source:
    """A kind of topic."""

    make: Callable[[int], Iterable[bytes]]
    records_each: int = 1
    partitions: int = 1
    route: Route | None = None


@dataclass(frozen=True)
class Side:
    """A program that reads a topic of so many messages to its end."""

    source: Source
    messages: int
    read: Callable[[str, int], Finished]


def _sides(bench: Bench) -> dict[str, Side]:
    address = bench.broker.address

    def worker(source, size, settings=None, rejected=0.0, flagged=0.0, regroups=False):
        def read(topic, count):
            job = uuid.uuid4().hex
            done = run([*bench.worker(topic, settings, job), "--exit-at-end"])
            if (f"{job}.regrouped" in done.log) != regroups and count > OPENING_RECORDS:
                raise BenchmarkError(
                    f"the job should {'' if regroups else 'not '}regroup:\n{done.log}"
                )
            require_work(done.log, count * source.records_each, rejected, flagged)
            return done

        return Side(source, size, read)

    def bare(kind, source, size, *more):
        return Side(source, size, lambda t, n: run(program("bare", kind, address, t, n, *more)))

    def quix(work, source, size):
        def read(topic, count):
            python = python_with("quixstreams", "river")
            return run(program("quix", work, address, topic, count, python=python))

        return Side(source, size, read)

    def floats(width):
        return {"input": {"format": "float32", "dimensions": width}}

    registry, many = bench.registry, messages.VECTORS_PER_MESSAGE
    schema = registry.register("readings-value", {"schema": json.dumps(messages.AVRO_SCHEMA)})
    clean, single = Source(messages.clean), Source(messages.float32)
    avro = Source(partial(messages.avro, schema_id=schema["id"]))
    avro_settings = {"input": {"format": "avro", "registry": {"url": registry.url}}}
    # By default a lasting shift is adopted, after which its records are no outliers.
    holding = {"detector": {"hold": True}}
    by_device = {"input": {"key": "device"}}
    # A model of River's takes over 1 MB. With fewer keys, each still gets as many records as ours.
    fewer_keys = Source(lambda count: messages.keyed(count, count // _RECORDS_A_KEY))
    fleet, draw = partial(messages.keyed, devices=1000), random.Random(0).randrange
    spread = Source(fleet, 1, _PARTITIONS, lambda _: (None, draw(_PARTITIONS)))
    well_keyed = Source(fleet, 1, _PARTITIONS, lambda message: (messages.device_of(message), -1))
    # A series is judged from its 65th point on.
    samples, lines = 80 * agents.PROMETHEUS_SERIES, 120 * agents.TELEGRAF_SERIES
    prometheus, influx = Source(agents.prometheus), Source(agents.line_protocol)
    return {
        "json": worker(clean, 2_000_000),
        "quix river": quix("river", clean, 80_000),
        "quix nothing": quix("nothing", clean, 300_000),
        "bare json": bare("json", clean, 2_000_000),
        "float32": worker(single, 3_000_000, floats(16)),
        "bare float32": bare("consume", single, 3_000_000),
        "batched": worker(
            Source(partial(messages.float32, vectors=many), many), 10_000, floats(16)
        ),
        "keyed": worker(Source(messages.keyed), _RECORDS_A_KEY * messages.DEVICES, by_device),
        "quix keyed": quix("keyed", fewer_keys, _RECORDS_A_KEY * bench.peer_keys),
        "prometheus": worker(prometheus, samples),
        "bare prometheus": bare("prometheus", prometheus, samples),
        "influx": worker(influx, lines),
        "bare influx": bare("influx", influx, lines),
        "spread": worker(spread, 1_000_000, by_device, regroups=True),
        "well keyed": worker(well_keyed, 1_000_000, by_device),
        "untidy": worker(Source(messages.untidy), 1_500_000, rejected=messages.BROKEN_SHARE),
        "outliers": worker(Source(messages.outliers), 300_000, holding, flagged=0.99),
        "avro": worker(avro, 150_000, avro_settings),
        "bare avro": bare("avro", avro, 150_000, registry.url),
    } | {
        f"float32 {width}": worker(
            Source(partial(messages.float32, width=width)), 100_000_000 // width, floats(width)
        )
        for width in WIDTHS
    }


def require_work(log: str, records: int, rejected: float, flagged: float) -> None:
    """A rate means nothing if the worker rejected its input, or flagged none of it."""
    scored, rejects, outliers = (int(n.replace(",", "")) for n in _TOTALS.search(log).groups())
    if (
        scored + rejects != records
        or not rejected / 3 <= rejects / records <= rejected * 3
        or outliers < flagged * (records - messages.CALM_RECORDS)
    ):
        raise BenchmarkError(f"the worker did other work than expected on {records:,}:\n{log}")


def measure(bench: Bench, rows: Collection[str]) -> Iterator[Result]:
    comparisons = [comparison for row in rows for comparison in _COMPARISONS[row]]
    names = {name for _, ours, theirs, _ in comparisons for name in (ours, theirs)}
    sides = {name: side for name, side in _sides(bench).items() if name in names}

    @cache
    def topic(source: Source, count: int) -> str:
        return bench.topic_of(
            source.make(count), source.records_each, source.partitions, source.route
        )

    def rate(name: str) -> float:
        """Start-up is taken out: it is what the same program spends on a very short topic."""
        side = sides[name]
        few = OPENING_RECORDS // side.source.records_each
        all_ = few + bench.scaled(side.messages)
        short, whole = (side.read(topic(side.source, n), n) for n in (few, all_))
        start_s, whole_s = short.cpu_s, whole.cpu_s
        alerts = f"; {totals[3]} alerts" if (totals := _TOTALS.search(whole.log)) else ""
        tell(f"{name}: {whole_s:.2f} s of CPU, {start_s:.2f} s of them to start and stop{alerts}")
        if whole_s <= start_s:
            raise BenchmarkError(f"the run of {name} is too short to time; raise --scale")
        return (all_ - few) * side.source.records_each / (whole_s - start_s)

    found = bench.medians({name: partial(rate, name) for name in sides})
    for width in WIDTHS:
        if f"float32 {width}" in found:
            found[f"float32 {width}"] *= width / 16
    for work, ours, theirs, least in comparisons:
        excused = False
        if ours == "json" and found["bare json"] < 10 * found["quix river"]:
            # Not even the bare loop is ten times as fast, so it becomes the measure.
            excused = theirs == "quix river"
            least = _CEILING_SHARE if theirs == "bare json" else least
        figures = rates(found[ours], found[theirs])
        yield Result(
            work.format(peer_keys=bench.peer_keys),
            found[ours] / found[theirs],
            figures,
            least,
            excused=excused,
        )
