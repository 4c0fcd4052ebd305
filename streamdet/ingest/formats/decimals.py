"""Kafka Connect writes decimals as base64 unless told otherwise; its schema gives their scale."""

import base64
from decimal import Decimal
from typing import Any

_FIXED_SCALE = "org.apache.kafka.connect.data.Decimal"
_VARIABLE_SCALE = "io.debezium.data.VariableScaleDecimal"
_MOST_LEVELS = 16
_MOST_CHARS = 1024


def restore_decimals(schema: Any, value: Any, level: int = 0) -> Any:
    """The value with its base64 decimals as numbers. Objects are changed in place."""
    if not isinstance(schema, dict) or level > _MOST_LEVELS:
        return value
    name, parameters = schema.get("name"), schema.get("parameters")
    if name == _FIXED_SCALE and isinstance(parameters, dict):
        return _decimal(value, parameters.get("scale"), value)
    if isinstance(value, list):
        return [restore_decimals(schema.get("items"), item, level + 1) for item in value]
    if not isinstance(value, dict):
        return value
    if name == _VARIABLE_SCALE:
        return _decimal(value.get("value"), value.get("scale"), value)
    members = schema.get("fields")
    for member in members if isinstance(members, list) else ():
        field = member.get("field") if isinstance(member, dict) else None
        if isinstance(field, str) and isinstance(value.get(field), (str, dict, list)):
            value[field] = restore_decimals(member, value[field], level + 1)
    return value


def _decimal(text: Any, scale: Any, otherwise: Any) -> Any:
    try:
        if not 0 < len(text) <= _MOST_CHARS:
            return otherwise
        unscaled = int.from_bytes(base64.b64decode(text, validate=True), "big", signed=True)
        return Decimal(f"{unscaled}E{-int(scale)}")
    except (ValueError, TypeError, ArithmeticError):
        return otherwise
