"""Avro bodies, each read by its writer's schema as leniently as Java reads them."""

import json
import re
from collections.abc import Callable
from io import BytesIO
from typing import Any

from confluent_kafka.schema_registry import Schema
from fastavro import parse_schema, schemaless_reader
from fastavro.read import LOGICAL_READERS

from streamdet.ingest.formats.connect import DATES, FIXED_SCALE
from streamdet.ingest.formats.registry_client import RegistryClient
from streamdet.ingest.refusals import Unusable, too_deep
from streamdet.ingest.values import Days, unscaled_amount

_PRIMITIVES = {"null", "boolean", "int", "long", "float", "double", "bytes", "string"}
_KEPT = ("type", "name", "namespace", "size", "symbols")
_SYMBOL = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_CAUSES = {
    EOFError: "it ends before the record that its schema describes",
    IndexError: "it picks a union's branch or an enum's symbol that its schema lacks",
}


def _none_if_out_of_range(read: Callable[..., Any]) -> Callable[..., Any]:
    """Python's dates end in 9999, and Java's largest long often stands for "never"."""

    def leniently(*args: Any) -> Any:
        try:
            return read(*args)
        except ValueError, OverflowError:
            return None

    return leniently


def _decimal(unscaled: bytes, schema: Any, _: Any) -> Any:
    return unscaled_amount(unscaled, schema["places"])


_READERS: dict[tuple[str, str], Callable[..., Any]] = {
    (kind, logical): _none_if_out_of_range(read)
    for (kind, _, logical), read in ((key.partition("-"), f) for key, f in LOGICAL_READERS.items())
    if kind in ("int", "long")
} | {
    ("bytes", "decimal"): _decimal,
    ("fixed", "decimal"): _decimal,
    ("int", "days"): lambda days, *_: Days(days),
    ("enum", "respelled"): lambda symbol, schema, _: schema["spellings"][symbol],
}
# Under names of their own, so that other users of fastavro in this process see no change.
LOGICAL_READERS.update({f"{kind}-streamdet-{name}": f for (kind, name), f in _READERS.items()})


def avro_parser(schema: Schema, client: RegistryClient) -> Callable[[bytes], Any]:
    named: dict[str, Any] = {}
    for other in client.referred_to(schema).values():
        parse_schema(_essentials(json.loads(other.schema_str or "")), named)
    # Only a record keeps its named types once parsed, and a topic's schema may be a union.
    body = {"name": "body", "type": _essentials(json.loads(schema.schema_str or ""))}
    is_record = isinstance(body["type"], dict) and body["type"]["type"] == "record"
    holder = {"type": "record", "name": "streamdet_message", "fields": [body]}
    parsed = parse_schema(body["type"] if is_record else holder, named)

    def parse(value: bytes) -> Any:
        try:
            record: Any = schemaless_reader(BytesIO(value), parsed, handle_unicode_errors="replace")
        except RecursionError:
            raise too_deep() from None
        except Exception as error:  # Damaged bytes raise many types of error, which may quote them.
            cause = _CAUSES.get(type(error), f"it does not fit its schema ({type(error).__name__})")
            raise Unusable("malformed", f"The message is not valid avro: {cause}.") from None
        return record if is_record else record["body"]

    return parse


def _essentials(schema: Any) -> Any:
    """Only what decides how bytes are read. Defaults do not, and Java lets invalid ones pass."""
    if isinstance(schema, list):
        return list(map(_essentials, schema))
    if not isinstance(schema, dict):
        return schema
    kind, kept = schema["type"], {key: schema[key] for key in _KEPT if key in schema}
    if kind in ("record", "error"):
        fields = [{"name": f["name"], "type": _essentials(f["type"])} for f in schema["fields"]]
        return kept | {"type": "record", "fields": fields}
    if kind in ("array", "map"):
        inner = "items" if kind == "array" else "values"
        return {"type": kind, inner: _essentials(schema[inner])}
    if kind == "enum" and not all(map(_SYMBOL.fullmatch, schema["symbols"])):
        spellings = {f"s{place}": symbol for place, symbol in enumerate(schema["symbols"])}
        respelled = {"symbols": [*spellings], "spellings": spellings}
        return kept | respelled | {"logicalType": "streamdet-respelled"}
    if kind in ("enum", "fixed", *_PRIMITIVES):
        return kept | _logical_type(schema)
    return _essentials(kind)


def _logical_type(schema: dict[str, Any]) -> dict[str, Any]:
    logical, scale = schema.get("logicalType"), schema.get("scale", 0)
    if logical is None and schema.get("connect.name") in DATES:
        logical = "days"
    elif logical is None and schema.get("connect.name") == FIXED_SCALE:
        logical, scale = "decimal", schema.get("connect.parameters", {}).get("scale")
    if (schema["type"], str(logical)) not in _READERS:
        return {}
    return {"logicalType": f"streamdet-{logical}", "places": scale}
