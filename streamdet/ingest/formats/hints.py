"""Recognises a message of another format, so that its reject names the setting to change."""

import re
from typing import Any

import msgspec
import numpy as np

from streamdet.config.input import InputSettings
from streamdet.core.records import Headers
from streamdet.ingest.refusals import Unusable

SCHEMA_HEADER = "__value_schema_id"
_TEXT = re.compile(rb"[^\x00-\x08\x0e-\x1f\x7f]*")
_LINE_PROTOCOL = re.compile(rb"[\w.-]+(,\S+)? [\w.-]+=\S")
_NUMBER_CELL = rb"(?:^|%b) *[-+]?\.?\d[\d.,eE+-]* *(?:$|%b)"
_DELIMITERS = {
    delimiter: re.compile(_NUMBER_CELL % ((re.escape(delimiter.encode()),) * 2), re.MULTILINE)
    for delimiter in ";\t|,"
}
_NO_READER = {
    b"\x1f\x8b\x08": "gzip data; let the producer's compression.type do the compressing",
    b"Obj\x01": "an Avro container file; send single records through a Schema Registry",
    b"\x93NUMPY": "a .npy file; send the array's bytes, with input.format float32 or float64",
    b"<?xml": "XML, which streamdet does not read",
}
_FLOAT_TYPES = ("<f4", ">f4", "<f8", ">f8")
_HEAD_BYTES = 512


def header_id(headers: Headers | None) -> bytes | None:
    """The schema's id, if the message has it in a header. The last one counts, as in Java."""
    found = dict(headers or ()).get(SCHEMA_HEADER)
    return found.encode() if isinstance(found, str) else found


def is_json(value: bytes) -> bool:
    """Whether the message is a whole JSON object or array."""
    if not value.lstrip().startswith((b"{", b"[")):
        return False
    try:
        msgspec.json.decode(value, type=msgspec.Raw)
    except ValueError, RecursionError:
        return False
    return True


def other_format(value: bytes, headers: Headers | None, settings: InputSettings) -> Unusable | None:
    """A reject that names the format which the message seems to have, if that is another one."""
    looks_like = _guess(value, headers, settings)
    if looks_like is None:
        return None
    return Unusable("format", f"The message is not {settings.format}: it looks like {looks_like}.")


def _guess(value: bytes, headers: Headers | None, settings: InputSettings) -> str | None:
    if settings.needs_registry and header_id(headers):
        return None  # The registry has said what it is, and a bare body can look like anything.
    for magic, name in _NO_READER.items():
        if value.startswith(magic):
            return name
    head = value[:_HEAD_BYTES]
    if _TEXT.fullmatch(head) and "\ufffd" not in head.decode(errors="replace")[:-1]:
        return _guess_text(value, head.strip(), settings)
    framed = len(value) >= 5 and value.startswith(b"\0\0") and any(value[2:5])
    if framed and is_json(value[5:]):
        wrong = settings.format != "json_schema"
        return (
            "JSON Schema; set input.format: json_schema and input.registry.url" if wrong else None
        )
    floats = "raw floats; set input.format: float32 or float64, and input.dimensions"
    could_be_floats = not settings.format.startswith("float") and _reads_as_floats(value)
    if framed or header_id(headers):
        if settings.needs_registry:
            return None
        binary = "Avro or Protobuf; set input.format: avro or protobuf, and input.registry.url"
        return f"{binary} (or else {floats})" if could_be_floats else binary
    return floats if could_be_floats else None


def _guess_text(value: bytes, head: bytes, settings: InputSettings) -> str | None:
    if head.startswith((b"{", b"[")):
        plain = settings.format != "json" and is_json(value)
        return "plain JSON; set input.format: json" if plain else None
    if _LINE_PROTOCOL.match(head):
        wrong = settings.format != "influx"
        return "InfluxDB line protocol; set input.format: influx" if wrong else None
    for delimiter, number_cell in _DELIMITERS.items():
        if delimiter.encode() in head and number_cell.search(head):
            if settings.format == "csv" and delimiter == settings.delimiter:
                return None
            spelled = "" if delimiter == "," else f" and input.delimiter: {delimiter!r}"
            return f"CSV; set input.format: csv{spelled}"
    return None


def _reads_as_floats(value: bytes) -> bool:
    kinds = [kind for kind in map(np.dtype, _FLOAT_TYPES) if len(value) % kind.itemsize == 0]
    return any(wild_share(np.frombuffer(value[:_HEAD_BYTES], kind)) < 0.1 for kind in kinds)


def wild_share(numbers: Any) -> float:
    """The share of sizes that no instrument reports, among the numbers other than zero."""
    with np.errstate(invalid="ignore"):
        sizes = np.abs(numbers[numbers != 0].astype(np.float64))
    return float(np.mean((sizes < 1e-15) | (sizes > 1e20))) if len(sizes) else 0.0
