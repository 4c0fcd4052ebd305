"""A seeded stream of sensor records with a daily cycle, and all that can go wrong in one.

It has outliers, bursts, stuck fields, silent and one-off devices, wrong times and broken messages.
"""

import math
import threading
import time
from collections import defaultdict
from itertools import cycle, islice

import msgspec
import numpy as np
from confluent_kafka import Producer

PARTITIONS = 6
FIELDS = ("temp", "pressure", "flow", "rpm", "volts", "amps")
BUSY_DEVICES = 3
INTERVAL_S = 300
"""Between a busy device's records. A short run's quietest partition then spans about a week."""
_START_S = 1_774_483_200  # 26 March 2026, three days before the clocks change in Paris
_DAY_S = 86_400
_DAILY_SWINGS = np.array([6, 0, 4, 0, 0, 0])
_CHUNK = 100
_BROKEN = (b"{not json", b'{"temp": "hot"}', b"\xff\xfe\x00", b"[]", None)
_ABSURD_TIMES = (0, -1, 4_070_908_800, 99_999_999_999, "soon", None)


def messages(seed):
    """Endless (partition, value) pairs. A device stays on one partition."""
    random = np.random.default_rng(seed)
    streams = [_partition(number, own) for number, own in enumerate(random.spawn(PARTITIONS))]
    # Uneven, so that partitions take their snapshots at different moments.
    shares = np.linspace(1, 2, PARTITIONS)
    while True:
        partition = int(random.choice(PARTITIONS, p=shares / shares.sum()))
        for value in islice(streams[partition], _CHUNK):
            yield partition, value


def scattered(seed):
    """The same kind of records on one clock, in runs on any partition, as without message keys."""
    random = np.random.default_rng(seed)
    streams = [_partition(number, own) for number, own in enumerate(random.spawn(PARTITIONS))]
    values = map(next, cycle(streams))
    while True:
        partition = int(random.integers(PARTITIONS))
        for value in islice(values, random.choice([1, 1, 1, 10, _CHUNK])):
            yield partition, value


def fate_of(value):
    """The topic in which a job must mention the message, if any."""
    return None if value is None else "rejects" if value in _BROKEN else "scores"


def _partition(partition, random):
    """Broken messages and one-off devices come between the busy devices' records, not instead."""
    for number, (time_s, device, values) in enumerate(_readings(random)):
        record = dict(zip(FIELDS, values.round(3).tolist(), strict=True), ts=time_s)
        luck = random.random()
        if luck < 0.005:
            yield _BROKEN[number % len(_BROKEN)]
        elif luck < 0.05:
            yield msgspec.json.encode(record | {"device": f"once-{partition}-{number}"})
        elif luck < 0.052:
            record["ts"] -= int(random.integers(2 * INTERVAL_S, _DAY_S))
        elif luck < 0.053:
            record["ts"] = _ABSURD_TIMES[random.integers(len(_ABSURD_TIMES))]
        yield msgspec.json.encode(record | {"device": f"pump-{partition}-{device}"})


def _readings(random):
    """Endless (time, device, values). Faults take turns, so that a short run has every kind."""
    start_s, devices = _START_S, np.arange(BUSY_DEVICES)
    for fault in cycle(("all stick", "one is silent", "one sticks")):
        calm = random.integers(200, 300) + 150 * (start_s == _START_S)
        rounds = calm + random.integers(*(20, 60) if fault == "one is silent" else (80, 120))
        times_s = start_s + INTERVAL_S * np.arange(rounds)[:, None] + 20 * devices
        start_s += INTERVAL_S * rounds
        values = 50 + 10 * devices[:, None] + random.normal(size=(*times_s.shape, len(FIELDS)))
        values += np.sin(2 * np.pi * times_s / _DAY_S)[..., None] * _DAILY_SWINGS
        values[random.random(values.shape) < 0.004 / len(FIELDS)] += 60
        if random.random() < 0.4:
            burst = random.integers(calm - 100, calm - 50)
            values[burst : burst + 33, 0, random.integers(len(FIELDS))] += 200
        victim, field = random.integers(BUSY_DEVICES), random.integers(len(FIELDS))
        is_sent = np.ones(times_s.shape, bool)
        if fault == "one is silent":
            is_sent[calm:, victim] = False
        else:
            # Without a key, one model sees all devices, so they must stick at one value.
            stuck = devices if fault == "all stick" else victim
            values[calm:, stuck, field] = values[calm, victim, field]
        sent = times_s[is_sent].tolist(), is_sent.nonzero()[1].tolist(), values[is_sent]
        yield from zip(*sent, strict=True)


class Feed(threading.Thread):
    """Sends at a steady rate until `finish`, and then the rest of `at_least` at full speed.

    It sends what is due at most once in `tick_s`, which spaces out the workers' transactions.
    """

    def __init__(self, address, topic, pairs, at_least, per_second, tick_s):
        super().__init__(daemon=True)
        self._producer = Producer(
            {
                "bootstrap.servers": address,
                "enable.idempotence": True,
                "linger.ms": 200 if tick_s else 5,  # one batch a tick for each partition
                "queue.buffering.max.messages": 0,  # no limit
                "reconnect.backoff.max.ms": 500,
                "log_level": 0,
            }
        )
        self._topic = topic
        self._messages = pairs
        self._at_least = at_least
        self._per_second = per_second
        self._tick_s = tick_s
        self._finishing = threading.Event()
        self._waiting = defaultdict(list)
        self._in_flight = set()
        self.sent = 0
        self.quota = math.inf
        """Beyond this count it slows down, or a slow machine would get ever more to do."""

    def run(self):
        due_s = time.monotonic()
        while not (self._finishing.is_set() and self.sent >= self._at_least):
            for _ in range(_CHUNK):
                partition, value = next(self._messages)
                self._waiting[partition].append(value)
            self.sent += _CHUNK
            due_s += _CHUNK / self._per_second * (1 if self.sent < self.quota else 3)
            if (early_s := due_s - time.monotonic()) > 0:
                self._produce_waiting()
                self._finishing.wait(max(early_s, self._tick_s))
        while self._waiting:
            self._produce_waiting(wait_s=0.05)

    def _produce_waiting(self, wait_s=0):
        """An idempotent client spins while a partition's messages wait behind others in flight."""
        self._producer.poll(wait_s)
        for partition in self._waiting.keys() - self._in_flight:
            *values, last = self._waiting.pop(partition)
            for value in values:
                self._producer.produce(self._topic, value, None, partition)
            self._in_flight.add(partition)
            self._producer.produce(self._topic, last, None, partition, self._note_delivery)

    def _note_delivery(self, _error, message):
        self._in_flight.discard(message.partition())

    def finish(self):
        self._finishing.set()
        self.join()
        self._producer.flush(120)
