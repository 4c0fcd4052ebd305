"""What a parser does, and how its points are gathered and put in order."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import repeat
from typing import Any

import numpy as np

from streamdet.core.records import Floats, Ints
from streamdet.ingest.agents.points import Points
from streamdet.ingest.clock_runs import seconds_in_runs
from streamdet.ingest.refusals import MAX_MESSAGE_VALUES, Unusable
from streamdet.ingest.times import TimeReader, epoch_seconds

# A *code* is a series' number, or one of these, which lie far below any number.
UNSEEN, BUCKET, STALE, NO_NUMBER, NO_INTERVAL = range(-(2**62), -(2**62) + 5)
SKIPS = {
    BUCKET: "histogram buckets",
    STALE: "staleness markers",
    NO_NUMBER: "points without a number",
    NO_INTERVAL: "deltas without an interval",
}
NO_POINTS = "messages without points"

_shared = lru_cache(256)(Unusable)
"""One that was raised keeps the parser's frames alive, and a message may have millions."""

Stamp = float | str | None
"""A time as it was written: a count since 1970, or a date."""


@dataclass(slots=True)
class Rows:
    """Points with their codes, skipped ones included. Each has `widths` of the values."""

    messages: Ints
    indexes: Ints
    codes: Ints
    times_s: Floats
    widths: Ints
    values: Floats

    def take(self, rows: Ints) -> Rows:
        widths = self.widths[rows]
        shifts = starts_of(self.widths)[rows] - starts_of(widths)
        values = self.values[np.repeat(shifts, widths) + np.arange(widths.sum())]
        columns = (self.messages, self.indexes, self.codes)
        messages, indexes, codes = (column[rows] for column in columns)
        return Rows(messages, indexes, codes, self.times_s[rows], widths, values)


def numbered(messages: Ints, codes: Ints, times_s: Floats, widths: Ints, values: Floats) -> Rows:
    """All points of some messages, in order."""
    indexes = np.arange(len(messages)) - starts_of(np.bincount(messages))[messages]
    return Rows(messages, indexes, codes, times_s, widths, values)


class Collector:
    """Takes the points of the messages that are read one by one."""

    def __init__(self, seconds: Callable[[Sequence[Any]], Floats]) -> None:
        self.place = 0
        """Of the message that is being read."""
        self.rejects: list[tuple[int, int, Unusable]] = []
        self.without_points = 0
        self._seconds = seconds
        self._numbers: list[int] = []
        self._stamps: list[Stamp] = []
        self._values: list[float] = []

    def add(self, index: int, code: int, stamp: Stamp = None, values: Sequence[float] = ()) -> None:
        self._numbers += (self.place, index, code, len(values))
        self._stamps.append(stamp)
        self._values += values

    def reject(self, index: int, why: Unusable) -> None:
        self.rejects.append((self.place, index, _shared(why.kind, why.reason)))

    def rows(self) -> Rows:
        messages, indexes, codes, widths = np.array(self._numbers, np.int64).reshape(-1, 4).T
        values = np.array(self._values, np.float64)
        return Rows(messages, indexes, codes, self._seconds(self._stamps), widths, values)


class Parser:
    def read(self, value: bytes, out: Collector) -> None:
        """Raises Unusable, before anything is added, if the message is not in this format."""
        raise NotImplementedError

    def read_known(self, values: list[bytes]) -> Rows | None:
        """In bulk, just what `read` would give for those messages that are plain and whose series
        it has met. It never registers, so series are registered in the order of the messages.
        """
        return None

    def seconds(self, stamps: Sequence[Any]) -> Floats:
        return stamp_seconds(stamps)


def stamp_seconds(stamps: Sequence[Stamp]) -> Floats:
    """NaN where absent or unreadable. An agent gives many points one time, which is read once."""
    distinct = set(stamps)
    counts = [stamp for stamp in distinct if isinstance(stamp, float)]
    texts = sorted(stamp for stamp in distinct if isinstance(stamp, str))
    seconds: dict[Stamp, float] = {}
    if texts:
        seconds.update(zip(texts, seconds_in_runs(texts, _text_seconds).tolist(), strict=True))
    if counts:
        with np.errstate(over="ignore"):
            seconds.update(zip(counts, epoch_seconds(np.array(counts)).tolist(), strict=True))
    return np.fromiter(map(seconds.get, stamps, repeat(np.nan)), np.float64, len(stamps))


def _text_seconds(text: str) -> float:
    reader = TimeReader()  # A shared one would carry the order of days and months between messages.
    return reader.date_seconds(text) if ":" in text else float(reader.read([text])[0])


def starts_of(widths: Ints) -> Ints:
    return np.cumsum(widths) - widths


def check_points(count: int) -> None:
    if count > MAX_MESSAGE_VALUES:
        raise Unusable("limit", f"The message holds more than {MAX_MESSAGE_VALUES:,} values.")


def merged(parts: list[Rows]) -> Points:
    """All of a message's points must be in one part, in order."""
    rows = Rows(*(np.concatenate([getattr(p, name) for p in parts]) for name in Rows.__slots__))
    is_skipped = rows.codes <= max(SKIPS)
    skipped: Counter[str] = Counter()
    if is_skipped.any() or (rows.messages[1:] < rows.messages[:-1]).any():
        counts = np.bincount(rows.codes[is_skipped] - UNSEEN).tolist()
        skipped.update({SKIPS[UNSEEN + n]: count for n, count in enumerate(counts) if count})
        kept = np.flatnonzero(~is_skipped)
        rows = rows.take(kept[np.argsort(rows.messages[kept], kind="stable")])
    # Adding zero drops the sign of -0, which only some ways of parsing keep.
    values = rows.values + 0.0
    return Points(rows.messages, rows.indexes, rows.codes, rows.times_s + 0.0, values, [], skipped)
