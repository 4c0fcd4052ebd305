"""The worker's health, and the HTTP server for it and for the metrics."""

import errno
import logging
import socket
import socketserver
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from prometheus_client import CollectorRegistry, MetricsHandler, ProcessCollector
from prometheus_client.registry import Collector

from streamdet.config.job import DEFAULT_METRICS_PORT, MetricsSettings
from streamdet.errors import UsageError
from streamdet.service import metrics as m

log = logging.getLogger(__name__)

Problems = Callable[[], dict[str, str | None]]
"""What is wrong, if anything, by endpoint."""


class Health:
    """The loop reports; the verdicts are reached when asked for, so a stuck loop fails them."""

    def __init__(self, stall_after_s: float) -> None:
        self._stall_after_s = stall_after_s
        self._well_s: float | None = None
        self.ready = threading.Event()
        self.complaint: str | None = None
        self.starvation: str | None = None

    def note_well(self) -> None:
        """The worker has just made progress, or seen that no input waits."""
        self._well_s = time.monotonic()

    def stall(self) -> str | None:
        waited_s = 0.0 if self._well_s is None else time.monotonic() - self._well_s
        if waited_s > self._stall_after_s:
            return f"stalled: input has waited {waited_s:.0f} s without progress"
        return None

    def problems(self) -> dict[str, str | None]:
        """By endpoint. Restarting cures no wrong setting, so /livez leaves rejects out."""
        return {
            "/healthz": self.stall() or self.complaint or self.starvation,
            "/livez": self.stall(),
            "/readyz": None if self.ready.is_set() else "joining the job or restoring models",
        }


def serving(
    settings: MetricsSettings, metrics: m.Metrics, health: Health
) -> AbstractContextManager[int]:
    """A worker's endpoints. Gives the port."""

    def problems() -> dict[str, str | None]:
        metrics.set(m.READY, health.ready.is_set())
        metrics.set(m.STALLED, health.stall() is not None)
        metrics.set(m.REJECTING, health.complaint is not None)
        return health.problems()

    return serving_endpoints(settings, metrics, problems, DEFAULT_METRICS_PORT)


@contextmanager
def serving_endpoints(
    settings: MetricsSettings, metrics: Collector, problems: Problems, default_port: int
) -> Iterator[int]:
    """Gives the port. `problems` is called before each answer, that of /metrics included."""
    server = _listen(settings, default_port, _handler(metrics, problems))
    threading.Thread(target=server.serve_forever, args=(0.1,), name="http", daemon=True).start()
    port = server.server_address[1]
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    log.info("Metrics are at http://%s:%d/metrics", host, port)
    try:
        yield port
    finally:
        server.shutdown()
        server.server_close()


def _listen(
    settings: MetricsSettings, default_port: int, handler: type[MetricsHandler]
) -> socketserver.TCPServer:
    class Server(socketserver.ThreadingTCPServer):
        address_family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        allow_reuse_address = True
        daemon_threads = True

        def handle_error(self, request: Any, client_address: Any) -> None:
            log.debug("A request from %s failed", client_address)

    port = default_port if settings.port is None else settings.port
    try:
        return Server((settings.host, port), handler)
    except OSError as error:
        if settings.port is None and error.errno == errno.EADDRINUSE:
            return Server((settings.host, 0), handler)
        raise UsageError(
            f"cannot serve metrics on {settings.host}:{port} ({error.strerror}); "
            "choose another metrics.port (for notify, notify.metrics_port) or metrics.host"
        ) from None


def _handler(metrics: Collector, find_problems: Problems) -> type[MetricsHandler]:
    collectors = CollectorRegistry()
    collectors.register(metrics)
    ProcessCollector(registry=collectors)

    class Handler(MetricsHandler):
        registry = collectors
        timeout = 10

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            problems = find_problems()
            if path == "/metrics":
                super().do_GET()
            elif path in problems:
                self._answer(503 if problems[path] else 200, problems[path] or "ok")
            else:
                self._answer(404, f"try /metrics, {', '.join(problems)}")

        def _answer(self, status: int, text: str) -> None:
            self.send_response(status)
            self.send_header("Content-Type", "text/plain; charset=utf-8")
            self.send_header("X-Content-Type-Options", "nosniff")
            self.end_headers()
            self.wfile.write(f"{text}\n".encode(errors="replace"))

    return Handler
