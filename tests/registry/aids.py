"""Confluent's own serialisers, and the decoder that reads what they write."""

from confluent_kafka.schema_registry import SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from streamdet.config.input import InputSettings
from streamdet.ingest.formats.registry import open_registry
from tools.fuzz import trace


def written(serialiser, url, schema, rows, topic="pumps", in_header=False):
    """The messages' values and headers."""
    config = {"subject.name.strategy.type": "TOPIC"}
    config |= {"schema.id.serializer": header_schema_id_serializer} if in_header else {}
    client = SchemaRegistryClient({"url": url})
    arguments = (client, schema) if serialiser is AvroSerializer else (schema, client)
    serialise = serialiser(*arguments, conf=config)
    contexts = [SerializationContext(topic, MessageField.VALUE, []) for _ in rows]
    values = list(map(serialise, rows, contexts, strict=True))
    return values, [context.headers for context in contexts]


def settings_for(url, name, **options):
    return InputSettings(**{"topic": "pumps", **options}, format=name, registry={"url": url})


def parser(url, name, **options):
    return open_registry(settings_for(url, name, **options))


def decode(url, name, values, headers=None, **options):
    settings = settings_for(url, name, **options)
    columns = {"headers": headers} if headers else {}
    registry = open_registry(settings)
    return trace(values, settings, registry=registry, size=30, restoring=True, **columns)


def framed(entry, body=b""):
    return b"\0" + entry["id"].to_bytes(4) + body
