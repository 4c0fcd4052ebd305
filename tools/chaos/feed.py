"""A seeded stream of sensor records with outliers, bursts, one-off devices and broken messages."""

import threading
import time

import msgspec
import numpy as np
from confluent_kafka import Producer

PARTITIONS = 6
FIELDS = ("temp", "pressure", "flow", "rpm", "volts", "amps")
BUSY_DEVICES = 3
_CHUNK = 100
_BROKEN = (b"{not json", b'{"temp": "hot"}', b"\xff\xfe\x00", b"[]", None)


def messages(seed):
    """Endless (partition, value) pairs. A device stays on one partition."""
    random = np.random.default_rng(seed)
    # Uneven, so that partitions take their snapshots at different moments.
    shares = np.linspace(1, 2, PARTITIONS)
    for chunk in range(2**62):
        partition = int(random.choice(PARTITIONS, p=shares / shares.sum()))
        devices = random.integers(BUSY_DEVICES, size=_CHUNK)
        values = 50 + 10 * devices[:, None] + random.normal(size=(_CHUNK, len(FIELDS)))
        values[random.random(_CHUNK) < 0.004, random.integers(len(FIELDS))] += 60
        if random.random() < 0.04:
            values[devices == 0, random.integers(len(FIELDS))] += 200
        for row, (device, luck) in enumerate(zip(devices, random.random(_CHUNK), strict=True)):
            if luck < 0.005:
                yield partition, _BROKEN[row % len(_BROKEN)]
                continue
            name = f"once-{chunk}-{row}" if luck < 0.05 else f"pump-{partition}-{device}"
            record = dict(zip(FIELDS, values[row].round(3).tolist(), strict=True), device=name)
            yield partition, msgspec.json.encode(record)


class Feed(threading.Thread):
    """Sends at a steady rate until `finish`, and then the rest of `at_least` at full speed."""

    def __init__(self, address, topic, seed, at_least, per_second):
        super().__init__(daemon=True)
        self._producer = Producer(
            {
                "bootstrap.servers": address,
                "enable.idempotence": True,
                "reconnect.backoff.max.ms": 500,
                "log_level": 0,
            }
        )
        self._topic = topic
        self._messages = messages(seed)
        self._at_least = at_least
        self._per_second = per_second
        self._finishing = threading.Event()
        self.sent = 0

    def run(self):
        began_s = time.monotonic()
        while not (self._finishing.is_set() and self.sent >= self._at_least):
            for _ in range(_CHUNK):
                partition, value = next(self._messages)
                while len(self._producer) > 90_000:
                    self._producer.poll(0.05)
                self._producer.produce(self._topic, value, partition=partition)
            self.sent += _CHUNK
            self._producer.poll(0)
            self._finishing.wait(began_s + self.sent / self._per_second - time.monotonic())

    def finish(self):
        self._finishing.set()
        self.join()
        self._producer.flush(120)
