"""Messages that hold one vector of raw floats, or many."""

from typing import Any

import numpy as np

from streamdet.config.input import InputSettings
from streamdet.core.records import Floats, Headers, Messages
from streamdet.errors import UsageError
from streamdet.ingest.formats.hints import other_format, wild_share
from streamdet.ingest.formats.readers import Quick, Reader
from streamdet.ingest.formats.typed import without_empty
from streamdet.ingest.layout import Layout, Rows, spread
from streamdet.ingest.members import Known
from streamdet.ingest.refusals import MAX_MESSAGE_BYTES, Unusable
from streamdet.ingest.shapes import Path, positional_names

_PRINTABLE = bytes(range(0x20, 0x7F)) + b"\t\r\n"


class FloatReader(Reader):
    def __init__(self, settings: InputSettings) -> None:
        super().__init__(settings)
        self._width = settings.vector_width or 1
        self._dtype = np.dtype(settings.format).newbyteorder(settings.byte_order or "little")
        self._vector_bytes = self._width * self._dtype.itemsize

    def _vectors(self, packed: bytes) -> Floats:
        with np.errstate(invalid="ignore"):  # signalling NaNs
            return np.frombuffer(packed, self._dtype).astype(np.float64).reshape(-1, self._width)

    def parse(self, value: bytes, headers: Headers | None) -> Floats:
        if len(value) % self._vector_bytes:
            raise Unusable(
                "length",
                f"The message has {len(value):,} bytes, which is no multiple of the "
                f"{self._vector_bytes:,} in {self._width:,} {self.settings.format} numbers; "
                "check input.format and input.dimensions.",
            )
        if self._is_text(value) and (hint := other_format(value, headers, self.settings)):
            raise hint
        return self._vectors(value)

    @staticmethod
    def _is_text(value: bytes) -> bool:
        """Floats are seldom all printable, but a short vector of them can be."""
        return len(value) >= 16 and not value.translate(None, _PRINTABLE)

    def items(self, value: bytes, headers: Headers | None) -> tuple[Path | None, list[Any]]:
        return (), self._parse_checked(value, headers).tolist()

    def review(self, opening: list[bytes]) -> None:
        if self.settings.byte_order is not None:
            return
        little = np.frombuffer(b"".join(opening), self._dtype)
        if wild_share(little) > 0.25 + wild_share(little.byteswap()):
            raise UsageError(
                f"The opening messages make sense only as big-endian {self.settings.format}, "
                "as Java writes it; set input.byte_order to big (or to little, to insist)."
            )

    def quick(self, layout: Layout, known: Known) -> Quick:
        place = {n: p for p, n in enumerate(positional_names(self._width, self.settings.columns))}
        if missing := [
            n for n in (*layout.choice.numeric, *layout.choice.labels) if n not in place
        ]:
            raise UsageError(f"The vectors have no field {missing[0]!r}; check input.fields.")
        columns = [place[name] for name in layout.choice.numeric]
        whole = columns == list(range(self._width))

        def read(messages: Messages, _: list[int]) -> tuple[Rows | None, list[int]]:
            packed, counts = self._join(messages)
            vectors = self._vectors(packed)
            single = len(vectors) == len(counts) and counts.all()
            places, indexes = (np.arange(len(counts)), None) if single else spread(counts)
            labels: Any = {name: vectors[:, place[name]].tolist() for name in layout.choice.labels}
            values = vectors if whole else vectors.take(columns, axis=1)
            return without_empty(Rows(values, places, indexes, labels), counts == 0)

        return read

    def _join(self, messages: Messages) -> tuple[bytes, Any]:
        """The bytes of the messages that are plainly vectors, and each message's count of them."""
        values: Any = messages.values
        try:
            packed = b"".join(values)
        except TypeError:
            values = [value or b"" for value in values]
            packed = b"".join(values)
        sizes = np.fromiter(map(len, values), np.int64, len(values))
        counts, spare = np.divmod(sizes, self._vector_bytes)
        counts[(spare > 0) | (sizes > MAX_MESSAGE_BYTES)] = 0
        long = np.flatnonzero(sizes >= 16)
        if len(long):
            # Only a message whose first 16 bytes are ASCII needs a closer look.
            words = np.ndarray(len(packed) - 7, np.uint64, packed, strides=1)
            starts = (np.cumsum(sizes) - sizes)[long]
            heads = words[starts], words[starts + 8]
            for place in long[_printable(heads[0]) & _printable(heads[1])].tolist():
                counts[place] *= not self._is_text(values[place])
        if counts.sum() * self._vector_bytes != len(packed):
            packed = b"".join(values[place] for place in np.flatnonzero(counts).tolist())
        return packed, counts


def _printable(words: Any) -> Any:
    """Whether all eight bytes of each word lie between tab and the end of ASCII."""
    high_bits = np.uint64(0x8080808080808080)
    return (words | (words - np.uint64(0x0909090909090909))) & high_bits == 0
