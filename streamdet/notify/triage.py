"""Separates news from history, and works out the offsets from which a restart loses nothing.

There are two kinds of history. What the topic held at the notifier's first start pages only if it
is still open. And a job that works through old records publishes incidents that may be long over,
so an opening whose event time is not the present is held until the job has shown that it is not.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import NamedTuple

from streamdet.kafka.client.incidents import IncidentMessage, Ledger
from streamdet.notify.backlog import Source

# An event time this near to the time of publication is the present, as in the Prometheus rule.
PRESENT_S = 900.0
# A held opening waits this long for its resolution once the job has no backlog.
SETTLE_S = 5.0


class Change(NamedTuple):
    message: IncidentMessage
    is_news: bool = True
    """False if an earlier run has delivered it."""


@dataclass(slots=True)
class Cursor:
    """The progress through one partition of the incidents topic."""

    done: int
    """Messages before this offset were dealt with by an earlier run."""
    baseline: int
    """The partition's end at the first start."""
    position: int = 0
    is_past_history: bool = False
    dropped: range = range(0)
    """Spans incidents that were dropped as history. A restart within it would take an opening for
    delivered, and so its resolution for news."""


@dataclass(slots=True)
class _Held:
    opening: IncidentMessage
    until_s: float
    """A resolution that is published by then shows that the incident was history."""
    input_end: int | None = None
    """The end of the job's input when the opening was first looked at."""


class Triage:
    """Reads no clock and does no I/O."""

    def __init__(self) -> None:
        self.cursors: dict[int, Cursor] = {}
        self.ledger = Ledger()
        self._held: dict[str, _Held] = {}

    def take(self, message: IncidentMessage) -> Iterator[Change]:
        """Each partition is read from its start, to learn what is open."""
        yield from self.reach(message.partition, message.offset)
        cursor, name = self.cursors[message.partition], message.incident.id
        cursor.position = message.offset + 1
        was_open = name in self.ledger.open
        if not self.ledger.note(message):
            return
        if message.is_opening:
            if cursor.is_past_history and _is_present(message.incident.start, message):
                yield Change(message)
            else:
                self._held[name] = _Held(message, message.published_s + SETTLE_S)
        elif held := self._held.pop(name, None):
            if cursor.is_past_history and not _was_history(held, message):
                yield from (Change(held.opening), Change(message))
            elif message.offset >= cursor.done:
                first = cursor.dropped.start if cursor.dropped else message.offset
                cursor.dropped = range(min(first, held.opening.offset), message.offset + 1)
        elif was_open or cursor.is_past_history:
            yield Change(message, is_news=message.offset >= cursor.done)

    def reach(self, partition: int, offset: int) -> Iterator[Change]:
        """All that lies before the offset has been taken."""
        cursor = self.cursors[partition]
        cursor.position = offset
        if cursor.is_past_history or offset < max(cursor.done, cursor.baseline):
            return
        cursor.is_past_history = True
        for opening in [held.opening for held in self._held.values()]:
            is_news = opening.offset >= cursor.done
            if opening.partition == partition and (
                not is_news or _is_present(opening.incident.start, opening)
            ):
                del self._held[opening.incident.id]
                yield Change(opening, is_news)

    def release(self, now_s: float, unread: Callable[[Source], range]) -> list[Change]:
        """The held openings that prove to be current. Call it only at the topic's end."""
        unread = cache(unread)
        for held in self._held.values():
            source = held.opening.incident.source
            topic, partition = source.get("topic"), source.get("partition")
            if isinstance(topic, str) and isinstance(partition, int) and 0 <= partition < 2**31:
                backlog = unread((topic, partition))
                if held.input_end is None:
                    held.input_end = backlog.stop
                if backlog and backlog.start < held.input_end:
                    held.until_s = now_s + SETTLE_S
        due = [name for name, held in self._held.items() if held.until_s < now_s]
        return [Change(self._held.pop(name).opening) for name in due]

    def restart_offsets(self, undelivered: Iterable[IncidentMessage]) -> dict[int, int]:
        """By partition, the offset to commit."""
        offsets = {partition: cursor.position for partition, cursor in self.cursors.items()}
        for message in (*undelivered, *(held.opening for held in self._held.values())):
            offsets[message.partition] = min(offsets[message.partition], message.offset)
        for partition, cursor in self.cursors.items():
            if offsets[partition] in cursor.dropped:
                offsets[partition] = cursor.dropped.start
            elif offsets[partition] >= cursor.dropped.stop:
                cursor.dropped = range(0)
            offsets[partition] = max(offsets[partition], cursor.done)
        return offsets


def _was_history(held: _Held, resolution: IncidentMessage) -> bool:
    if resolution.published_s <= held.until_s:
        return True
    # Nobody watched the job meanwhile. In a backlog, event time runs faster than the clock.
    start_s, end_s = _seconds(resolution.incident.start), _seconds(resolution.incident.end)
    if start_s is None or end_s is None or _is_present(resolution.incident.end, resolution):
        return False
    return end_s - start_s > resolution.published_s - held.opening.published_s + SETTLE_S


def _is_present(time: str | None, message: IncidentMessage) -> bool:
    time_s = _seconds(time)
    return time_s is not None and abs(time_s - message.published_s) <= PRESENT_S


def _seconds(time: str | None) -> float | None:
    try:
        return datetime.fromisoformat(time or "").timestamp()
    except ValueError, OverflowError:
        return None
