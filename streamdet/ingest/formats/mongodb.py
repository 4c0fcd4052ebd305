"""Debezium sends a MongoDB document as a string, in MongoDB's extended JSON."""

from datetime import datetime, timedelta
from typing import Any

from streamdet.ingest.formats.json_parsing import parse_json
from streamdet.ingest.refusals import MAX_DEPTH, Unusable

_EPOCH = datetime(1970, 1, 1)


def _date(value: Any) -> str | None:
    """Milliseconds since 1970, bare or as a long, or else ISO 8601 already."""
    if isinstance(value, str):
        return value
    try:
        return f"{(_EPOCH + timedelta(milliseconds=value)).isoformat()}Z"
    except OverflowError:
        return None


_TYPES: dict[str, Any] = {
    "$numberInt": int,
    "$numberLong": int,
    "$numberDouble": float,
    "$numberDecimal": float,
    "$oid": str,
    "$uuid": str,
    "$date": _date,
    "$timestamp": lambda stamp: _date(1000 * int(stamp["t"])),
    "$binary": lambda data: data if isinstance(data, str) else data["base64"],
}


def is_document(cell: object) -> bool:
    return isinstance(cell, str) and cell.startswith("{")


def read_document(text: str) -> Any:
    """The document with plain numbers and dates; or the text, if it is not valid."""
    try:
        document = parse_json(text.encode(errors="replace"))
    except Unusable:
        return text
    return _plain(document, 0) if "$" in text else document


def _plain(node: Any, level: int) -> Any:
    if level > MAX_DEPTH:
        return node  # The record will be rejected for its depth.
    if isinstance(node, list):
        return [_plain(item, level + 1) for item in node]
    if not isinstance(node, dict):
        return node
    node = {name: _plain(value, level + 1) for name, value in node.items()}
    # The older form of $binary has its $type beside it.
    if 0 < len(node) <= 1 + ("$binary" in node) and (name := min(node)) in _TYPES:
        try:
            return _TYPES[name](node[name])
        except ValueError, TypeError, LookupError, OverflowError:
            pass
    return node
