"""confluent-kafka's Schema Registry client, with its failures sorted by what to do about them."""

import re
from collections.abc import Callable
from typing import Any

from confluent_kafka.schema_registry import SchemaRegistryClient, SchemaRegistryError

from streamdet.config.input import InputSettings, RegistrySettings
from streamdet.ingest.refusals import RegistryUnavailable, Unusable

# The worker repeats a failed call itself, and must go on polling Kafka in between.
_CLIENT_DEFAULTS = {"timeout": 5, "max.retries": 0}
_NO_SUCH_SCHEMA = 40403
_FORMATS = {"AVRO": "avro", "JSON": "json_schema"}


class RegistryClient(SchemaRegistryClient):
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
