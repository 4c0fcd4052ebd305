"""Keeps every instance of Alertmanager told, through its API v2, each from its own thread."""

import re
import threading
import time
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import msgspec
import yaml

from streamdet.kafka.client.incidents import IncidentMessage
from streamdet.notify.board import Board
from streamdet.notify.endpoint import Backoff, DeliveryError, Endpoint, RefusalError
from streamdet.notify.status import Status
from streamdet.notify.triage import Change

_ALERTS_PER_POST = 64
_MOST_UNDELIVERED = 10_000
_TICK_S = 0.2
_PROBE_S = 2.0
_DEFAULT_TIMERS = {"group_wait": "30s", "group_interval": "5m"}
_UNKNOWN_FLUSH_S, _LONGEST_FLUSH_S, _FLUSH_MARGIN_S = 30.0, 600.0, 2.0
_UNIT_S = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800, "y": 31_536_000}


class Alertmanagers:
    """A message counts as delivered once one instance has it, since a cluster notifies as one."""

    def __init__(self, job: str, endpoints: list[Endpoint], status: Status) -> None:
        self._board = Board(job, [endpoint.name for endpoint in endpoints])
        self._closing = threading.Event()
        self._instances = [_Instance(e, self._board, status, self._closing) for e in endpoints]
        for instance in self._instances:
            instance.start()

    def take(self, change: Change) -> None:
        self._board.take(change)

    def work(self) -> None:
        for instance in self._instances:
            if instance.failure:
                raise instance.failure

    def is_full(self) -> bool:
        return len(self.undelivered()) >= _MOST_UNDELIVERED

    def undelivered(self) -> list[IncidentMessage]:
        return self._board.undelivered()

    def close(self) -> None:
        self._closing.set()
        for instance in self._instances:
            instance.join(1)


class _Config(msgspec.Struct):
    original: str


class _Report(msgspec.Struct):
    """Part of the answer to /api/v2/status."""

    uptime: str
    """The time at which it started."""
    config: _Config


class _Instance(threading.Thread):
    def __init__(
        self, endpoint: Endpoint, board: Board, status: Status, closing: threading.Event
    ) -> None:
        super().__init__(name=endpoint.name, daemon=True)
        self._endpoint = endpoint
        self._board = board
        self._status = status
        self._closing = closing
        self._report: _Report | None = None
        self._is_reached = False
        self.failure: Exception | None = None

    def run(self) -> None:
        self._status.note_active(self.name, True)
        try:
            self._keep_told()
        except Exception as failure:
            self.failure = failure
        self._status.note_active(self.name, False)

    def _keep_told(self) -> None:
        backoff, probe_s = Backoff(), 0.0
        while not self._closing.wait(_TICK_S):
            if backoff.is_waiting():
                continue
            waiting = len(self._board.due(self.name, time.time()))
            self._status.note_waiting(self.name, waiting)
            if not waiting and time.monotonic() < probe_s:
                continue
            try:
                self._probe()
                self._post()
            except DeliveryError as error:
                self._is_reached = False
                backoff.note_failure()
                self._status.note_failure(self.name, str(error))
            else:
                backoff.note_success()
                probe_s = time.monotonic() + _PROBE_S

    def _probe(self) -> None:
        """Notices a restart, however quick."""
        asked_s, last = time.time(), self._report
        try:
            answer = self._endpoint.request("GET", "/api/v2/status")
            self._report = msgspec.json.decode(answer, type=_Report)
        except RefusalError, ValueError:
            # A proxy may let only alerts through. Then any outage may have been a restart.
            has_restarted = not self._is_reached
        else:
            has_restarted = last is not None and last.uptime != self._report.uptime
        if has_restarted:
            self._board.note_restart(self.name)
        if self._is_reached:
            self._board.note_running(self.name, asked_s)

    def _post(self) -> None:
        posts = self._board.due(self.name, time.time())
        flush_s = flush_time_s(self._report.config.original if self._report else "")
        # An empty post shows a wrong address or token before a page depends on it.
        for first in range(0, max(len(posts), not self._is_reached), _ALERTS_PER_POST):
            if self._closing.is_set():
                return
            chunk = posts[first : first + _ALERTS_PER_POST]
            body = msgspec.json.encode([post.body for post in chunk])
            self._endpoint.request("POST", "/api/v2/alerts", body)
            self._board.note_taken(self.name, chunk, time.time(), flush_s)
            self._status.note_sent(self.name, len(chunk))
            self._is_reached = True


@lru_cache(maxsize=8)
def flush_time_s(config: str) -> float:
    """How long an Alertmanager with this configuration may take to notify of a change."""
    try:
        longest_s = max(_timers_s(_DEFAULT_TIMERS | yaml.safe_load(config)["route"]))
    except yaml.YAMLError, TypeError, LookupError, AttributeError:
        longest_s = _UNKNOWN_FLUSH_S
    return min(longest_s, _LONGEST_FLUSH_S) + _FLUSH_MARGIN_S


def _timers_s(route: dict[str, Any]) -> Iterator[float]:
    for name in _DEFAULT_TIMERS:
        parts = re.findall(r"(\d+)(ms|[smhdwy])", str(route.get(name)))
        yield sum(int(count) * _UNIT_S[unit] for count, unit in parts)
    for child in route.get("routes") or ():
        yield from _timers_s(child)
