"""Protobuf bodies as the plain objects that JSON would give, each read by its writer's schema."""

from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from operator import attrgetter
from typing import Any

from confluent_kafka.schema_registry import Schema
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from streamdet.ingest.formats.protobuf_schema import load_schema
from streamdet.ingest.formats.registry_client import RegistryClient
from streamdet.ingest.refusals import Unusable
from streamdet.ingest.values import to_key, unscaled_amount

Convert = Callable[[Any], Any]
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MOST_INDEXES = 64
_MOST_TYPES = 256


def _timestamp(stamp: Any) -> datetime | None:
    try:
        return _EPOCH + timedelta(0, stamp.seconds, stamp.nanos // 1000)
    except OverflowError:
        return None


def _date(day: Any) -> date | None:
    try:
        return date(day.year, day.month, day.day)
    except ValueError:
        return None


def _any_value(value: Any) -> Any:
    kind = value.WhichOneof("kind")
    if kind in (None, "null_value"):
        return None
    inner = getattr(value, kind)
    is_nested = kind in ("struct_value", "list_value")
    return _WELL_KNOWN[inner.DESCRIPTOR.full_name](inner) if is_nested else inner


_WRAPPERS = ("Double", "Float", "Int64", "UInt64", "Int32", "UInt32", "Bool", "String", "Bytes")
_WELL_KNOWN: dict[str, Convert] = {
    **{f"google.protobuf.{kind}Value": attrgetter("value") for kind in _WRAPPERS},
    "google.protobuf.Timestamp": _timestamp,
    "google.protobuf.Duration": lambda span: span.seconds + span.nanos / 1e9,
    "google.protobuf.Value": _any_value,
    "google.protobuf.ListValue": lambda items: list(map(_any_value, items.values)),
    "google.protobuf.Struct": lambda s: {k: _any_value(s.fields[k]) for k in sorted(s.fields)},
    "google.type.Date": _date,
    "google.type.TimeOfDay": lambda t: f"{t.hours:02}:{t.minutes:02}:{t.seconds:02}",
    "google.type.Decimal": attrgetter("value"),
    "google.type.Money": lambda money: money.units + money.nanos / 1e9,
    "confluent.type.Decimal": lambda amount: unscaled_amount(amount.value or b"\0", amount.scale),
}


def protobuf_parser(schema: Schema, client: RegistryClient) -> Callable[[bytes], Any]:
    """The parser takes the message indexes, followed by the body."""
    imported = {name: one.schema_str or "" for name, one in client.referred_to(schema).items()}
    file, pool = load_schema(schema.schema_str or "", imported)
    converters = _Converters()

    @lru_cache(_MOST_TYPES)
    def message_type(indexes: tuple[int, ...]) -> tuple[Convert, Convert]:
        names, choices = [file.package] if file.package else [], file.message_type
        for index in indexes:
            if not 0 <= index < len(choices):
                raise _malformed("its message indexes name a type that its schema lacks")
            names.append(choices[index].name)
            choices = choices[index].nested_type
        descriptor = pool.FindMessageTypeByName(".".join(names))
        return GetMessageClass(descriptor).FromString, converters.of_message(descriptor)

    def parse(value: bytes) -> Any:
        indexes, start = ((0,), 1) if value[:1] == b"\0" else _indexes(value)
        from_bytes, convert = message_type(indexes)
        try:
            return convert(from_bytes(value[start:]))
        except DecodeError, UnicodeDecodeError:
            raise _malformed("it is cut short, or its bytes do not fit its schema") from None

    return parse


def _malformed(cause: str) -> Unusable:
    return Unusable("malformed", f"The message is not valid protobuf: {cause}.")


def _indexes(value: bytes) -> tuple[tuple[int, ...], int]:
    """The path to the message's type, and where the body starts.

    A count comes first, and each number is a zigzag varint. A count of 0 means the first type.
    """
    numbers: list[int] = []
    number = shift = 0
    for end, byte in enumerate(value[:_MOST_INDEXES], 1):
        number, shift = number | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            numbers.append(number >> 1 ^ -(number & 1))
            number = shift = 0
            if len(numbers) == numbers[0] + 1:
                return tuple(numbers[1:]) or (0,), end
    raise _malformed("no message indexes follow its schema's id")


class _Converters:
    """A function for each message type, which is quicker than asking a message for its fields."""

    def __init__(self) -> None:
        self._known = dict(_WELL_KNOWN)

    def of_message(self, descriptor: Any) -> Convert:
        if known := self._known.get(descriptor.full_name):
            return known
        names = [field.name for field in descriptor.fields]
        values = attrgetter(*names, "DESCRIPTOR", "DESCRIPTOR")  # Always a tuple, then.
        optional: list[tuple[str, Convert | None]] = []
        others: list[tuple[str, Convert]] = []

        def convert(message: Any) -> dict[str, Any]:
            record = dict(zip(names, values(message), strict=False))
            for name, inner in optional:
                if not message.HasField(name):
                    if name == "after":  # This is how Debezium tells of a deletion.
                        record[name] = None
                    else:
                        del record[name]  # The quick path takes no null for an object.
                elif inner:
                    record[name] = inner(record[name])
            for name, each in others:
                record[name] = each(record[name])
            return record

        self._known[descriptor.full_name] = convert  # First, since a type may hold itself.
        for field in descriptor.fields:
            inner = self._of_field(field)
            if field.has_presence:
                optional.append((field.name, inner))
            elif inner:
                others.append((field.name, inner))
        return convert

    def _of_field(self, field: FieldDescriptor) -> Convert | None:
        if field.message_type and field.message_type.GetOptions().map_entry:
            value = self._of_value(field.message_type.fields_by_name["value"]) or (lambda v: v)
            # A map's own order differs from one process to the next.
            return lambda pairs: {to_key(k) or "": value(pairs[k]) for k in sorted(pairs)}
        item = self._of_value(field)
        if not field.is_repeated:
            return item
        return (lambda items: list(map(item, items))) if item else list

    def _of_value(self, field: Any) -> Convert | None:
        if field.message_type:
            return self.of_message(field.message_type)
        if field.enum_type:
            symbols = {value.number: value.name for value in reversed(field.enum_type.values)}
            return lambda number: symbols.get(number) or f"UNKNOWN_{number}"
        return None
