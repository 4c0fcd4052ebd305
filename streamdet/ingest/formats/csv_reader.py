"""Messages that hold one line of CSV, or several."""

import csv
import io
import string
from typing import Any

from streamdet.config.input import InputSettings
from streamdet.core.records import Headers
from streamdet.ingest.formats.hints import other_format
from streamdet.ingest.formats.readers import Reader
from streamdet.ingest.refusals import Unusable
from streamdet.ingest.shapes import Path

_ORDINARY = f"{string.ascii_letters}{string.digits} +-._:/".encode()


class CsvReader(Reader):
    def __init__(self, settings: InputSettings) -> None:
        super().__init__(settings)
        self._header = list(settings.columns)
        self._ordinary = _ORDINARY + settings.delimiter.encode()
        self._padded = f"{settings.delimiter} ".encode()

    def _is_plain(self, value: bytes) -> bool:
        """Whether the message is one line that splitting alone reads, which is quicker."""
        padded = value.startswith(b" ") or self._padded in value
        return value.isascii() and not padded and not value.translate(None, self._ordinary)

    def parse(self, value: bytes, headers: Headers | None) -> list[list[str]]:
        if self._is_plain(value):
            cells = value.decode().split(self.settings.delimiter)
            return [] if cells == self._header else [cells]
        try:
            text = io.StringIO(value.decode("utf-8-sig"), newline="")
            reader = csv.reader(
                text, delimiter=self.settings.delimiter, skipinitialspace=True, strict=True
            )
            lines = [line for line in reader if line]
        except UnicodeDecodeError, csv.Error:
            raise Unusable("malformed", "The message is not valid CSV in UTF-8.") from None
        if not lines:
            raise Unusable("empty", "The message is empty.")
        # Split at commas, JSON and lines with decimal commas have cells that read as numbers.
        suspect = value.startswith((b"{", b"[")) or any(map(value.__contains__, b";\t"))
        if suspect and (hint := other_format(value, headers, self.settings)):
            raise hint
        return [line for line in lines if line != self._header]

    def items(self, value: bytes, headers: Headers | None) -> tuple[Path | None, list[Any]]:
        return (), self._parse_checked(value, headers)
