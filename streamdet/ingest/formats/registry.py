"""Avro and JSON Schema messages, through a Schema Registry and confluent-kafka's deserialisers."""

import json
from io import BytesIO
from typing import Any

from confluent_kafka.serialization import MessageField, SerializationContext

from streamdet.config.input import InputSettings
from streamdet.core.records import Headers
from streamdet.errors import UsageError
from streamdet.ingest.formats.json_reader import parse_json
from streamdet.ingest.formats.readers import Registry
from streamdet.ingest.refusals import RegistryUnavailable, Unusable

_SCHEMA_HEADER = "__value_schema_id"
_FRAME_BYTES = 5
"""A zero, and the schema's id."""
_MOST_KNOWN_SCHEMAS = 1000


def open_registry(settings: InputSettings) -> Registry | None:
    """The deserialiser that the format needs, if any. Partitions may share it."""
    if not settings.needs_registry:
        return None
    # Importing the client takes a sixth of a second, which other formats need not spend.
    from streamdet.ingest.formats.registry_client import RegistryClient

    try:
        client = RegistryClient(settings)
    except (ValueError, TypeError, OSError) as error:
        cause = str(error) if str(error).startswith(("Unrecognized", "Missing")) else None
        raise UsageError(
            f"the Schema Registry client refuses input.registry ({cause or type(error).__name__}); "
            "check that url starts with http, and the options and the files that they name"
        ) from None
    deserialiser = _deserialiser(client, settings)
    bare = SerializationContext(settings.topic or "", MessageField.VALUE)

    def deserialise(value: bytes, headers: Headers | None) -> Any:
        context = SerializationContext(bare.topic, bare.field, list(headers)) if headers else bare
        try:
            return deserialiser(value, context)
        except (Unusable, RegistryUnavailable):
            raise
        except Exception:  # damaged bytes surface as many types of error, which may quote them
            reason = f"The message is not valid {settings.format} with a Schema Registry's framing."
            raise Unusable("malformed", reason) from None

    return deserialise


def _deserialiser(client: Any, settings: InputSettings) -> Any:
    # Each message is read by its writer's schema, so no subject needs looking up.
    config = {"subject.name.strategy": lambda *_: None}
    if settings.format == "avro":
        from confluent_kafka.schema_registry.avro import AvroDeserializer

        return _with_known_schemas(AvroDeserializer(client, conf=config), client)
    from confluent_kafka.schema_registry.json_schema import JSONDeserializer

    return JSONDeserializer(
        None,
        schema_registry_client=client,
        conf={**config, "validate": False},
        json_decode=parse_json,
    )


def _with_known_schemas(deserialiser: Any, client: Any) -> Any:
    """Hands a message whose schema has been met before straight to fastavro.

    The library's deserialiser does the same in the end, but spends twice as long on the way.
    """
    from fastavro import parse_schema, schemaless_reader

    known: dict[bytes, Any] = {}

    def deserialise(value: bytes, context: SerializationContext) -> Any:
        if context.headers and _SCHEMA_HEADER in dict(context.headers):
            return deserialiser(value, context)
        frame = value[:_FRAME_BYTES]
        if (schema := known.get(frame)) and len(value) > _FRAME_BYTES:
            return schemaless_reader(BytesIO(value[_FRAME_BYTES:]), schema)
        document = deserialiser(value, context)
        if frame not in known and frame[0] == 0 and len(known) < _MOST_KNOWN_SCHEMAS:
            found = client.get_schema(int.from_bytes(frame[1:]))
            is_plain = isinstance(document, dict) and not (found.references or found.rule_set)
            known[frame] = is_plain and parse_schema(json.loads(found.schema_str))
        return document

    return deserialise
