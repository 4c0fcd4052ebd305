"""The backtest of JSON lines in the usual shapes, against only parsing each line."""

import json
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from functools import partial
from itertools import chain
from pathlib import Path

import msgspec
import numpy as np

from benchmarks.speed import agents, messages, readings
from benchmarks.speed.bench import Bench
from benchmarks.speed.processes import STREAMDET, program, run
from benchmarks.speed.results import BenchmarkError, Result
from benchmarks.speed.throughput import OPENING_RECORDS

_FIELDS = 6
_DEVICES, _TELEGRAF_SERIES = 200, 500
_CATEGORIES = {"country": 40, "channel": 4, "merchant": 300}


def _records(count: int, columns: dict[str, Iterable[str]], devices: int = 1) -> Iterator[bytes]:
    rows = chain.from_iterable(c.tolist() for c in readings.chunks(count, _FIELDS, devices))
    names = (*columns, *readings.NAMES[:_FIELDS])
    for *texts, row in zip(*columns.values(), rows, strict=True):
        yield msgspec.json.encode(dict(zip(names, texts + row, strict=True)))


def _by_rank(name: str, values: int, count: int) -> Iterator[str]:
    """Zipf's law: the value of rank n comes with a chance in proportion to 1 / n."""
    chances = 1 / np.arange(1, values + 1)
    ranks = np.random.default_rng(values).choice(values, count, p=chances / chances.sum())
    return (f"{name}-{rank}" for rank in ranks.tolist())


def categories(count: int) -> Iterator[bytes]:
    return _records(count, {name: _by_rank(name, n, count) for name, n in _CATEGORIES.items()})


def keys_and_times(count: int) -> Iterator[bytes]:
    """Each device reports every 10 s, and no two records have the same time."""
    times_s = (agents.START_S + number * 10 / _DEVICES for number in range(count))
    dates = (datetime.fromtimestamp(s, UTC).isoformat(timespec="milliseconds") for s in times_s)
    devices = (f"pump-{number % _DEVICES}" for number in range(count))
    times = (date.replace("+00:00", "Z") for date in dates)
    return _records(count, {"time": times, "device": devices}, _DEVICES)


def rare_keys(count: int) -> Iterator[bytes]:
    """A few users are busy, and most have under 8 records."""
    return _records(count, {"user": _by_rank("user", count // 10, count)})


SHAPES: dict[str, tuple[Callable[[int], Iterable[bytes]], dict]] = {
    "flat": (messages.clean, {}),
    "categories": (categories, {"categories": list(_CATEGORIES)}),
    "keys with ISO times": (keys_and_times, {"key": "device"}),
    "rare keys": (rare_keys, {"key": "user"}),
    "Telegraf": (partial(agents.telegraf_json, series=_TELEGRAF_SERIES), {}),
}


def shapes(bench: Bench) -> Iterator[Result]:
    count = bench.scaled(600_000)
    config, whole, opening = (bench.folder / n for n in ("shape.yaml", "all.jsonl", "few.jsonl"))
    sizes = {whole: OPENING_RECORDS + count, opening: OPENING_RECORDS}

    def backtest_s(path: Path) -> float:
        done = run([STREAMDET, "backtest", "-c", config, path])
        if f"Scored {sizes[path]:,} records" not in done.log:
            raise BenchmarkError(f"the backtest did not score every line:\n{done.log}")
        return done.cpu_s

    for name, (make, settings) in SHAPES.items():
        config.write_text(json.dumps({"input": settings}))
        for path, size in sizes.items():
            with path.open("wb") as file:
                file.writelines(line + b"\n" for line in make(size))
        found = bench.medians(
            {
                "ours": lambda: (backtest_s(whole) - backtest_s(opening)) / count,
                "theirs": lambda: float(run(program("lines", whole)).output),
            }
        )
        yield Result(
            f"backtest, {name} / msgspec decoding each line",
            found["ours"] / found["theirs"],
            f"{1e6 * found['ours']:.2f} and {1e6 * found['theirs']:.2f} µs a line",
            most=6,
        )
