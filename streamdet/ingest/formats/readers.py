"""What every format has in common, and the formats that a Schema Registry describes."""

from collections.abc import Callable, Iterator
from itertools import repeat
from typing import Any

from streamdet.config.input import InputSettings
from streamdet.core.records import Headers, Messages
from streamdet.ingest.formats.typed import Template, template_of
from streamdet.ingest.layout import Layout, Rows
from streamdet.ingest.refusals import MAX_MESSAGE_BYTES, Unusable
from streamdet.ingest.shapes import Path, split

Registry = Callable[[bytes, Headers | None], Any]
"""Deserialises one message. Raises Unusable or RegistryUnavailable."""
Quick = Callable[[Messages], tuple[Rows | None, list[int]]]
"""Reads the usual messages of a batch in bulk, and gives the places of the others."""


def leave_all(messages: Messages) -> tuple[Rows | None, list[int]]:
    return None, list(range(len(messages.values)))


class Reader:
    """A format. Parsing gives the plain objects that JSON would."""

    def __init__(self, settings: InputSettings) -> None:
        self.settings = settings

    def parse(self, value: bytes, headers: Headers | None) -> Any:
        raise NotImplementedError

    def items(self, value: bytes, headers: Headers | None) -> tuple[Path | None, list[Any]]:
        """The message's records and the path to them, as `split` gives them; or Unusable."""
        return split(self._parse_checked(value, headers))

    def _parse_checked(self, value: bytes, headers: Headers | None) -> Any:
        if not value:
            raise Unusable("empty", "The message is empty.")
        if len(value) > MAX_MESSAGE_BYTES:
            raise Unusable("limit", f"The message is over {MAX_MESSAGE_BYTES >> 20} MiB long.")
        return self.parse(value, headers)

    def review(self, opening: list[bytes]) -> None:
        """Raise UsageError if the opening messages show that the settings misread them."""

    def quick(self, layout: Layout) -> Quick:
        template = template_of(layout)
        return leave_all if template is None else self._quick(template)

    def _quick(self, template: Template) -> Quick:
        return lambda messages: template.convert(self._documents(messages))

    def _documents(self, messages: Messages) -> Iterator[Any]:
        for value, headers in zip(messages.values, messages.headers or repeat(None), strict=False):
            try:
                yield self._parse_checked(value or b"", headers)
            except Unusable:
                yield None


class RegistryReader(Reader):
    def __init__(self, settings: InputSettings, registry: Registry) -> None:
        super().__init__(settings)
        self._registry = registry

    def parse(self, value: bytes, headers: Headers | None) -> Any:
        return self._registry(value, headers)
