"""A fleet's metrics as its agents write them. Each function takes a count of messages."""

import random
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import count, islice

import msgspec
import numpy as np

START_S = 1_767_225_600
INTERVAL_S = 15
PROMETHEUS_SERIES, TELEGRAF_SERIES = 100_000, 10_000
_COUNTERS = ("cpu_seconds", "network_receive_bytes", "disk_written_bytes", "context_switches")
_GAUGES = ("load1", "memory_free_bytes", "filesystem_avail_bytes", "hwmon_temp_celsius")
_METRICS = (*(f"node_{name}_total" for name in _COUNTERS), *(f"node_{name}" for name in _GAUGES))
_PARTS = 5
# Each measurement's own tag, its gauges and its counters.
_MEASUREMENTS = {
    "cpu": (("cpu", "cpu-total"), "usage_user usage_system usage_iowait usage_irq usage_idle", ""),
    "mem": (None, "used_percent available_percent cached buffered slab dirty", ""),
    "disk": (("path", "/data"), "used_percent free inodes_free", ""),
    "net": (("interface", "eth0"), "", "bytes_sent bytes_recv packets_sent packets_recv"),
    "system": (None, "load1 load5 load15", ""),
}


def _scrapes(is_counter: np.ndarray) -> Iterator[tuple[int, list[float]]]:
    """Each scrape's time and values."""
    draws = np.random.default_rng(0)
    level = 10 ** draws.uniform(0.5, 4, len(is_counter))
    totals = level * 1e4
    for time_s in count(START_S, INTERVAL_S):
        values = level * draws.lognormal(0, 0.1, len(level))
        totals += values * INTERVAL_S
        yield time_s, np.where(is_counter, totals.round(), values.round(3)).tolist()


def prometheus(messages: int, series: int = PROMETHEUS_SERIES) -> Iterator[bytes]:
    """prometheus-kafka-adapter's JSON, one sample a message."""
    names, tails = [_METRICS[n % len(_METRICS)] for n in range(series)], []
    for number, name in enumerate(names):
        host, part = divmod(number // len(_METRICS), _PARTS)
        labels = {"__name__": name, "device": f"d{part}", "instance": f"host-{host}:9100"}
        tails.append(msgspec.json.encode({"labels": labels | {"job": "node"}, "name": name})[:-1])

    def samples() -> Iterator[bytes]:
        for time_s, values in _scrapes(np.char.endswith(names, "_total")):
            date = f"{datetime.fromtimestamp(time_s, UTC):%FT%TZ}".encode()
            texts = msgspec.json.encode(values)[1:-1].replace(b".0,", b",").split(b",")
            form = b'%b,"timestamp":"' + date + b'","value":"%b"}'
            yield from map(form.__mod__, zip(tails, texts, strict=True))

    return islice(samples(), messages)


def _points(series: int) -> Iterator[tuple[str, dict[str, str], dict[str, float], int]]:
    """Each point's measurement, tags, fields and time. Counters are integers."""
    heads, measurements = [], list(_MEASUREMENTS.items())
    for number in range(series):
        host, place = divmod(number, len(measurements))
        name, (tag, gauges, counters) = measurements[place]
        tags = dict([tag] if tag else []) | {"host": f"host-{host}", "region": f"r{host % 4}"}
        kinds = dict.fromkeys(gauges.split(), float) | dict.fromkeys(counters.split(), int)
        heads.append((name, tags, kinds))
    is_counter = np.array([kind is int for *_, kinds in heads for kind in kinds.values()])
    for time_s, values in _scrapes(is_counter):
        take = iter(values).__next__
        for name, tags, kinds in heads:
            yield name, tags, {field: kind(take()) for field, kind in kinds.items()}, time_s


def line_protocol(messages: int, series: int = TELEGRAF_SERIES) -> Iterator[bytes]:
    """One line a message, with its fields in any order, as Telegraf writes them."""
    shuffle = random.Random(0).shuffle
    for name, tags, fields, time_s in islice(_points(series), messages):
        cells = [f"{k}={v}i" if type(v) is int else f"{k}={v}" for k, v in fields.items()]
        shuffle(cells)
        head = ",".join([name, *map("=".join, tags.items())])
        yield f"{head} {','.join(cells)} {time_s}000000000\n".encode()


def telegraf_json(messages: int, series: int = TELEGRAF_SERIES) -> Iterator[bytes]:
    for name, tags, fields, time_s in islice(_points(series), messages):
        point = {"fields": fields, "name": name, "tags": tags, "timestamp": time_s}
        yield msgspec.json.encode(point, order="sorted")
