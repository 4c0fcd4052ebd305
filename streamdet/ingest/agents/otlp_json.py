"""OTLP metrics in JSON, decoded into structs that answer as Protobuf's messages do."""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

import msgspec
from msgspec import Raw, field

from streamdet.ingest.agents.json_points import (
    MISFITS,
    NULL,
    checked,
    decode_each,
    documents,
    not_json,
)
from streamdet.ingest.agents.otlp import CUMULATIVE, DELTA, NUMBER_SHAPES, OtlpParser
from streamdet.ingest.agents.otlp_series import Attributes
from streamdet.ingest.refusals import Unusable

_TEMPORALITIES: dict[int | str, int] = {
    "AGGREGATION_TEMPORALITY_DELTA": DELTA,
    "AGGREGATION_TEMPORALITY_CUMULATIVE": CUMULATIVE,
}
"""OTLP asks for numbers, but Protobuf's own JSON printers write names."""
_INTEGERS = range(-(2**63), 2**64)


class _Message(msgspec.Struct, rename="camel", gc=False):
    oneof: ClassVar[tuple[str, ...]] = ()

    def WhichOneof(self, _: str) -> str | None:
        for member in self.oneof:
            if getattr(self, member) is not None:
                return member
        return None

    def HasField(self, member: str) -> bool:
        return getattr(self, member) is not None


class _AnyValue(_Message):
    string_value: str | None = None
    bool_value: bool | None = None
    int_value: int | None = None
    double_value: float | None = None
    array_value: _Array | None = None
    kvlist_value: _KeyValues | None = None
    bytes_value: bytes | None = None


_AnyValue.oneof = _AnyValue.__struct_fields__


class _KeyValue(_Message):
    key: str = ""
    value: _AnyValue = field(default_factory=_AnyValue)


class _Array(_Message):
    values: tuple[_AnyValue, ...] = ()


class _KeyValues(_Message):
    values: tuple[_KeyValue, ...] = ()


class _Point(_Message):
    attributes: Raw = NULL
    start_time_unix_nano: int = 0
    time_unix_nano: int = 0
    flags: int = 0

    def check(self, number: int) -> None:
        if not (
            number in _INTEGERS
            and self.start_time_unix_nano in _INTEGERS
            and self.time_unix_nano in _INTEGERS
        ):
            raise ValueError("over 64 bits")


class _NumberPoint(_Point):
    oneof = ("as_double", "as_int")
    as_double: float | None = None
    as_int: int | None = None

    def __post_init__(self) -> None:
        self.check(self.as_int or 0)


class _TotalsPoint(_Point):
    count: int = 0
    sum: float | None = None

    def __post_init__(self) -> None:
        self.check(self.count)


class _Data(_Message):
    data_points: tuple[Raw, ...] = ()
    """Decoded one by one, so that a broken point spares the others."""
    aggregation_temporality: int | str = 0
    is_monotonic: bool = False

    def __post_init__(self) -> None:
        given = self.aggregation_temporality
        self.aggregation_temporality = _TEMPORALITIES.get(given, given)


class _Metric(_Message):
    oneof = ("gauge", "sum", "histogram", "exponential_histogram", "summary")
    name: str = ""
    gauge: _Data | None = None
    sum: _Data | None = None
    histogram: _Data | None = None
    exponential_histogram: _Data | None = None
    summary: _Data | None = None


class _Origin(_Message):
    name: str = ""
    attributes: Raw = NULL


class _ScopeMetrics(_Message):
    scope: _Origin = field(default_factory=_Origin)
    metrics: tuple[_Metric, ...] = ()


class _ResourceMetrics(_Message):
    resource: _Origin = field(default_factory=_Origin)
    scope_metrics: tuple[_ScopeMetrics, ...] = ()


class _Request(_Message):
    resource_metrics: list[_ResourceMetrics]


# Not strict, as 64-bit integers, NaN and the infinities come as text.
_REQUEST = msgspec.json.Decoder(_Request, strict=False)
_NUMBER_POINT = msgspec.json.Decoder(_NumberPoint, strict=False)
_TOTALS_POINT = msgspec.json.Decoder(_TotalsPoint, strict=False)
_ATTRIBUTES = msgspec.json.Decoder(list[_KeyValue] | None, strict=False)


def is_request(text: bytes) -> bool:
    try:
        return any(resource.scope_metrics for resource in _REQUEST.decode(text).resource_metrics)
    except MISFITS:
        return False


class OtlpJsonParser(OtlpParser):
    def resources(self, value: bytes) -> Sequence[Any]:
        value = checked(value)
        try:
            return _REQUEST.decode(value).resource_metrics
        except MISFITS:
            texts = documents(value)
        try:
            return [one for text in texts for one in _REQUEST.decode(text).resource_metrics]
        except MISFITS:
            misfit = Unusable("shape", "The message is not OTLP metrics in JSON.")
            raise not_json(value) or misfit from None

    def points(self, data: Any, shape: str) -> Iterable[Any]:
        decoder = _NUMBER_POINT if shape in NUMBER_SHAPES else _TOTALS_POINT
        return decode_each(decoder.decode, data.data_points, None)

    def spelling(self, attributes: Any) -> Attributes:
        return () if attributes is NULL else (bytes(attributes),)

    def key_values(self, spelling: Attributes) -> Iterable[Any]:
        return [pair for text in spelling for pair in _ATTRIBUTES.decode(text) or ()]
