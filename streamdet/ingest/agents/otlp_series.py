"""Which series an OpenTelemetry point belongs to: its resource, scope, name and attributes."""

import base64
import json
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

from streamdet.core.records import MetricType
from streamdet.ingest.agents.labels import within_limits
from streamdet.ingest.agents.points import Register
from streamdet.ingest.agents.spellings import Spellings
from streamdet.ingest.refusals import Unusable

Attributes = tuple[bytes, ...]
"""As they were spelled. They are parsed only for a series that is new."""

SCOPE_PREFIX = "otel.scope."
ORIGINS_BYTES = 2**26
_ORIGIN_BYTES, _LABEL_BYTES = 400, 40
_MAX_ATTRIBUTE_DEPTH = 16
"""Well within Protobuf's own limit, so that both encodings refuse the same attributes."""


@dataclass(slots=True, eq=False)
class Origin:
    """A resource, or a scope within one. Hashed by identity, so its size costs a point nothing."""

    labels: dict[str, str] = field(default_factory=dict)
    refusal: Unusable | None = None


class OtlpSeries:
    def __init__(
        self, register: Register, key_values: Callable[[Attributes], Iterable[Any]]
    ) -> None:
        self._register = register
        self._key_values = key_values
        self._codes: Spellings[int] = Spellings()
        self._origins: dict[Hashable, Origin] = {}
        self._origins_bytes = 0

    def resource(self, attributes: Attributes) -> Origin:
        return self._origins.get(attributes) or self._new_origin(
            attributes, attributes, lambda labels: labels
        )

    def scope(self, resource: Origin, name: str, attributes: Attributes) -> Origin:
        """Its version is left out, so that a library's upgrade keeps the models."""

        def within_resource(labels: dict[str, str]) -> dict[str, str]:
            labels = _overlaid(labels, {"name": name} if name else {}, "attribute.")
            return _overlaid(resource.labels, {SCOPE_PREFIX + k: v for k, v in labels.items()})

        if resource.refusal or not (name or attributes):
            return resource
        key = resource, name, attributes
        return self._origins.get(key) or self._new_origin(
            key, attributes, within_resource, len(name)
        )

    def code(self, origin: Origin, name: str, kind: MetricType, attributes: Attributes) -> int:
        """Raises Unusable."""
        code = self._codes.get(key := (origin, name, kind, attributes))
        if code is not None:
            return code
        if origin.refusal:
            raise Unusable(origin.refusal.kind, origin.refusal.reason)
        code = self._register(name, _overlaid(origin.labels, self._labels(attributes)), (), kind)
        return self._codes.keep(key, len(name) + sum(map(len, attributes)), code)

    def _new_origin(
        self,
        key: Hashable,
        attributes: Attributes,
        complete: Callable[[dict[str, str]], dict[str, str]],
        name_bytes: int = 0,
    ) -> Origin:
        try:
            origin = Origin(complete(self._labels(attributes)))
        except Unusable as why:
            origin = Origin(refusal=Unusable(why.kind, why.reason))
        if self._origins_bytes > ORIGINS_BYTES:
            self._origins, self._origins_bytes, self._codes = {}, 0, Spellings()
        self._origins[key] = origin
        self._origins_bytes += _ORIGIN_BYTES + _LABEL_BYTES * len(origin.labels)
        self._origins_bytes += name_bytes + 2 * sum(map(len, attributes))
        return origin

    def _labels(self, attributes: Attributes) -> dict[str, str]:
        try:
            plain = {pair.key: _plain(pair.value, 0) for pair in self._key_values(attributes)}
        except ValueError, RecursionError:
            raise Unusable("shape", "An attribute is malformed or nested too deeply.") from None
        return within_limits({key: _as_text(value) for key, value in plain.items()})


def _overlaid(
    outer: dict[str, str], inner: dict[str, str], prefix: str = "resource."
) -> dict[str, str]:
    """The inner label wins a clash. The outer one is renamed, as it may tell two series apart."""
    labels = outer | inner
    for name in sorted(outer.keys() & inner.keys()):
        renamed = prefix + name
        while renamed in labels:
            renamed = prefix + renamed
        labels[renamed] = outer[name]
    return within_limits(labels)


def _plain(value: Any, depth: int) -> object:
    if depth > _MAX_ATTRIBUTE_DEPTH:
        raise ValueError("nested too deeply")
    match value.WhichOneof("value"):
        case "array_value":
            return [_plain(item, depth + 1) for item in value.array_value.values]
        case "kvlist_value":
            return {pair.key: _plain(pair.value, depth + 1) for pair in value.kvlist_value.values}
        case "bytes_value":
            return base64.b64encode(value.bytes_value).decode()
        case "string_value" | "bool_value" | "int_value" | "double_value" as member:
            return getattr(value, member)
    return ""


def _as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), sort_keys=True)
