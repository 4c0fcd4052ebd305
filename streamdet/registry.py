"""Avro and JSON Schema messages, through a Schema Registry and confluent-kafka's deserialisers."""

from streamdet.config.input import InputSettings
from streamdet.decoding.readers import Registry


def open_registry(settings: InputSettings) -> Registry | None:
    """The deserialiser that the format needs, if any. Partitions may share it."""
    return None
