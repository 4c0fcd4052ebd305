"""Messages that hold one line of CSV, or several."""

import csv
import io
from typing import Any

from streamdet.decoding.hints import other_format
from streamdet.decoding.readers import Reader
from streamdet.decoding.refusals import Unusable
from streamdet.decoding.shapes import Path
from streamdet.records import Headers


class CsvReader(Reader):
    def parse(self, value: bytes, headers: Headers | None) -> list[list[str]]:
        try:
            text = io.StringIO(value.decode("utf-8-sig"), newline="")
            cells = csv.reader(
                text, delimiter=self.settings.delimiter, skipinitialspace=True, strict=True
            )
            lines = [line for line in cells if line]
        except (UnicodeDecodeError, csv.Error):
            raise Unusable("malformed", "The message is not valid CSV in UTF-8.") from None
        if not lines:
            raise Unusable("empty", "The message is empty.")
        # Split at commas, JSON and lines with decimal commas have cells that read as numbers.
        suspect = value.startswith((b"{", b"[")) or any(map(value.__contains__, b";\t"))
        if suspect and (hint := other_format(value, headers, self.settings)):
            raise hint
        header = list(self.settings.columns)
        return [line for line in lines if line != header]

    def items(self, value: bytes, headers: Headers | None) -> tuple[Path | None, list[Any]]:
        return (), self._parse_checked(value, headers)
