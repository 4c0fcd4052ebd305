"""The least that a Python program can do with a topic: no group, no output and no commits.

Usage: python -m benchmarks.speed.programs.bare KIND BROKER TOPIC MESSAGES [REGISTRY]
KIND is consume, json, avro, prometheus or influx.
"""

import gc
import struct
import sys
from datetime import datetime
from itertools import starmap

import msgspec
import numpy as np
from confluent_kafka import Consumer, Message, TopicPartition

from benchmarks.speed.readings import NAMES

BATCH_MESSAGES = 1000


def open_consumer(address, topic):
    """Tuned as the worker's is: the client's own pauses would idle it for up to a second."""
    tuning = {"fetch.queue.backoff.ms": 10, "fetch.wait.max.ms": 100}
    consumer = Consumer(
        {"bootstrap.servers": address, "group.id": topic, "enable.auto.commit": False, **tuning}
        | {"enable.auto.offset.store": False, "isolation.level": "read_committed"}
    )
    consumer.assign([TopicPartition(topic, 0, 0)])
    return consumer


def json_to_array():
    record = msgspec.defstruct("Record", [(name, float) for name in NAMES], gc=False)
    decode, pack = msgspec.json.Decoder(record).decode, struct.Struct(f"{len(NAMES)}d").pack

    def work(batch):
        rows = map(msgspec.structs.astuple, map(decode, map(Message.value, batch)))
        return np.frombuffer(b"".join(starmap(pack, rows))).reshape(-1, len(NAMES))

    return work


def avro_to_objects(topic, url):
    from confluent_kafka.schema_registry import SchemaRegistryClient
    from confluent_kafka.schema_registry.avro import AvroDeserializer
    from confluent_kafka.serialization import MessageField, SerializationContext

    no_subject_lookup = {"subject.name.strategy": lambda *_: None}
    deserialise = AvroDeserializer(SchemaRegistryClient({"url": url}), conf=no_subject_lookup)
    context = SerializationContext(topic, MessageField.VALUE)
    return lambda batch: [deserialise(message.value(), context) for message in batch]


class Sample(msgspec.Struct, gc=False):
    labels: dict[str, str]
    name: str
    timestamp: datetime
    value: float


def prometheus_to_objects():
    decode = msgspec.json.Decoder(Sample, strict=False).decode
    return lambda batch: list(map(decode, map(Message.value, batch)))


def parse_line(line):
    """Line protocol without escapes or strings."""
    head, cells, stamp = line.decode().split(" ")
    name, *tags = head.split(",")
    fields = {}
    for cell in cells.split(","):
        field, _, value = cell.partition("=")
        fields[field] = float(value.removesuffix("i"))
    return name, dict([tag.split("=") for tag in tags]), fields, int(stamp)


def main(kind, address, topic, messages, registry=None):
    makers = {
        "consume": lambda: len,
        "json": json_to_array,
        "avro": lambda: avro_to_objects(topic, registry),
        "prometheus": prometheus_to_objects,
        "influx": lambda: lambda batch: list(map(parse_line, map(Message.value, batch))),
    }
    work, left = makers[kind](), int(messages)
    gc.disable()
    consumer = open_consumer(address, topic)
    while left:
        batch = consumer.consume(min(left, BATCH_MESSAGES), 1.0)
        work(batch)
        left -= len(batch)
    consumer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
