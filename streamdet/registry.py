"""Avro and JSON Schema messages, through a Schema Registry and confluent-kafka's deserialisers."""

import re
from collections.abc import Callable
from typing import Any

from confluent_kafka.schema_registry import SchemaRegistryClient, SchemaRegistryError
from confluent_kafka.serialization import MessageField, SerializationContext

from streamdet.config.input import InputSettings, RegistrySettings
from streamdet.decoding.json_reader import parse_json
from streamdet.decoding.readers import Registry
from streamdet.decoding.refusals import RegistryUnavailable, Unusable
from streamdet.errors import UsageError
from streamdet.records import Headers

# The worker repeats a failed call itself, and must go on polling Kafka in between.
_CLIENT_DEFAULTS = {"timeout": 5, "max.retries": 0}
_NO_SUCH_SCHEMA = 40403
_FORMATS = {"AVRO": "avro", "JSON": "json_schema"}


class _Client(SchemaRegistryClient):
    """Tells a schema that does not exist, which rejects a message, from a failure to answer."""

    def __init__(self, settings: InputSettings) -> None:
        super().__init__(_client_config(settings.registry))
        self._format = settings.format

    def get_schema(self, schema_id: int, *args: Any, **kwargs: Any) -> Any:
        # The registry answers an id that fits no Java int with a plain 404, as a proxy might.
        if not 0 < schema_id < 2**31:
            raise _unknown_schema()
        return self._of_our_format(_ask(super().get_schema, schema_id, *args, **kwargs))

    def get_schema_by_guid(self, *args: Any, **kwargs: Any) -> Any:
        return self._of_our_format(_ask(super().get_schema_by_guid, *args, **kwargs))

    def get_version(self, *args: Any, **kwargs: Any) -> Any:
        return _ask(super().get_version, *args, **kwargs)

    def _of_our_format(self, schema: Any) -> Any:
        found = _FORMATS.get(schema.schema_type or "AVRO")
        if found == self._format:
            return schema
        cure = f"{found}; set input.format: {found}" if found else "Protobuf, which is not read"
        raise Unusable("format", f"The message is not {self._format}: its schema is {cure}.")


def _unknown_schema() -> Unusable:
    return Unusable("schema", "The Schema Registry has no schema with the message's id.")


def _ask(request: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Errors' own texts are left out, since they can quote an address with a password in it."""
    try:
        return request(*args, **kwargs)
    except SchemaRegistryError as error:
        if error.error_code == _NO_SUCH_SCHEMA:
            raise _unknown_schema() from None
        status = error.http_status_code
        cure = "the registry's username and password" if status in (401, 403) else "its health"
        cause = f"answers with HTTP status {status}; check {cure} and input.registry.url"
    except Exception as error:
        cause = f"gives no answer ({type(error).__name__}); check input.registry.url"
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            cause = "has an untrusted certificate; set ssl.ca.location in input.registry.options"
    raise RegistryUnavailable(f"the Schema Registry {cause}")


def _client_config(settings: RegistrySettings) -> dict[str, Any]:
    config: dict[str, Any] = {
        **_CLIENT_DEFAULTS,
        "url": settings.url and settings.url.get_secret_value(),
    }
    if settings.username is not None:
        password = settings.password.get_secret_value() if settings.password else ""
        config["basic.auth.user.info"] = f"{settings.username}:{password}"
    for name, secret in settings.options.items():
        name, text = name.replace("_", "."), secret.get_secret_value()
        numeric = re.search(r"(timeout|capacity|retries|\.ms|\.sec)$", name)
        config[name] = float(text) if numeric else text
    return config


def open_registry(settings: InputSettings) -> Registry | None:
    """The deserialiser that the format needs, if any. Partitions may share it."""
    if not settings.needs_registry:
        return None
    try:
        client = _Client(settings)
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


def _deserialiser(client: _Client, settings: InputSettings) -> Any:
    # Each message is read by its writer's schema, so no subject needs looking up.
    config = {"subject.name.strategy": lambda *_: None}
    if settings.format == "avro":
        from confluent_kafka.schema_registry.avro import AvroDeserializer

        return AvroDeserializer(client, conf=config)
    from confluent_kafka.schema_registry.json_schema import JSONDeserializer

    return JSONDeserializer(
        None,
        schema_registry_client=client,
        conf={**config, "validate": False},
        json_decode=parse_json,
    )
