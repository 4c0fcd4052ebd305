"""Messages in Confluent's framing: the id of a schema, then a body that the schema describes."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from streamdet.config.input import InputSettings
from streamdet.core.records import Headers
from streamdet.errors import UsageError
from streamdet.ingest.formats.hints import SCHEMA_HEADER, header_id
from streamdet.ingest.formats.json_parsing import parse_json
from streamdet.ingest.formats.readers import Registry
from streamdet.ingest.refusals import RegistryUnavailable, Unusable
lazy from streamdet.ingest.formats.avro import avro_parser
lazy from streamdet.ingest.formats.protobuf import protobuf_parser
lazy from streamdet.ingest.formats.registry_client import RegistryClient

Parse = Callable[[bytes], Any]
_FRAME_BYTES = {b"\0": 5, b"\1": 17}
"""By the first byte: a zero leads an id of four bytes, and a one a GUID."""
_MOST_KNOWN_SCHEMAS = 1000
_MOST_CAUSE_CHARS = 200


def open_registry(settings: InputSettings) -> Registry | None:
    """The deserialiser that the format needs, if any. Partitions may share it."""
    if not settings.needs_registry:
        return None
    try:
        client = RegistryClient(settings)
    except (ValueError, TypeError, OSError) as error:
        cause = str(error) if str(error).startswith(("Unrecognized", "Missing")) else None
        raise UsageError(
            f"the Schema Registry client refuses input.registry ({cause or type(error).__name__}); "
            "check that url starts with http, and the options and the files that they name"
        ) from None
    prepare = _preparer(settings.format)
    has_indexes = settings.format == "protobuf"

    @lru_cache(_MOST_KNOWN_SCHEMAS)
    def parser(frame: bytes) -> Parse:
        schema = client.schema_of(frame)
        try:
            return prepare(schema, client)
        except Unusable, RegistryUnavailable:
            raise
        except Exception as error:  # The libraries have many types. They quote only the schema.
            return _refusing(error)

    def deserialise(value: bytes, headers: Headers | None) -> Any:
        header = header_id(headers) if headers else None
        framed = header or value
        size = _FRAME_BYTES.get(framed[:1])
        if size is None or len(framed) < size:
            raise _unframed(settings.format, bool(header))
        if header:  # Protobuf's message indexes travel with the id.
            return parser(header[:size])(header[size:] + value if has_indexes else value)
        return parser(value[:size])(value[size:])

    return deserialise


def _preparer(name: str) -> Callable[[Any, Any], Parse]:
    if name == "avro":
        return avro_parser
    if name == "protobuf":
        return protobuf_parser
    return lambda *_: parse_json  # JSON names its own fields, and is not validated.


def _refusing(error: Exception) -> Parse:
    cause = ascii(" ".join(str(error).split()))[1:-1][:_MOST_CAUSE_CHARS].rstrip(".")
    reason = f"The message's schema cannot be used ({type(error).__name__}: {cause})."

    def refuse(_: bytes) -> Any:
        raise Unusable("schema", reason)

    return refuse


def _unframed(name: str, has_header: bool) -> Unusable:
    cause = f"it neither starts with a schema's id nor has the header {SCHEMA_HEADER}"
    if has_header:
        cause = f"its header {SCHEMA_HEADER} holds no schema's id"
    return Unusable("malformed", f"The message is not valid {name}: {cause}.")
