"""Runs the demo from its first line to its last."""

import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from rich.console import Console
from rich.live import Live

from streamdet.offline.demo.plant import FAULT_FREE_READINGS, HISTORY_DAYS, PUMPS
from streamdet.offline.demo.tour import ALERT_RATE, Tour
from streamdet.offline.demo.view import View

FRAME_S = 0.1

Display = Callable[[float, list[bytes]], None]


def run_demo(seconds: float) -> None:
    notes = Console(stderr=True, highlight=False, soft_wrap=not sys.stderr.isatty())
    notes.print(
        "This is the real worker on librdkafka's built-in broker, an in-memory stand-in for "
        f"Apache Kafka. It learns the daily cycle of {PUMPS} pumps from {HISTORY_DAYS} days of "
        f"readings, at an alert_rate of {ALERT_RATE}; then faults are planted, and a day passes "
        "in about 9 seconds."
    )
    with ExitStack() as stack:
        with notes.status("Starting the worker, and learning what is normal"):
            tour = Tour(stack)
            tour.learn()
        with _display(tour, seconds) as display, _interruption() as interrupted:
            start = time.monotonic()
            while (elapsed_s := time.monotonic() - start) < seconds and not interrupted.is_set():
                tour.feed(elapsed_s)
                display(elapsed_s, tour.new_alerts())
                time.sleep(FRAME_S / 5)
            display(min(elapsed_s, seconds), tour.last_alerts())
    for incident in tour.silent:
        notes.print(f"Opened a silent incident: {incident.summary}.")
    planted = len(tour.plant.faults)
    notes.print(
        f"Caught {tour.caught} of {planted} faulty readings and {len(tour.silent)} of "
        f"{len(tour.plant.silences)} silent pumps, and flagged {tour.others} of "
        f"{tour.plant.count - FAULT_FREE_READINGS - planted:,} other readings.",
        style="bold",
    )


@contextmanager
def _display(tour: Tour, seconds: float) -> Iterator[Display]:
    if not sys.stdout.isatty():
        yield _print_lines
        return
    view = View(tour, seconds)
    with Live(refresh_per_second=1 / FRAME_S) as live:
        yield lambda elapsed_s, _: live.update(view.draw(elapsed_s, *live.console.size))


def _print_lines(_: float, alerts: list[bytes]) -> None:
    sys.stdout.buffer.writelines(alert + b"\n" for alert in alerts)
    sys.stdout.buffer.flush()


@contextmanager
def _interruption() -> Iterator[threading.Event]:
    """Ctrl-C ends the demo between steps, so that its count stays true."""
    interrupted = threading.Event()
    previous = signal.signal(signal.SIGINT, lambda *_: interrupted.set())
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, previous)
